package devcluster

import (
	"context"
	"errors"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/dbfault"
)

// undoTimeout bounds the undoing of a fault, which goes on though its caller gives up.
const undoTimeout = 10 * time.Second

// database is one region's.
type database struct {
	url   string
	proxy *dbfault.Proxy // nil without Options.DatabaseFaults
}

func (d database) nodeURL() string {
	if d.proxy == nil {
		return d.url
	}
	return d.proxy.URL()
}

// openDatabase creates a region's database, or rids it of the faults that a killed
// drill left in it.
func (c *Cluster) openDatabase(ctx context.Context, region string, faulty bool) (d database, err error) {
	if d.url, err = c.postgres.Database(ctx, region); err != nil {
		return d, err
	}
	if err := dbfault.Clear(ctx, d.url); err != nil || !faulty {
		return d, err
	}
	// The first shift ends the database's sessions, so it comes before there are any.
	if err := dbfault.ShiftClock(ctx, d.url, 0); err != nil {
		return d, err
	}
	if d.proxy, err = dbfault.NewProxy(d.url); err != nil {
		return d, err
	}
	c.cleanups = append(c.cleanups, func() error {
		d.proxy.Close()
		return nil
	})
	return d, nil
}

// HangDatabase freezes a region's connections to its database for good, and new
// ones for a while.
func (c *Cluster) HangDatabase(ctx context.Context, region string, lasts time.Duration) error {
	return c.injectFault(ctx, region, lasts, func(_ context.Context, d database, on bool) error {
		if on {
			d.proxy.Freeze()
		} else {
			d.proxy.Thaw()
		}
		return nil
	})
}

// MakeReadOnly has a region's database refuse writes for a while.
func (c *Cluster) MakeReadOnly(ctx context.Context, region string, lasts time.Duration) error {
	return c.injectFault(ctx, region, lasts, func(ctx context.Context, d database, on bool) error {
		return dbfault.SetReadOnly(ctx, d.url, on)
	})
}

// ShiftClock puts the clock of a region's database ahead for a while.
func (c *Cluster) ShiftClock(ctx context.Context, region string, by, lasts time.Duration) error {
	return c.injectFault(ctx, region, lasts, func(ctx context.Context, d database, on bool) error {
		if on {
			return dbfault.ShiftClock(ctx, d.url, by)
		}
		return dbfault.ShiftClock(ctx, d.url, 0)
	})
}

// injectFault turns a fault of a region's database on, and a while later off.
func (c *Cluster) injectFault(ctx context.Context, region string, lasts time.Duration, turn func(ctx context.Context, d database, on bool) error) error {
	if err := c.Check(region); err != nil {
		return err
	}
	d := c.nodes[region].database
	if d.proxy == nil {
		return errors.New("the cluster was started without DatabaseFaults")
	}
	err := turn(ctx, d, true)
	if err == nil {
		err = wake.Sleep(ctx, lasts)
	}
	undoing, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	return errors.Join(err, turn(undoing, d, false))
}
