package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// Few of everything, so that collisions are common.
var (
	regionNames = []string{"east", "west", "north"}
	cities      = []string{"ayr", "bath", "cork"}
	riders      = []string{"r1", "r2", "r3"}
	drivers     = []string{"d1", "d2", "d3"}
)

// limits are short enough for every deadline to fall within a schedule.
var limits = booking.Limits{Offer: 2 * second, Matching: 8 * second, PickupSilence: 5 * second, TripSilence: 7 * second}

var dawn = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

const storms = 2

// world is one schedule: the regions, the network between them and the checker.
type world struct {
	*loop
	regions []*region
	links   map[route]*link
	check   *checker
	bank    *bank
	stormy  bool // faults strike, and riders and drivers call
	steady  bool // clocks differ, but none steps

	ordering int  // riders who are booking
	paying   int  // payment steps under way, and calls that have yet to land
	leaping  bool // no new step is taken
	leapt    time.Duration
	outcome
}

// outcome is what a schedule leaves behind.
type outcome struct {
	violation string
	reached   map[string]int   // how often each situation of interest arose
	story     *strings.Builder // nil unless it is wanted
}

// play runs the schedule of a seed.
func play(seed uint64, story *strings.Builder) outcome {
	w := &world{
		loop:    &loop{Rand: rand.New(rand.NewPCG(seed, 0))},
		links:   map[route]*link{},
		outcome: outcome{reached: map[string]int{}, story: story},
	}
	w.check = newChecker(w)
	w.bank = &bank{world: w, keys: map[string]usedKey{}, jammed: map[string]bool{}}
	w.steady = w.oneIn(2)
	var first []ledger.Tenure
	for i, name := range regionNames {
		r := newRegion(w, name, int32(i+1))
		w.regions = append(w.regions, r)
		first = append(first, ledger.Tenure{City: cities[i], Epoch: booking.Epoch(0).Next(r.Number), Owner: name})
	}
	for _, r := range w.regions {
		for _, peer := range w.regions {
			if peer != r {
				r.peers, w.links[route{r, peer}] = append(r.peers, peer), &link{}
			}
		}
		r.execute([]ledger.Command{&ledger.Found{Tenures: first}})
		r.start()
	}
	for _, name := range riders {
		rider := &rider{world: w, name: name}
		w.spawn(rider.useDevice)
		w.spawn(rider.useDevice)
	}
	for _, name := range drivers {
		w.spawn((&driver{w, name}).work)
	}
	w.spawn(w.direct)
	w.run()
	return w.outcome
}

// direct alternates storms and heals, and checks after each heal.
func (w *world) direct(t *task) {
	for range storms {
		w.storm(t)
		w.heal()
		if !t.await(30*second, w.atRest) {
			w.violate("agreement", "the regions did not come to rest")
		}
		w.check.healed()
	}
	w.closeBooks(t)
	w.check.healed()
	w.check.paid()
	w.stopped = true
}

// clock is the true time, which the provider keeps.
func (w *world) clock() time.Time { return dawn.Add(w.now + w.leapt) }

// atRest reports whether every log is applied everywhere, every split has healed and nothing
// awaits a verdict.
func (w *world) atRest() bool {
	for _, r := range w.regions {
		for _, peer := range r.peers {
			if !r.serving || r.db.Cursors[peer.Name] != peer.head() {
				return false
			}
		}
		if len(r.db.Unsettled(r.Name))+len(r.db.Splits) > 0 {
			return false
		}
	}
	return true
}

// ownerOf returns the owner of a city as some region knows it.
func (w *world) ownerOf(city string, knownTo *region) *region {
	return w.regions[knownTo.db.Tenures[city].Epoch.RegionNumber()-1]
}

func (w *world) tell(format string, args ...any) {
	if w.story != nil && !w.stopped {
		fmt.Fprintf(w.story, "%7.3f  %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

// violate ends the schedule with a broken promise.
func (w *world) violate(promise, format string, args ...any) {
	if !w.stopped {
		w.violation = "[" + promise + "] " + fmt.Sprintf(format, args...)
		w.tell("VIOLATION %s", w.violation)
		w.stopped = true
	}
}

// version prints a booking in a story.
type version struct{ *booking.Booking }

func (v version) String() string {
	text := fmt.Sprintf("%s/%s/%s %s", v.ID.City, v.Rider(), v.Request.GetIdempotencyKey(), booking.StateName(v.State))
	if v.State == booking.Cancelled {
		text += " " + booking.ReasonName(v.Cancellation.Reason)
	}
	if driver := v.Engaged(); driver != "" {
		text += " with " + driver
	}
	if v.Payment != nil {
		text += ", " + cmp.Or(v.Request.GetCard().GetPaymentMethod(), "no") + " card " + strings.TrimPrefix(v.Payment.GetState().String(), "PAYMENT_STATE_")
	}
	return fmt.Sprint(text, " ", v.Vector)
}
