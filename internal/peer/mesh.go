package peer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/keyring"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/link"
	"github.com/onecab/onecab/internal/peerv1"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/internal/topology"
	"github.com/onecab/onecab/internal/wake"
)

// AlarmTopology is the kind of alarm for a peer that is configured differently.
const AlarmTopology = "TOPOLOGY_MISMATCH"

var (
	// ErrUnreachable means that a peer has been silent for too long.
	ErrUnreachable = errors.New("the peer is unreachable")
	// ErrNotReady means that the region may not yet speak with its peers.
	ErrNotReady = errors.New("the region is applying the deadlines that passed while it was down")
)

// Mesh is a node's peers.
type Mesh struct {
	Peers []*Peer

	self    *topology.Region
	numbers map[string]int32
	digests map[string]string
	store   *store.Store
	cuts    *link.Cuts
	hub     *wake.Hub
	keys    *keyring.Keyring
	ready   func() bool
	started time.Time

	strangers strangers
}

// NewMesh returns the peers of the store's region. While ready is false, the
// region tells them nothing and learns nothing from them.
func NewMesh(t *topology.Topology, s *store.Store, cuts *link.Cuts, hub *wake.Hub, keys *keyring.Keyring, ready func() bool) *Mesh {
	m := &Mesh{
		self: t.Region(s.Region()), numbers: map[string]int32{}, digests: map[string]string{},
		store: s, cuts: cuts, hub: hub, keys: keys, ready: ready, started: time.Now(),
	}
	for _, r := range t.Regions {
		if m.numbers[r.Name] = r.Number; r.Name != s.Region() {
			m.Peers = append(m.Peers, &Peer{Region: r, mesh: m, tried: make(chan struct{})})
		}
	}
	for _, c := range t.Cities {
		m.digests[c.ID] = c.Digest()
	}
	return m
}

// Run keeps the peers connected until ctx ends.
func (m *Mesh) Run(ctx context.Context) { m.Each(func(p *Peer) { p.run(ctx) }) }

// Each runs fn for all peers at once, and waits for them.
func (m *Mesh) Each(fn func(*Peer)) {
	var wg sync.WaitGroup
	for _, p := range m.Peers {
		wg.Go(func() { fn(p) })
	}
	wg.Wait()
}

// AwaitFirstPings returns once Run has tried each peer, and the region has learned
// the tenures of those that answer. Before that a reachable peer would pass for an
// unreachable one, and a former owner would serve a city that it has lost.
func (m *Mesh) AwaitFirstPings() {
	m.Each(func(p *Peer) {
		<-p.tried
		// The first answer may have come before the region was ready to learn. A ping
		// ends within Silence.
		_ = p.Announce(context.Background())
	})
}

// Peer returns the peer with a name, or nil.
func (m *Mesh) Peer(name string) *Peer {
	if i := slices.IndexFunc(m.Peers, func(p *Peer) bool { return p.Name == name }); i >= 0 {
		return m.Peers[i]
	}
	return nil
}

// Tenures returns the tenures to route by, which the caller must not change.
func (m *Mesh) Tenures() ledger.Tenures { return m.store.Tenures() }

// Ready fails with ErrNotReady while the region must not speak with its peers.
func (m *Mesh) Ready() error {
	if !m.ready() {
		return ErrNotReady
	}
	return nil
}

// Learn stores those of some tenures that are higher than the known ones.
func (m *Mesh) Learn(ctx context.Context, tenures ...ledger.Tenure) error {
	known := m.store.Tenures()
	higher := slices.DeleteFunc(slices.Clone(tenures), func(t ledger.Tenure) bool { return !t.Valid() || t.Epoch <= known[t.City].Epoch })
	if len(higher) == 0 {
		return nil
	}
	if err := m.Ready(); err != nil {
		return err
	}
	if err := m.store.Do(ctx, &ledger.Learn{Tenures: higher}); err != nil {
		return err
	}
	return m.store.RefreshTenures(ctx) // in case another node stored them first
}

// Answer replies to a peer's ping.
func (m *Mesh) Answer(ctx context.Context, req *peerv1.PingRequest) (*peerv1.PingResponse, error) {
	if err := m.Ready(); err != nil {
		return nil, err
	}
	if err := m.Learn(ctx, ledger.TenuresFromWire(req.GetTenures())...); err != nil {
		return nil, err
	}
	state, err := m.store.State(ctx)
	return &peerv1.PingResponse{
		Cursors:       state.Cursors.Wire(),
		Tenures:       ledger.TenuresToWire(state.Tenures.Sorted()),
		RegionNumbers: m.numbers,
		CityDigests:   m.digests,
	}, err
}

// Alarms reports each peer whose topology differs from this node's.
func (m *Mesh) Alarms() (alarms []ledger.Alarm) {
	for _, p := range m.Peers {
		report := p.Status().Report
		differences := slices.Concat(differing("region", m.numbers, report.GetRegionNumbers()), differing("city", m.digests, report.GetCityDigests()))
		if report != nil && len(differences) > 0 {
			message := "its topology differs from this node's in " + strings.Join(differences, ", ") + "; give both the same file and restart their nodes"
			alarms = append(alarms, ledger.Alarm{Kind: AlarmTopology, Subject: p.Name, Message: message})
		}
	}
	return alarms
}

func differing[V comparable](kind string, ours, theirs map[string]V) (names []string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if ours[key] != theirs[key] {
			names = append(names, kind+" "+key)
		}
	}
	return names
}

// Number returns the region's number for a new epoch. It fails if a peer knows
// another region by it: the two could then write under one epoch.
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
