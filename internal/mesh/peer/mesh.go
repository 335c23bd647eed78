package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var (
	// ErrUnreachable means that a peer has been silent for too long.
	ErrUnreachable = errors.New("the peer is unreachable")
	// ErrNotReady means that the region may not yet speak with its peers.
	ErrNotReady = errors.New("the region is applying the deadlines that passed while it was down")
)

// Config is what a Mesh is made of.
type Config struct {
	Topology *topology.Topology
	DB       storage.Database
	Hub      *wake.Hub
	Dial     Dialer
	// While Ready is false, the region tells its peers nothing but this node's report, and
	// stores nothing from them.
	Ready  func() bool
	Report func() *onecabv1.Node
}

// Mesh is a node's peers.
type Mesh struct {
	Peers []*Peer

	self      *topology.Region
	numbers   map[string]int32
	digests   map[string]string
	db        storage.Database
	hub       *wake.Hub
	scheduler sched.Scheduler
	dial      Dialer
	ready     func() bool
	report    func() *onecabv1.Node
	started   time.Time

	keeping   sync.Mutex
	unstored  atomic.Pointer[[]ledger.Tenure]
	strangers strangers
}

// NewMesh returns the peers of the database's region.
func NewMesh(c Config) *Mesh {
	m := &Mesh{
		self: c.Topology.Region(c.DB.Ledger.Region()), numbers: map[string]int32{}, digests: map[string]string{},
		db: c.DB, hub: c.Hub, scheduler: c.Hub.Scheduler(), dial: c.Dial, ready: c.Ready, report: c.Report, started: c.DB.Ledger.Now(),
	}
	for _, r := range c.Topology.Regions {
		if m.numbers[r.Name] = r.Number; r.Name != m.self.Name {
			m.Peers = append(m.Peers, &Peer{Region: r, mesh: m, pinged: m.scheduler.NewSignal(), callers: map[string]caller{}})
		}
	}
	for _, city := range c.Topology.Cities {
		m.digests[city.ID] = city.Digest()
	}
	return m
}

// CityDigests returns what this node's pings say of its topology's cities, which the
// caller must not change.
func (m *Mesh) CityDigests() map[string]string { return m.digests }

// Run keeps the peers connected until ctx ends.
func (m *Mesh) Run(ctx context.Context) { m.Each(func(p *Peer) { p.run(ctx) }) }

// Each runs fn for all peers at once, and waits for them.
func (m *Mesh) Each(fn func(*Peer)) {
	tasks := sched.NewGroup(m.scheduler)
	for _, p := range m.Peers {
		tasks.Go(func() { fn(p) })
	}
	tasks.Wait()
}

// AwaitFirstPings returns once Run has tried each peer, and the region has learned
// the tenures of those that answer. Before that a reachable peer would pass for an
// unreachable one, and a former owner would serve a city that it has lost.
func (m *Mesh) AwaitFirstPings(ctx context.Context) {
	m.Each(func(p *Peer) {
		if p.pinged.Wait(ctx, sched.Forever) == nil {
			_ = p.Announce(ctx) // the first answer may have come before the region was ready to learn
		}
	})
}

// Peer returns the peer with a name, or nil.
func (m *Mesh) Peer(name string) *Peer {
	if i := slices.IndexFunc(m.Peers, func(p *Peer) bool { return p.Name == name }); i >= 0 {
		return m.Peers[i]
	}
	return nil
}

// Ready fails with ErrNotReady while the region must not speak with its peers.
func (m *Mesh) Ready() error {
	if !m.ready() {
		return ErrNotReady
	}
	return nil
}

// Answer replies to a peer's ping. A node that cannot commit refuses it, so that its peers
// wait for it in no barrier and answer from their copies. Its own pings say why.
func (m *Mesh) Answer(ctx context.Context, from *Peer, req *peerv1.PingRequest) (*peerv1.PingResponse, error) {
	from.noteCaller(req.GetNode())
	if err := cmp.Or(m.Learn(ctx, ledger.TenuresFromWire(req.GetTenures())...), m.Ready()); err != nil {
		return nil, err
	}
	if problem := m.db.Ledger.CommitProblem(); problem != "" {
		return nil, apierror.New(apierror.Unavailable, "it cannot commit: "+problem)
	}
	state, err := m.db.Logs.StateForPing(ctx)
	return &peerv1.PingResponse{
		Cursors:       state.Cursors.Wire(),
		Tenures:       ledger.TenuresToWire(state.Tenures.Sorted()),
		RegionNumbers: m.numbers,
		CityDigests:   m.digests,
		Time:          m.db.Ledger.Now().UnixMicro(),
		Format:        m.report().GetRegionFormat(),
	}, err
}

// Formats returns the format that each reachable peer reports.
func (m *Mesh) Formats() map[string]release.Format {
	formats := map[string]release.Format{}
	for _, p := range m.Peers {
		if s := p.Status(); s.Reachable {
			formats[p.Name] = release.Reported(s.Report.GetFormat())
		}
	}
	return formats
}

// ClockAhead returns how far this region's clock is ahead of another region's. Under a second
// counts as 0, since a slow link cannot measure so little.
func (m *Mesh) ClockAhead(regionNumber int32) time.Duration {
	for _, p := range m.Peers {
		if p.Number == regionNumber && p.ClockAhead().Abs() >= time.Second {
			return -p.ClockAhead()
		}
	}
	return 0
}

// Number returns the region's number for a new epoch. It fails if a peer's topology gives that
// number to another region: the two could then write under one epoch.
func (m *Mesh) Number() (int32, error) {
	for _, p := range m.Peers {
		for name, number := range p.Status().Report.GetRegionNumbers() {
			if number == m.self.Number && name != m.self.Name {
				return 0, fmt.Errorf("%s may take no city: %s has its number, %d, in the topology of %s", m.self.Name, name, number, p.Name)
			}
		}
	}
	return m.self.Number, nil
}
