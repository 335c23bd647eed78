package node

import (
	"strings"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/redisurl"
	"github.com/onecab/onecab/internal/trust/keyring"
)

// Check finds what would stop a node with some settings, short of connecting to
// anything. Its error is config.Mistakes.
func Check(c config.Node) error {
	_, err := load(c)
	return err
}

// load reads the files that the settings name.
func load(c config.Node) (*node, error) {
	var m config.Mistakes
	t, err := topology.Load(c.Topology)
	m.Note("topology", err)
	own := t.Region(c.Region)
	m.Require(own != nil || len(t.Regions) == 0, "region", "%q is not in the topology", c.Region)
	m.Require(own == nil || !c.TLS.On() || !strings.HasPrefix(own.HTTP, "http:"), "topology",
		"the node speaks TLS, so the http address of %s must begin with https", c.Region)
	for _, r := range t.Regions {
		if r.Name != c.Region {
			c.RequirePrivate(&m, "topology", r.Peer)
		}
	}
	n := &node{config: c, topology: t, hub: &wake.Hub{}, keys: keyring.Open(c, len(t.Regions) > 1, &m)}
	m.Note("postgres_url", postgres.CheckURL(c.PostgresURL))
	if c.RedisURL != "" { // else config has said why
		m.Note("redis_url", redisurl.Check(c.RedisURL))
	}
	m.Note("payments.stripe_key_file", n.loadAccounts())
	return n, c.Blame(m)
}
