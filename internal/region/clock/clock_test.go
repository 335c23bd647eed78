package clock

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// region is a database whose clock can be wrong, and the nodes that read it.
type region struct {
	real, wrongBy time.Duration
	stored        Correction
	nodes         []*node
}

type node struct {
	*Clock
	lost     time.Duration // while its machine was paused
	reported time.Time
}

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func (r *region) addNode() *node {
	n := &node{}
	n.Clock = New(func() time.Duration { return r.real - n.lost })
	r.nodes = append(r.nodes, n)
	r.read(n, 0, 0)
	return n
}

func (r *region) read(n *node, there, back time.Duration) {
	reading := Reading{Asked: n.uptime(), Stored: r.stored}
	for _, other := range r.nodes {
		if other != n && other.reported.After(reading.OtherNodeTime) {
			reading.OtherNodeTime = other.reported
		}
	}
	r.real += there
	reading.Database = start.Add(r.real + r.wrongBy)
	r.real += back
	reading.Answered = n.uptime()
	r.stored, n.reported = n.Observe(reading), n.Now()
}

func TestNodesAgreeAndNeverJumpHoweverTheDatabaseSteps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const delay = 20 * time.Millisecond
		upTo := func(most time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(0, int64(most)).Draw(t, "time"))
		}
		r := &region{wrongBy: upTo(time.Hour)}
		first := r.addNode()
		for range 50 {
			then, realThen := first.Now(), r.real
			r.real += upTo(time.Second)
			if rapid.Bool().Draw(t, "steps") {
				r.wrongBy += (5*time.Second + upTo(time.Hour)) * rapid.SampledFrom([]time.Duration{-1, 1}).Draw(t, "direction")
			}
			for _, n := range rapid.Permutation(r.nodes).Draw(t, "order") {
				r.read(n, upTo(delay), upTo(delay))
			}
			if len(r.nodes) < 3 && rapid.Bool().Draw(t, "grows") {
				r.addNode()
			}
			passed := r.real - realThen
			require.WithinDuration(t, then.Add(passed), first.Now(), passed/slewRatio+4*delay)
			for _, n := range r.nodes {
				require.WithinDuration(t, first.Now(), n.Now(), 4*delay)
			}
		}
	})
}

func TestTheRegionCatchesUpWithAStep(t *testing.T) {
	r := &region{}
	n := r.addNode()
	r.wrongBy = 200 * time.Second
	r.read(n, 0, 0)
	require.Equal(t, start, n.Now())
	require.Equal(t, 200*time.Second, n.DatabaseAhead())

	r.real += 2000 * time.Second
	require.Equal(t, 100*time.Second, n.DatabaseAhead())
	r.real += time.Hour
	require.Equal(t, start.Add(r.real+r.wrongBy), n.Now())
}

func TestAPausedMachineDoesNotSetItsRegionBack(t *testing.T) {
	r := &region{}
	paused, running := r.addNode(), r.addNode()
	r.real, paused.lost = time.Minute, time.Minute
	r.read(running, 0, 0)
	r.read(paused, 0, 0)
	require.Equal(t, start.Add(time.Minute), paused.Now())
	require.Zero(t, r.stored)
}

func TestACorrectionThatCannotBeStoredStillHolds(t *testing.T) {
	r := &region{}
	n := r.addNode()
	r.wrongBy = time.Hour
	for range 3 {
		r.read(n, 0, 0)
		r.stored = Correction{}
		require.Equal(t, start, n.Now())
	}
}

func TestASlowAnswerAddsNoError(t *testing.T) {
	r := &region{}
	n := r.addNode()
	r.read(n, 0, 1900*time.Millisecond)
	require.Equal(t, start.Add(r.real), n.Now())
}
