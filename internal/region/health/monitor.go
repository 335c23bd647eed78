// Package health knows whether a node can commit, use Redis and trust its clock, what
// the region's other nodes say of themselves, and who lacks which format.
package health

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	checkEvery   = time.Second
	checkTimeout = 2 * time.Second
	// silentAfter is well above the time between two reports, even of a node in trouble.
	silentAfter = 10 * time.Second
)

// Monitor watches one node. Reports go through both PostgreSQL and Redis, so that a
// node that has lost one can say so through the other.
type Monitor struct {
	ID, Topology string
	Started      time.Time
	Store        *store.Store
	Redis        redis.UniversalClient
	CheckRedis   func(context.Context) error
	Leading      func() bool
	// PeerFormats returns what the reachable peers report.
	PeerFormats func() map[string]release.Format

	formats   atomic.Pointer[store.KnownFormats]
	fromRedis atomic.Pointer[redisView]
}

type redisView struct {
	problem string
	nodes   []*onecabv1.Node
}

// Start returns once the monitor has a first report. Call Run next.
func (m *Monitor) Start(ctx context.Context) {
	m.fromRedis.Store(&redisView{})
	m.formats.Store(&store.KnownFormats{})
	m.syncFormats(ctx)
	m.refreshRedisView(ctx)
}

// Run keeps the reports current until ctx ends, and then takes this node's away.
func (m *Monitor) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { m.Store.Watchdog.Watch(ctx, m.Report) })
	wg.Go(func() {
		for wake.Sleep(ctx, checkEvery) == nil {
			m.syncFormats(ctx)
		}
	})
	for wake.Sleep(ctx, checkEvery) == nil {
		m.refreshRedisView(ctx)
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	m.Redis.HDel(leaving, m.key(), m.ID) // if this fails, the report expires
}

func (m *Monitor) key() string { return "onecab:" + m.Store.Region() + ":nodes" }

func (m *Monitor) refreshRedisView(ctx context.Context) {
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	last, next := m.fromRedis.Load(), &redisView{}
	if err := m.CheckRedis(checking); ctx.Err() != nil {
		return
	} else if err != nil {
		next.problem, next.nodes = err.Error(), last.nodes
	} else {
		next.nodes = m.exchangeReports(checking)
	}
	m.fromRedis.Store(next)
	switch next.problem {
	case last.problem:
	case "":
		slog.Info("the node can use Redis again")
	default:
		slog.Error("the node cannot use Redis", "error", next.problem)
	}
}

// exchangeReports posts this node's report in Redis, and returns those that it can read there.
func (m *Monitor) exchangeReports(ctx context.Context) (nodes []*onecabv1.Node) {
	data, _ := proto.Marshal(m.Report()) // at worst the others read it from PostgreSQL
	m.Redis.HSet(ctx, m.key(), m.ID, data)
	for id, data := range m.Redis.HGetAll(ctx, m.key()).Val() {
		if n := new(onecabv1.Node); proto.Unmarshal([]byte(data), n) == nil && m.age(n) < store.NodeMemory {
			nodes = append(nodes, n)
		} else {
			m.Redis.HDel(ctx, m.key(), id)
		}
	}
	return nodes
}

func (m *Monitor) age(n *onecabv1.Node) time.Duration {
	return m.Store.Now().Sub(n.GetReportTime().AsTime()).Abs()
}

// Report describes this node. It waits for nothing.
func (m *Monitor) Report() *onecabv1.Node {
	now := m.Store.Now()
	return &onecabv1.Node{
		Id: m.ID, Version: release.Version(), Topology: m.Topology, Leading: m.Leading(),
		Format: int32(release.CurrentFormat), RegionFormat: int32(m.regionFormat()),
		StartTime: timestamppb.New(m.Started), ReportTime: timestamppb.New(now),
		CommitProblem: m.Store.Watchdog.CommitProblem(), RedisProblem: m.fromRedis.Load().problem,
		ClockOffsetSeconds:         time.Since(now).Round(time.Millisecond).Seconds(),
		DatabaseClockOffsetSeconds: m.Store.Clock.DatabaseAhead().Round(time.Millisecond).Seconds(),
	}
}

// Nodes describes the region's nodes, this one first. It waits for nothing.
func (m *Monitor) Nodes() []*onecabv1.Node { return slices.Insert(m.otherNodes(), 0, m.Report()) }

func (m *Monitor) otherNodes() []*onecabv1.Node {
	latest := map[string]*onecabv1.Node{}
	for _, n := range slices.Concat(m.Store.Watchdog.Nodes(), m.fromRedis.Load().nodes) {
		if age := m.age(n); n.GetId() != m.ID && age < store.NodeMemory && age <= m.age(latest[n.GetId()]) {
			n = proto.CloneOf(n)
			n.Silent = age > silentAfter
			latest[n.GetId()] = n
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b *onecabv1.Node) int { return cmp.Compare(a.GetId(), b.GetId()) })
}
