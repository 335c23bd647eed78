package peer

import (
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// maxUnapplied bounds the reported heads that wait to be applied. Newer ones are dropped,
	// since lag is measured from the oldest.
	maxUnapplied = 4096
	// callerMemory is how long a peer's node is remembered after its last ping. It is long
	// because that node spreads its pings over all this region's nodes.
	callerMemory = 10 * time.Second
)

// Status is what is known of a peer. Its times are by this region's clock.
type Status struct {
	// Reachable says that it answers this node's pings, and Calling that its own arrive.
	Reachable, Calling bool
	LastHeard          time.Time
	// CaughtUp is the latest time up to which all its writes are known to be here.
	CaughtUp time.Time
	// Lag is the age of its oldest write that may not be here.
	Lag time.Duration
	// ClockAhead is how far its clock was ahead of this region's, if Report has a time.
	ClockAhead time.Duration
	Report     *peerv1.PingResponse // its latest; nil if it was never heard
	Nodes      []*onecabv1.Node     // those that have pinged this node lately
}

// reportedHead is a head that the peer reported.
type reportedHead struct {
	head ledger.Cursor
	time time.Time
}

// caller is one of the peer's nodes, as of its last ping.
type caller struct {
	node *onecabv1.Node
	time time.Time
}

// Status returns what is known of the peer now.
func (p *Peer) Status() Status {
	now := p.mesh.db.Ledger.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.status
	switch s.Reachable = p.Reachable(); {
	case len(p.unapplied) > 0:
		s.Lag = now.Sub(p.unapplied[0].time)
	case !s.Reachable && s.CaughtUp.IsZero():
		s.Lag = now.Sub(p.mesh.started)
	case !s.Reachable:
		s.Lag = now.Sub(s.CaughtUp)
	}
	p.forgetCallers(now)
	for _, id := range slices.Sorted(maps.Keys(p.callers)) {
		c := p.callers[id]
		if s.Calling = s.Calling || now.Sub(c.time) < Silence; c.node != nil {
			s.Nodes = append(s.Nodes, c.node)
		}
	}
	return s
}

// ClockAhead returns Status.ClockAhead, or 0 for a nil Peer.
func (p *Peer) ClockAhead() time.Duration {
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status.ClockAhead
}

// noteAnswer takes in the answer to a ping, and how far the peer's log is applied here.
func (p *Peer) noteAnswer(report *peerv1.PingResponse, sent, answered time.Time, applied ledger.Cursor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.LastHeard, p.status.Report = answered, report
	if report.GetTime() != 0 {
		// The estimate moves only if the answer rules it out, so a slow link adds no error.
		theirs := time.UnixMicro(report.GetTime())
		p.status.ClockAhead = max(theirs.Sub(answered), min(p.status.ClockAhead, theirs.Sub(sent)))
	}
	if len(p.unapplied) < maxUnapplied {
		p.unapplied = append(p.unapplied, reportedHead{ledger.CursorsFromWire(report.GetCursors())[p.Name], sent})
	}
	for len(p.unapplied) > 0 && p.unapplied[0].head.Compare(applied) <= 0 {
		p.status.CaughtUp, p.unapplied = p.unapplied[0].time, p.unapplied[1:]
	}
}

func (p *Peer) noteCaller(node *onecabv1.Node) {
	now := p.mesh.db.Ledger.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forgetCallers(now)
	p.callers[node.GetId()] = caller{node, now}
}

func (p *Peer) forgetCallers(now time.Time) {
	maps.DeleteFunc(p.callers, func(_ string, c caller) bool { return now.Sub(c.time) > callerMemory })
}
