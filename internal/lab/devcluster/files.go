package devcluster

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/trust/auth"
)

const (
	signingKey   = "signing.key"
	publicKey    = "signing.pub"
	topologyFile = "topology.yaml"
	tokenLife    = 365 * 24 * time.Hour

	// sandboxCallsPerSecond is far above what Stripe allows, and well within what the sandbox does.
	sandboxCallsPerSecond = 2000

	portsPerRegion = 10
	// MaxRegions is how many regions fit in a cluster's ports.
	MaxRegions = 9
	portSpan   = portsPerRegion*MaxRegions + 1
)

// Dir is the directory in which a cluster keeps its data and settings.
type Dir string

// Path returns the path of a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// write replaces a file atomically. Most hold secrets, so all are private.
func (d Dir) write(name string, data []byte) error {
	return renameio.WriteFile(d.Path(name), data, 0o600)
}

func (d Dir) writeYAML(name string, value any) error {
	data, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	return d.write(name, append([]byte("# onecab dev writes this file anew at each start.\n"), data...))
}

// Token issues a token with the cluster's key, which it makes on first use.
func (d Dir) Token(role auth.Role, subject string) (string, error) {
	if _, err := os.Stat(d.Path(signingKey)); errors.Is(err, fs.ErrNotExist) {
		private, public, err := auth.NewKey()
		if err != nil {
			return "", err
		}
		if err := errors.Join(d.write(publicKey, public), d.write(signingKey, private)); err != nil {
			return "", err
		}
	}
	return auth.Sign(d.Path(signingKey), auth.Identity{Subject: subject, Role: role, Expires: time.Now().Add(tokenLife)})
}

// Listen returns the addresses of a cluster's ith node.
func Listen(basePort, i int) config.Listen {
	at := func(offset int) string { return loopback(basePort + portsPerRegion*i + offset) }
	return config.Listen{GRPC: at(0), HTTP: at(1), Metrics: at(2), Peer: at(3)}
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// FreeBasePort finds a free run of ports. It lies below those that the system
// gives to outgoing connections, so a node that restarts finds its own still free.
func FreeBasePort() (int, error) {
	for range 100 {
		base, free := 10_000+100*rand.N(220), true
		for port := base; port < base+portSpan && free; port++ {
			l, err := net.Listen("tcp", loopback(port))
			free = err == nil && l.Close() == nil
		}
		if free {
			return base, nil
		}
	}
	return 0, errors.New("found no free ports on loopback")
}

// WriteTopology writes t with loopback addresses, and its cities as test cities.
func (d Dir) WriteTopology(t *topology.Topology, basePort int) error {
	for i := range t.Regions {
		r, at := &t.Regions[i], Listen(basePort, i)
		r.GRPC, r.HTTP, r.Peer = at.GRPC, "http://"+at.HTTP, at.Peer
	}
	for i := range t.Cities {
		c := &t.Cities[i]
		c.Test, c.Boundary = true, c.ID+".geojson"
		if err := d.write(c.Boundary, c.GeoJSON); err != nil {
			return err
		}
	}
	return d.writeYAML(topologyFile, t)
}

// WriteNode writes the settings of a region's node, and returns their path.
func (d Dir) WriteNode(region string, at config.Listen, postgresURL, redisURL, sandboxURL string) (string, error) {
	token, err := d.Token(auth.Peer, region)
	if err != nil {
		return "", fmt.Errorf("issue the token of %s: %w", region, err)
	}
	return d.Path(region + ".yaml"), errors.Join(d.write(region+".token", []byte(token)), d.writeYAML(region+".yaml", map[string]any{
		"region":       region,
		"topology":     topologyFile,
		"postgres_url": postgresURL,
		"redis_url":    redisURL,
		"payments":     map[string]any{"sandbox_url": sandboxURL, "calls_per_second": sandboxCallsPerSecond},
		"listen":       at,
		"auth":         map[string]any{"public_keys": []string{publicKey}, "peer_token_file": region + ".token"},
	}))
}
