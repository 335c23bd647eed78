// Package cluster reads the file through which commands find a running cluster,
// and operates on that cluster as a whole.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// answerTimeout is how long a region may take before a command goes on without it.
const answerTimeout = 3 * time.Second

// File is cluster.json.
type File struct {
	Regions map[string]Region `json:"regions"`
	Tokens  Tokens            `json:"tokens"`
	// Payments is the sandbox provider of the test cities, if there is one.
	Payments string `json:"payments,omitempty"`
	// CAFile holds the authority of the regions' certificates, if the system does not
	// know it. With it, loopback addresses too are reached over TLS.
	CAFile string `json:"caFile,omitempty"`
	// Plaintext allows addresses off loopback without TLS.
	Plaintext bool `json:"plaintext,omitempty"`
}

// Region is where one region listens.
type Region struct {
	GRPC    string `json:"grpc"`
	HTTP    string `json:"http"`
	Metrics string `json:"metrics"`
	PID     int    `json:"pid,omitempty"`
}

// Tokens are a token for each role.
type Tokens struct {
	Backend string `json:"backend"`
	Admin   string `json:"admin"`
}

// Home returns the directory for what onecab keeps between commands.
func Home() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "onecab"), err
}

// FileName is the name of the file, in a dev cluster's directory and in Home.
const FileName = "cluster.json"

// Cluster holds the clients of a running cluster.
type Cluster struct {
	File
	// Names are its regions, in order.
	Names []string
	// TLS trusts CAFile; it is nil without one.
	TLS *tls.Config

	security []client.Option
	mu       sync.Mutex
	clients  map[string]*client.Client
}

// Open reads a cluster file. An empty path means the cluster that dev started.
func Open(path string) (*Cluster, error) {
	if path == "" {
		home, err := Home()
		if err != nil {
			return nil, err
		}
		path = filepath.Join(home, FileName)
		if _, err := os.Stat(path); err != nil {
			return nil, errors.New("no cluster is running: start one with onecab dev, or name one with --cluster FILE or ONECAB_CLUSTER")
		}
	}
	file, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	file.CAFile = config.Beside(path, file.CAFile)
	c, err := New(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// ReadFile reads a cluster file as it stands.
func ReadFile(path string) (file File, err error) {
	text, err := config.ReadText(path)
	if err != nil {
		return file, err
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return file, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// New returns the cluster that a file describes.
func New(file File) (*Cluster, error) {
	c := &Cluster{File: file, Names: slices.Sorted(maps.Keys(file.Regions)), clients: map[string]*client.Client{}}
	if len(c.Names) == 0 || file.Tokens == (Tokens{}) {
		return nil, errors.New(`a cluster file needs "regions" and "tokens"`)
	}
	for _, name := range c.Names {
		if _, _, err := net.SplitHostPort(file.Regions[name].GRPC); err != nil {
			return nil, fmt.Errorf(`"grpc" of region %s must be HOST:PORT`, name)
		}
	}
	if file.Plaintext {
		c.security = append(c.security, client.WithPlaintext())
	}
	if file.CAFile != "" {
		text, err := config.ReadText(file.CAFile)
		if err != nil {
			return nil, fmt.Errorf(`"caFile": %w`, err)
		}
		authorities := x509.NewCertPool()
		if !authorities.AppendCertsFromPEM([]byte(text)) {
			return nil, fmt.Errorf(`"caFile": %s holds no certificate in PEM`, file.CAFile)
		}
		c.TLS = &tls.Config{RootCAs: authorities}
		c.security = append(c.security, client.WithTLS(c.TLS))
	}
	return c, nil
}

// Close ends all the cluster's clients.
func (c *Cluster) Close() {
	for _, open := range c.clients {
		_ = open.Close()
	}
}

// Check fails unless each name is a region.
func (c *Cluster) Check(names ...string) error {
	for _, name := range names {
		if !slices.Contains(c.Names, name) {
			return fmt.Errorf("there is no region %q; the cluster has %s", name, strings.Join(c.Names, ", "))
		}
	}
	return nil
}

// At returns a client that makes single attempts at one region, as an operator.
func (c *Cluster) At(region string) *client.Client {
	return c.client("at "+region, []string{region}, cmp.Or(c.Tokens.Admin, c.Tokens.Backend), client.WithoutRetries())
}

// Any returns a client that retries in all regions, as an operator.
func (c *Cluster) Any() *client.Client {
	return c.client("any", c.Names, cmp.Or(c.Tokens.Admin, c.Tokens.Backend))
}

// Backend returns a client that retries in all regions, as a backend near one of them.
func (c *Cluster) Backend(near string) *client.Client {
	i := max(0, slices.Index(c.Names, near))
	return c.client("near "+near, slices.Concat(c.Names[i:], c.Names[:i]), cmp.Or(c.Tokens.Backend, c.Tokens.Admin))
}

func (c *Cluster) client(key string, regions []string, token string, options ...client.Option) *client.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[key] == nil {
		addresses := make([]string, len(regions))
		for i, name := range regions {
			addresses[i] = c.Regions[name].GRPC
		}
		var err error
		if c.clients[key], err = client.New(addresses, token, append(options, c.security...)...); err != nil {
			panic(err) // New has checked the addresses
		}
	}
	return c.clients[key]
}

// Ask puts one question to some regions at once. It returns the answers and the
// failures by region, and fails itself only if no region answered.
func Ask[R any](ctx context.Context, regions []string, timeout time.Duration,
	ask func(ctx context.Context, region string) (R, error),
) (answers map[string]R, failures map[string]error, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, failures = map[string]R{}, map[string]error{}
	var (
		wg sync.WaitGroup
		mu sync.Mutex
	)
	for _, name := range regions {
		wg.Go(func() {
			answer, err := ask(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures[name] = err
			} else {
				answers[name] = answer
			}
		})
	}
	wg.Wait()
	if len(answers) == 0 {
		return nil, failures, fmt.Errorf("no region answers; %s: %w", regions[0], failures[regions[0]])
	}
	return answers, failures, nil
}

// Status asks every region how it is.
func (c *Cluster) Status(ctx context.Context) (map[string]*onecabv1.GetStatusResponse, map[string]error, error) {
	return Ask(ctx, c.Names, answerTimeout, func(ctx context.Context, region string) (*onecabv1.GetStatusResponse, error) {
		return c.At(region).GetStatus(ctx, &onecabv1.GetStatusRequest{})
	})
}

// Cities lists the cities, each under the highest epoch that any region knows.
func (c *Cluster) Cities(ctx context.Context) ([]*onecabv1.City, error) {
	answers, _, err := Ask(ctx, c.Names, answerTimeout, func(ctx context.Context, region string) (*onecabv1.ListCitiesResponse, error) {
		return c.At(region).ListCities(ctx, &onecabv1.ListCitiesRequest{})
	})
	latest := map[string]*onecabv1.City{}
	for _, answer := range answers {
		for _, city := range answer.GetCities() {
			if city.GetEpoch() > latest[city.GetId()].GetEpoch() {
				latest[city.GetId()] = city
			}
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *onecabv1.City) int { return cmp.Compare(a.GetId(), b.GetId()) }), err
}
