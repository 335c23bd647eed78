// Package devcluster runs a whole cluster on loopback with no set-up: a process
// and a database for each region, on private servers.
package devcluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/embedded"
	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/trust/auth"
)

const readyTimeout = time.Minute

// Options say which cluster to run.
type Options struct {
	Dir      string
	BasePort int    // 0 picks free ports
	Regions  int    // 0 runs them all
	Topology string // empty for the default
	// DatabaseFaults lets the regions' databases hang and tell the wrong time, at the
	// cost of a proxy in front of each.
	DatabaseFaults bool
	// Say receives a line for each choice and each restart.
	Say io.Writer
}

// Cluster is a running cluster.
type Cluster struct {
	*cluster.Cluster
	Dir Dir

	say      io.Writer
	cleanups []func() error
	postgres *embedded.Postgres
	nodes    map[string]*supervised

	mu        sync.Mutex
	pids      map[string]int
	published bool
}

// Start runs a cluster, and returns once all its regions reach each other, over
// every link that is not cut.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	c := &Cluster{say: o.Say, nodes: map[string]*supervised{}, pids: map[string]int{}}
	if err := c.start(ctx, o); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, o Options) error {
	t, err := o.prepare()
	if err != nil {
		return err
	}
	c.Dir = Dir(o.Dir)
	postgres, err := embedded.StartPostgres(ctx, o.Dir) // which also locks the directory
	if err != nil {
		return err
	}
	c.postgres, c.cleanups = postgres, append(c.cleanups, postgres.Stop, c.unpublish)
	c.sayf("Using %s", postgres.Description)
	if err := errors.Join(c.unpublish(), c.Dir.WriteTopology(t, o.BasePort)); err != nil {
		return err
	}

	_, payments, stopSandbox, err := ServeSandbox(o.BasePort, sandbox.Options{Path: c.Dir.Path("payments.journal")})
	if err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, stopSandbox)

	file := cluster.File{Regions: map[string]cluster.Region{}, Payments: payments}
	for i, r := range t.Regions {
		database, err := c.openDatabase(ctx, r.Name, o.DatabaseFaults)
		if err != nil {
			return err
		}
		redis, err := embedded.StartRedis(ctx)
		if err != nil {
			return err
		}
		if c.cleanups = append(c.cleanups, redis.Stop); i == 0 {
			c.sayf("Using %s", redis.Description)
		}
		at := Listen(o.BasePort, i)
		settings, err := c.Dir.WriteNode(r.Name, at, database.nodeURL(), redis.URL, payments)
		if err != nil {
			return err
		}
		file.Regions[r.Name] = cluster.Region{GRPC: r.GRPC, HTTP: r.HTTP, Metrics: "http://" + at.Metrics + "/metrics"}
		c.nodes[r.Name] = &supervised{Cluster: c, region: r.Name, settings: settings, database: database, redis: redis, kill: make(chan time.Duration)}
	}
	var backendErr, adminErr error
	file.Tokens.Backend, backendErr = c.Dir.Token(auth.Backend, "dev-backend")
	file.Tokens.Admin, adminErr = c.Dir.Token(auth.Admin, "dev-admin")
	if c.Cluster, err = cluster.New(file); errors.Join(err, backendErr, adminErr) != nil {
		return errors.Join(err, backendErr, adminErr)
	}
	return c.runNodes(ctx)
}

// prepare settles the options, and returns the topology that they ask for.
func (o *Options) prepare() (t *topology.Topology, err error) {
	if t, err = topology.Load(o.Topology); err != nil {
		return nil, err
	}
	if o.Regions == 0 {
		o.Regions = len(t.Regions)
	}
	if most := min(len(t.Regions), MaxRegions); o.Regions < 1 || o.Regions > most {
		return nil, fmt.Errorf("the number of regions must be from 1 to %d, not %d", most, o.Regions)
	}
	if o.BasePort < 0 || o.BasePort+portSpan > 1<<16 {
		return nil, fmt.Errorf("the base port must be from 0 to %d, not %d", 1<<16-portSpan, o.BasePort)
	}
	if o.BasePort == 0 {
		if o.BasePort, err = FreeBasePort(); err != nil {
			return nil, err
		}
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	if given, _ := filepath.Abs(o.Topology); filepath.Dir(given) == o.Dir && o.Topology != "" {
		return nil, fmt.Errorf("keep %s outside %s, whose settings are written anew at each start", o.Topology, o.Dir)
	}
	return t.First(o.Regions), os.MkdirAll(o.Dir, 0o700)
}

func (c *Cluster) runNodes(ctx context.Context) error {
	starting, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	c.cleanups = append(c.cleanups, func() error {
		stop()
		wg.Wait()
		c.Close()
		return nil
	})
	for _, n := range c.nodes {
		wg.Go(func() { n.run(running, fail) })
	}
	starting, cancel := context.WithTimeoutCause(starting, readyTimeout, fmt.Errorf("the regions were not ready in %v; their logs are in %s", readyTimeout, c.Dir))
	defer cancel()
	if err := c.awaitLinks(starting); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.published = true
	return c.publish()
}

// publish writes cluster.json, once the cluster has been ready. It needs mu.
func (c *Cluster) publish() error {
	if !c.published {
		return nil
	}
	file := c.File
	file.Regions = maps.Clone(file.Regions)
	for name, r := range file.Regions {
		r.PID = c.pids[name]
		file.Regions[name] = r
	}
	data, err := json.MarshalIndent(file, "", "  ")
	return errors.Join(err, c.Dir.write(cluster.FileName, append(data, '\n')))
}

func (c *Cluster) unpublish() error { return os.RemoveAll(c.Dir.Path(cluster.FileName)) }

// Stop ends every process of the cluster, the nodes first. The data stays.
func (c *Cluster) Stop() (err error) {
	for _, cleanup := range slices.Backward(c.cleanups) {
		err = errors.Join(err, cleanup())
	}
	c.cleanups = nil
	return err
}

func (c *Cluster) sayf(format string, args ...any) { _, _ = fmt.Fprintf(c.say, format+"\n", args...) }
