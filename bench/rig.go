package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/lab/bench"
	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
	"github.com/onecab/onecab/regions"
)

const (
	city           = "bom"
	owner, distant = "ap-south-1", "eu-west-1"
	warmUp         = 500 * time.Millisecond
)

// rig is a throwaway dev cluster with default settings, and what runs beside it.
type rig struct {
	*devcluster.Cluster
	*figures
	ctx      context.Context
	duration time.Duration
	round    int
	outline  *boundary.Boundary
	cleanups []func() error
	// err is the first failure. After one, measurements are skipped and return zero.
	err error
}

func newRig(ctx context.Context, regionCount int, duration time.Duration, round int, results *figures) (*rig, error) {
	r := &rig{figures: results, ctx: ctx, duration: duration, round: round}
	geoJSON, _ := regions.Files.ReadFile(city + ".geojson") // Parse reports its absence
	outline, err := boundary.Parse(geoJSON)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "onecab-bench-")
	if err != nil {
		return nil, err
	}
	r.outline, r.cleanups = outline, append(r.cleanups, func() error { return os.RemoveAll(dir) })
	if r.Cluster, err = devcluster.Start(ctx, devcluster.Options{Dir: dir, Regions: regionCount, Say: io.Discard}); err != nil {
		return nil, errors.Join(err, r.close())
	}
	r.cleanups = append(r.cleanups, r.Stop)
	return r, nil
}

func (r *rig) close() (err error) {
	for _, cleanup := range slices.Backward(r.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// ok notes a failure, and reports whether there has been none.
func (r *rig) ok(err error) bool {
	if r.err == nil {
		r.err = err
	}
	return r.err == nil
}

func (r *rig) target(api *client.Client) bench.Target {
	return bench.Target{Bookings: api, Drivers: api, Owner: api, City: city, Outline: r.outline}
}

// run measures a workload. A single failed call spoils the figure.
func (r *rig) run(workload string, target bench.Target, o bench.Options) (result bench.Result) {
	if o.Unchecked = true; o.Duration == 0 {
		o.Duration = r.duration
	}
	if r.err == nil {
		var err error
		if result, err = bench.Run(r.ctx, workload, target, o); r.ok(err) && result.Errors > 0 {
			r.ok(fmt.Errorf("calls of %s failed: %v", workload, result.Reasons))
		}
	}
	return result
}

func callers(n int) bench.Options { return bench.Options{Load: bench.Load{Callers: n}, Fleet: 100_000} }

func lasting(d time.Duration, o bench.Options) bench.Options {
	o.Duration = d
	return o
}

// sql runs a statement in a region's database, and scans its row if given somewhere to.
func (r *rig) sql(region, sql string, into ...any) {
	settings, err := config.Load(r.Dir.Path(region + ".yaml"))
	if !r.ok(err) {
		return
	}
	conn, err := pgx.Connect(r.ctx, settings.PostgresURL)
	if !r.ok(err) {
		return
	}
	if len(into) > 0 {
		err = conn.QueryRow(r.ctx, sql).Scan(into...)
	} else {
		_, err = conn.Exec(r.ctx, sql)
	}
	r.ok(errors.Join(err, conn.Close(r.ctx)))
}

// baseline starts a design's server, on the cluster's own PostgreSQL.
func (r *rig) baseline(design string) bench.Target {
	database := fmt.Sprint("baseline", len(r.cleanups))
	r.sql(owner, `CREATE DATABASE `+database)
	return r.target(r.serve(func(at config.Listen) (args, env []string) {
		return []string{"baseline", design, r.Dir.Path(owner + ".yaml"), database, at.GRPC}, nil
	}))
}

// anotherNode starts one more node of the owner.
func (r *rig) anotherNode() *client.Client {
	return r.serve(func(at config.Listen) (args, env []string) {
		return []string{"serve", "--config", r.Dir.Path(owner + ".yaml")}, []string{
			"ONECAB_LISTEN_GRPC=" + at.GRPC, "ONECAB_LISTEN_HTTP=" + at.HTTP, "ONECAB_LISTEN_METRICS=" + at.Metrics, "ONECAB_LISTEN_PEER=" + at.Peer,
		}
	})
}

// serve runs this program as a server, and returns once that answers.
func (r *rig) serve(command func(config.Listen) (args, env []string)) *client.Client {
	self, selfErr := os.Executable()
	port, portErr := devcluster.FreeBasePort()
	if !r.ok(errors.Join(selfErr, portErr)) {
		return nil
	}
	at := devcluster.Listen(port, 0)
	args, env := command(at)
	cmd := exec.Command(self, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	process, err := child.Start(cmd, syscall.SIGKILL)
	if !r.ok(err) {
		return nil
	}
	r.cleanups = append(r.cleanups, func() error { return process.Stop(syscall.SIGTERM, 10*time.Second) })
	api, err := client.New([]string{at.GRPC}, r.Tokens.Admin, client.WithoutRetries())
	if !r.ok(err) {
		return nil
	}
	r.cleanups = append(r.cleanups, api.Close)
	starting, cancel := context.WithTimeout(r.ctx, 30*time.Second)
	defer cancel()
	_, _ = api.ListCities(starting, &onecabv1.ListCitiesRequest{}, grpc.WaitForReady(true)) // any answer will do
	return api
}
