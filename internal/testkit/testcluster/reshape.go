package testcluster

import (
	"encoding/json"
	"os"
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

// Spawn starts a node that is down, and does not wait for it to answer.
func (n *Node) Spawn() { n.spawn() }

// Pause sends the node SIGSTOP, and returns once its last thread has stopped.
func (n *Node) Pause() {
	n.Signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(n.process.Pid(), nil, syscall.WUNTRACED, nil)
	require.NoError(n.c.t, err)
}

// firstRegions returns the default topology, cut to n regions.
func (c *Cluster) firstRegions(n int) *topology.Topology {
	all, err := topology.Load("")
	require.NoError(c.t, err)
	return all.First(n)
}

// Reconfigure restarts a region's first node with a topology of its own: the
// cluster's, after edit.
func (c *Cluster) Reconfigure(region string, edit func(*topology.Topology)) {
	c.t.Helper()
	own, dir := c.firstRegions(len(c.Names)), devcluster.Dir(c.t.TempDir())
	edit(own)
	require.NoError(c.t, dir.WriteTopology(own, c.basePort))
	n := c.Node(region)
	n.Stop()
	n.Env = append(n.Env, "ONECAB_TOPOLOGY="+dir.Path("topology.yaml"))
	n.Start()
}

// AddRegion starts the next default region on an empty database. The others learn
// of it when they restart. Call it before any AddNode.
func (c *Cluster) AddRegion() {
	c.t.Helper()
	grown := c.firstRegions(len(c.Names) + 1)
	require.NoError(c.t, c.Dir.WriteTopology(grown, c.basePort))
	n := c.newNode(grown.Regions[len(c.Names)].Name, testdb.Postgres(c.t), testdb.Redis(c.t))
	c.nodes[n.Region], c.Regions[n.Region] = n, n.addresses()
	c.Names = slices.Sorted(slices.Values(append(c.Names, n.Region)))
	data, err := json.Marshal(c.File)
	require.NoError(c.t, err)
	require.NoError(c.t, os.WriteFile(c.Dir.Path(cluster.FileName), data, 0o600))
	n.Start()
}
