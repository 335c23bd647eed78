package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/server/loops"
	"github.com/onecab/onecab/internal/testkit/memstore"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var errNoAnswer = errors.New("the outcome is unknown")

// node runs the server's own loops, from a start until a crash.
type node struct {
	*process
	w       *world
	region  *region
	id      string
	hub     *wake.Hub
	rules   *ledger.Region
	store   *memstore.Node
	loops   *loops.Loops // nil until it answers peers
	serving bool         // it takes calls

	queue  []*submission
	queued signal
	orders int // an operator's, under way
	paying int // payment steps under way
}

// submission is commands that wait for their commit.
type submission struct {
	commands []ledger.Command
	errs     []error
	done     signal
}

// groupCommit is a node's storage.Ledger.
type groupCommit struct {
	*memstore.Node
	node *node
}

func (g groupCommit) Commit(ctx context.Context, c ledger.Command) error {
	return g.node.Commit(ctx, c)
}

func (g groupCommit) CommitAll(ctx context.Context, commands []ledger.Command) []error {
	return g.node.submit(ctx, commands)
}

func startNode(r *region, id string) *node {
	w := r.w
	w.tell("%s starts node %s", r.name, id)
	w.check.barrierMayFail()
	n := &node{process: &process{loop: w.loop}, w: w, region: r, id: id, queued: signal{loop: w.loop}}
	drift := w.between(-maxDrift, maxDrift)
	n.hub = wake.NewHub(n.process)
	n.rules = &ledger.Region{
		Name: r.name, Number: r.number, Limits: limits, Random: w.Int64, ClockAhead: n.clockAhead,
		Now: func() time.Time { return r.clock().Add(drift) },
	}
	n.store = memstore.NewNode(r.db, n.rules, n.hub)
	n.store.Reply, n.store.PageSize = w.roundTrip, func() int { return 1 + w.IntN(6) }
	n.Go(n.commitBatches)
	n.Go(n.run)
	return n
}

// maxDrift is how far a node may be off its region's clock.
const maxDrift = 200 * ms

// roundTrip is the time that a database or Redis takes to answer.
func (w *world) roundTrip(ctx context.Context) error {
	if w.oneIn(3) {
		return w.sleepUnder(ctx, w.between(ms, pick(w.loop, []time.Duration{2 * ms, 2 * ms, 30 * ms})))
	}
	return ctx.Err()
}

func (n *node) run() {
	ctx, db := context.Background(), n.store.Database()
	db.Ledger, db.Queues = groupCommit{n.store, n}, paymentQueue{db.Queues, n}
	everyCity := func(context.Context) (spans []storage.CitySpan, _ error) {
		for _, city := range cities {
			spans = append(spans, storage.CitySpan{City: city})
		}
		return spans, nil
	}
	report := &onecabv1.Node{Id: n.id}
	l, err := loops.New(ctx, loops.Config{
		NodeID: n.id, Topology: layout(), DB: db, Fleet: n.region.redis, Dial: n.dial, Hub: n.hub, Metrics: n,
		Accounts:     []payment.Account{{Name: "bank", Provider: n.w.bank, Bookings: everyCity, CallsPerSecond: 25}},
		Report:       func() *onecabv1.Node { return report },
		LogRetention: 7 * day,
	})
	for err == nil && l.AddCities(ctx) != nil {
		n.sleep(ms)
	}
	if err != nil {
		n.w.violate("storage", "%s cannot start: %v", n.region.name, err)
		return
	}
	n.loops = l
	n.Go(func() { n.store.KeepFresh(ctx) })
	l.Run(ctx, func() { n.serving = true })
}

// clockAhead is what the node's pings have measured.
func (n *node) clockAhead(number int32) (ahead time.Duration) {
	if n.loops != nil {
		ahead = n.loops.Mesh.ClockAhead(number)
	}
	n.w.check.measuredClock(n, n.w.regions[number-1], ahead)
	return ahead
}

func (n *node) BarrierTimedOut(_ context.Context, peer string) {
	n.w.tell("%s goes on without a barrier with %s", n.region.name, peer)
	n.w.check.barrierMayFail()
}

func (*node) Conflict(context.Context, onecabv1.ConflictRule) {}

func (n *node) crash() {
	n.w.tell("%s loses node %s", n.region.name, n.id)
	if n.w.reached["crash"]++; n.paying > 0 {
		n.w.reached["payment step cut off before its record"]++
	}
	if len(n.queue) > 0 && n.oneIn(2) {
		n.execute(commandsOf(n.queue)) // it commits, and nobody hears
	}
	for _, s := range n.queue {
		s.done.Notify()
	}
	n.serving, n.region.nodes = false, without(n.region.nodes, n)
	n.kill(func(t *task) bool { return t.process == n.process })
}

// Commit runs a command in the node's next batch.
func (n *node) Commit(ctx context.Context, c ledger.Command) error {
	if _, ceding := c.(*ledger.CedeCity); ceding && n.oneIn(6) {
		n.sleep(n.between(ledger.MaxFreeze-second, ledger.MaxFreeze+second)) // this task alone is held up
	}
	return n.submit(ctx, []ledger.Command{c})[0]
}

// submit leaves the commands in the queue when ctx ends, as they may be in a batch by then.
func (n *node) submit(ctx context.Context, commands []ledger.Command) []error {
	s := &submission{commands: commands, done: signal{loop: n.loop}}
	if len(commands) > 0 && ctx.Err() == nil {
		n.queue = append(n.queue, s)
		n.queued.Notify()
		_ = s.done.Wait(ctx, sched.Forever)
	}
	if s.errs == nil {
		return slices.Repeat([]error{errNoAnswer}, len(commands))
	}
	return s.errs
}

func (n *node) commitBatches() {
	for n.queued.Wait(context.Background(), sched.Forever) == nil {
		if n.sleep(n.between(ms, pick(n.loop, []time.Duration{5 * ms, 5 * ms, 60 * ms}))); len(n.queue) > 0 {
			n.commitQueue()
		}
	}
}

func (n *node) commitQueue() {
	batch, commands := n.queue, commandsOf(n.queue)
	n.queue = nil
	defer func() { // also when a crash unwinds the task
		for _, s := range batch {
			s.done.Notify()
		}
	}()
	if len(commands) > 1 {
		n.w.reached["batch of several"]++
	}
	// The store runs a batch again if its commit failed, or only seemed to.
	switch n.IntN(60) {
	case 0:
		_, _, _ = n.rules.Execute(n.region.db, commands)
	case 1:
		n.w.reached["batch committed twice"]++
		n.execute(commands)
	}
	changes, errs := n.execute(commands)
	if changes == nil {
		return
	}
	n.store.Announce(context.Background(), changes)
	for _, other := range n.region.nodes {
		if other != n && !n.oneIn(20) { // Redis may lose a wake-up
			other.hub.NotifyHere(storage.Wakeups(n.region.name, changes)...)
		}
	}
	for _, s := range batch {
		s.errs, errs = errs[:len(s.commands)], errs[len(s.commands):]
	}
}

// execute stores a batch under the checker's eyes.
func (n *node) execute(commands []ledger.Command) (*ledger.Changes, []error) {
	r := n.region
	before := n.w.check.beforeCommit(r)
	changes, errs, err := n.store.Execute(commands)
	if err != nil {
		n.w.violate("storage", "%s cannot commit: %v", r.name, err)
		return nil, nil
	}
	n.w.check.committed(commit{r, before, commands, errs, changes})
	return changes, errs
}

func commandsOf(batch []*submission) (commands []ledger.Command) {
	for _, s := range batch {
		commands = append(commands, s.commands...)
	}
	return commands
}
