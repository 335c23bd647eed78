package sim

import (
	"errors"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
)

var errNoAnswer = errors.New("the outcome is unknown")

// region is a database, which outlives a crash, and the nodes, which do not.
type region struct {
	ledger.Region
	w     *world
	db    *memstore.DB
	peers []*region

	offset time.Duration // of the region's clock, for the whole schedule
	skew   time.Duration // on top of that, which steps
	spread time.Duration // among its nodes' clocks
	// heardDriver stands for Redis.
	heardDriver map[string]time.Time

	nodes
}

// nodes is what a region keeps in memory.
type nodes struct {
	tasks     []*task
	committer *task
	queue     []*call
	serving   bool
	cleared   int64
	heardPeer map[*region]time.Duration
}

// call is a command that waits for its commit.
type call struct {
	command ledger.Command
	caller  *task
	err     error
}

func newRegion(w *world, name string, number int32) *region {
	r := &region{w: w, db: memstore.NewDB(), heardDriver: map[string]time.Time{}}
	r.offset = pick(w.loop, []time.Duration{0, 0, 3 * second, 200 * second, -200 * second})
	r.Region = ledger.Region{
		Name: name, Number: number, Limits: limits, Random: w.Int64, ClockAhead: r.clockAhead,
		Now: func() time.Time { return r.clock().Add(w.between(-r.spread, r.spread)) },
	}
	return r
}

// clockAhead is what pings measure.
func (r *region) clockAhead(number int32) time.Duration {
	if ahead := r.clock().Sub(r.w.regions[number-1].clock()); ahead.Abs() >= second {
		return ahead
	}
	return 0
}

func (r *region) clock() time.Time      { return r.w.clock().Add(r.offset + r.skew) }
func (r *region) head() ledger.Cursor   { return r.db.Cursors[r.Name] }
func (r *region) owns(city string) bool { return r.db.Tenures[city].Owner == r.Name }
func (r *region) running() bool         { return len(r.tasks) > 0 }

// launch starts a task that dies with the region.
func (r *region) launch(body func(*task)) *task {
	t := r.w.spawn(body)
	r.tasks = append(r.tasks, t)
	return t
}

func (r *region) start() {
	r.w.tell("%s starts", r.Name)
	r.heardPeer = map[*region]time.Duration{}
	r.committer = r.launch(r.commitBatches)
	r.launch(func(t *task) {
		r.applyDeadlines(t) // before any peer can read the log
		r.serving = true
		for _, peer := range r.peers {
			r.heardPeer[peer] = t.now
			r.launch(func(t *task) { r.ping(t, peer) })
			r.launch(func(t *task) { r.follow(t, peer) })
			r.launch(func(t *task) { r.tendSplits(t, peer) })
		}
		r.launch(r.passBarriers)
		r.launch(r.dispatch)
		r.launch(r.reconcile)
		r.launch(r.pay)
		t.notify()
		for {
			t.sleep(t.between(300*ms, 700*ms))
			r.applyDeadlines(t)
		}
	})
}

func (r *region) crash() {
	r.w.tell("%s crashes", r.Name)
	r.w.reached["crash"]++
	if len(r.queue) > 0 && r.w.oneIn(2) {
		r.execute(commandsOf(r.queue)) // it commits, and nobody hears
	}
	for _, t := range r.tasks {
		t.kill()
	}
	r.nodes = nodes{}
}

// commit runs a command in the region's next batch.
func (r *region) commit(t *task, command ledger.Command) error {
	if !r.running() {
		return errNoAnswer
	}
	c := &call{command, t, errNoAnswer}
	if r.queue = append(r.queue, c); len(r.queue) == 1 {
		r.committer.hurry()
	}
	t.sleep(second) // cut short by the commit, unless the region crashes
	return c.err
}

func (r *region) commitBatches(t *task) {
	for {
		if len(r.queue) == 0 {
			t.sleep(forever)
		}
		t.sleep(t.between(ms, pick(t.loop, []time.Duration{5 * ms, 5 * ms, 60 * ms})))
		r.commitQueue()
	}
}

func (r *region) commitQueue() {
	batch, commands := r.queue, commandsOf(r.queue)
	r.queue = nil
	if len(batch) > 1 {
		r.w.reached["batch of several"]++
	}
	// The store runs a batch again if its commit failed, or only seemed to.
	switch r.w.IntN(60) {
	case 0:
		_, _, _ = r.Execute(r.db, commands)
	case 1:
		r.w.reached["batch committed twice"]++
		r.execute(commands)
	}
	for i, err := range r.execute(commands) {
		batch[i].err = err
		batch[i].caller.hurry()
	}
	r.w.notify()
}

// execute commits a batch under the checker's eyes.
func (r *region) execute(commands []ledger.Command) []error {
	before := r.w.check.beforeCommit(r)
	changes, errs, err := r.Execute(r.db, commands)
	if err == nil {
		err = r.db.Store(changes)
	}
	if err != nil {
		r.w.violate("storage", "%s cannot commit: %v", r.Name, err)
		return nil
	}
	r.w.check.committed(commit{r, before, commands, errs, changes})
	return errs
}

func commandsOf(calls []*call) []ledger.Command {
	commands := make([]ledger.Command, len(calls))
	for i, c := range calls {
		commands[i] = c.command
	}
	return commands
}

// find returns the region's bookings that match, whoever owns them.
func (r *region) find(match func(ledger.Entry) bool) (found []*booking.Booking) {
	for _, e := range r.db.Entries {
		if match(e) {
			found = append(found, e.Booking)
		}
	}
	return found
}
