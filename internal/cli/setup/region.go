package setup

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/wire/transport"
)

const (
	firstPort      = 7100
	portsPerRegion = 10
)

const emptyTopology = `# Every node of every region reads the same topology. A region's number is part of
# each epoch: never change or reuse it. A city's region is only its first owner.
regions: []
cities: []
`

const nodeSettings = `# Paths are relative to this file. ONECAB_* variables and --set override it.
region: %s
topology: ../topology.yaml

# postgres_url_file and redis_url_file replace these, and keep passwords out of here.
postgres_url: postgres://onecab@127.0.0.1:5432/onecab_%s
redis_url: redis://127.0.0.1:6379

listen:
  grpc: %q
  http: %q
  metrics: %q
  peer: %q
tls:
  cert_file: tls.crt
  key_file: tls.key
  peer_ca_file: ../ca.pem
auth:
  public_keys: [../signing.pub]
  peer_token_file: peer.token
`

var hostName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

func (d *deployment) addRegion(spec string) error {
	name, address, _ := strings.Cut(spec, "=")
	host, port, err := d.place(address)
	if err != nil {
		return err
	}
	at := ports(host, port)
	r := topology.Region{Name: name, Number: 1, GRPC: at.GRPC, HTTP: "https://" + at.HTTP, Peer: at.Peer}
	for _, other := range d.topology.Regions {
		r.Number = max(r.Number, other.Number+1)
	}
	city := topology.City{ID: "test-" + name, Name: "Test city of " + name, Region: name, Test: true}
	city.Boundary = "boundaries/" + city.ID + ".geojson"
	d.create(city.Boundary, public, openSea(r.Number))
	if err := d.extendTopology(map[string]any{"regions": r, "cities": city}); err != nil {
		return err
	}
	d.cluster.Regions[name] = cluster.Region{GRPC: r.GRPC, HTTP: r.HTTP, Metrics: "http://" + at.Metrics + "/metrics"}
	if !transport.Loopback(at.GRPC) {
		at = ports("", port) // the host may be a load balancer's
	}
	d.create(filepath.Join(name, "node.yaml"), secret,
		fmt.Appendf(nil, nodeSettings, name, strings.ReplaceAll(name, "-", "_"), at.GRPC, at.HTTP, at.Metrics, at.Peer))
	return d.issueCredentials(r, d.create)
}

// place reads HOST or HOST:PORT. By default a region has the first ports that no
// other has on its host.
func (d *deployment) place(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err == nil {
		port, _ = strconv.Atoi(digits)
	} else {
		host, port = strings.Trim(address, "[]"), firstPort
		for d.taken(ports(host, port).GRPC) {
			port += portsPerRegion
		}
	}
	if port <= 0 || net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return "", 0, errors.New("must be NAME=HOST or NAME=HOST:PORT")
	}
	return host, port, nil
}

func (d *deployment) taken(address string) bool {
	return slices.ContainsFunc(d.topology.Regions, func(r topology.Region) bool { return r.GRPC == address })
}

func ports(host string, first int) config.Listen {
	at := func(offset int) string { return net.JoinHostPort(host, strconv.Itoa(first+offset)) }
	return config.Listen{GRPC: at(0), HTTP: at(1), Metrics: at(2), Peer: at(3)}
}

// openSea returns a square of the South Pacific, some 20 km across, that belongs to
// a region's number alone.
func openSea(number int32) []byte {
	west, south := -130+float64(number%10), -30-float64(number/10)
	return fmt.Appendf(nil, `{"type": "Polygon", "coordinates": [[[%[1]g, %[2]g], [%[3]g, %[2]g], [%[3]g, %[4]g], [%[1]g, %[4]g], [%[1]g, %[2]g]]]}`+"\n",
		west, south, west+0.2, south+0.2)
}

// extendTopology adds an item to some of the topology's lists. It edits the file's
// syntax tree, so that an operator's comments survive.
func (d *deployment) extendTopology(items map[string]any) error {
	text, err := d.read(d.path(topologyFile))
	if err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	root := document.Content[0]
	for _, key := range slices.Sorted(maps.Keys(items)) {
		item := new(yaml.Node)
		if err := item.Encode(items[key]); err != nil {
			return err
		}
		list := valueOf(root, key)
		list.Kind, list.Tag, list.Style, list.Content = yaml.SequenceNode, "", 0, append(list.Content, item)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(&document), encoder.Close()); err != nil {
		return err
	}
	d.update(topologyFile, public, out.Bytes())
	d.topology, err = topology.Read(d.path(topologyFile), d.read)
	return err
}

// valueOf returns a key's value in a mapping, to which it adds the key if need be.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if strings.EqualFold(pair[0].Value, key) {
			return pair[1]
		}
	}
	value := new(yaml.Node)
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}
