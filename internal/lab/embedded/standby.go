package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// StartStandby copies the server into an empty dir, and starts a standby there that
// streams from it. The SQL function pg_promote makes that a primary.
func (p *Postgres) StartStandby(ctx context.Context, dir string) (*Postgres, error) {
	c, err := lockCluster(dir)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.copyFrom(ctx, p), c.unlock()); err != nil {
		return nil, fmt.Errorf("copy PostgreSQL to %s: %w", dir, err)
	}
	return StartInstalledPostgres(ctx, dir)
}

func (c *cluster) copyFrom(ctx context.Context, primary *Postgres) error {
	bin, err := findInstalled(ctx, c.owner, anyMajor)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(c.data, 0o700), os.WriteFile(c.passwordFile, []byte(primary.password), 0o600)); err != nil {
		return err
	}
	data, err := c.owner.adopt(c.data)
	if err != nil {
		return err
	}
	defer data.Close() //nolint:errcheck // only read
	cmd := c.owner.command(bin.path("pg_basebackup"), "--dbname", primary.url("postgres"), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	cmd.Args = append(cmd.Args, "--pgdata", c.owner.pass(cmd, data))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("pg_basebackup: %w:\n%s", err, output)
	}
	return nil
}
