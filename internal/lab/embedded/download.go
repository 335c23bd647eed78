package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"
)

// releases holds what can be downloaded for each major version.
var releases = map[string]embeddedpostgres.PostgresVersion{
	anyMajor: embeddedpostgres.V18,
	"18":     embeddedpostgres.V18,
	"17":     embeddedpostgres.V17,
	"16":     embeddedpostgres.V16,
	"15":     embeddedpostgres.V15,
	"14":     embeddedpostgres.V14,
}

// A downloader gets binaries through embedded-postgres. The library is never
// shown real data and never runs the server: it erases data of another version,
// cannot leave root, and lets its server outlive a killed parent.
type downloader struct {
	cache  string
	config embeddedpostgres.Config
}

func defaultDownloader() downloader {
	cache, err := os.UserCacheDir()
	if err != nil || os.Geteuid() == 0 {
		cache = "/var/cache" // root's own cache is closed to the server's account
	}
	return downloader{cache: filepath.Join(cache, "onecab"), config: embeddedpostgres.DefaultConfig()}
}

// findOrDownload is the finder that falls back on downloading.
func (d downloader) findOrDownload(ctx context.Context, as account, major string) (binaries, error) {
	bin, unavailable := findInstalled(ctx, as, major)
	release, ok := releases[major]
	if unavailable == nil || !ok {
		return bin, unavailable
	}
	home := filepath.Join(d.cache, "embedded-postgres-"+string(release))
	if _, err := os.Stat(home); err != nil {
		downloaded := make(chan error, 1)
		go func() { downloaded <- d.download(release, home) }() // the library takes no context
		select {
		case <-ctx.Done():
			return binaries{}, context.Cause(ctx)
		case err := <-downloaded:
			if err != nil {
				return binaries{}, fmt.Errorf("%w\ndownloading PostgreSQL %s instead failed, so install it: %w", unavailable, release, err)
			}
		}
	}
	return probe(as, filepath.Join(home, "bin"))
}

// download unpacks a release as home, whole or not at all.
func (d downloader) download(release embeddedpostgres.PostgresVersion, home string) error {
	if err := os.MkdirAll(d.cache, 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(d.cache, "download")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // only litter

	// The library cannot be asked just to download. Its Start does so and then
	// runs initdb, which this encoding makes fail before any server exists.
	unpacked, runtime := filepath.Join(scratch, "unpacked"), filepath.Join(scratch, "runtime")
	config := d.config.Version(release).Encoding("none").Port(0).Logger(io.Discard).
		CachePath(scratch).BinariesPath(unpacked).RuntimePath(runtime)
	failure := embeddedpostgres.NewDatabase(config).Start()
	if _, err := os.Stat(runtime); err != nil { // it is made once unpacking has succeeded
		return failure
	}
	if err := os.Rename(unpacked, home); !errors.Is(err, os.ErrExist) { // another process may have been quicker
		return err
	}
	return nil
}
