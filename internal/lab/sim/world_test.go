package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/payment"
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

const (
	storms  = 2
	forever = time.Hour
)

// layout gives each region one city.
var layout = sync.OnceValue(func() *topology.Topology {
	var regions, owned strings.Builder
	files := map[string]string{}
	for i, name := range regionNames {
		fmt.Fprintf(&regions, "  - {name: %s, number: %d, grpc: '%[1]s:1', http: 'http://%[1]s:2', peer: '%[1]s:3'}\n", name, i+1)
		fmt.Fprintf(&owned, "  - {id: %s, name: %[1]s, region: %s, boundary: %[1]s}\n", cities[i], name)
		files[cities[i]] = fmt.Sprintf(`{"type": "Polygon", "coordinates": [[[%d,0], [%[1]d.5,0], [%[1]d.5,0.5], [%[1]d,0]]]}`, i)
	}
	files["topology"] = "regions:\n" + regions.String() + "cities:\n" + owned.String()
	t, err := topology.Read("topology", func(path string) ([]byte, error) { return []byte(files[path]), nil })
	if err != nil {
		panic(err)
	}
	return t
})

// world is one schedule: the regions, the network between them and the checker.
type world struct {
	*loop
	regions        []*region
	links          map[route]*link
	check          *checker
	bank           *bank
	stormy         bool // faults strike, and riders and drivers call
	loseInMidFetch bool // the next region to send a page of everything is lost for good
	steady         bool // clocks differ, but none steps

	probeRider string // while a cut-off region is probed

	ordering int  // riders who are booking
	landing  int  // calls to the provider that have yet to land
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
	for i, name := range regionNames {
		w.regions = append(w.regions, newRegion(w, name, int32(i+1)))
	}
	for _, r := range w.regions {
		for _, peer := range w.regions {
			if peer != r {
				r.peers, w.links[route{r, peer}] = append(r.peers, peer), &link{}
			}
		}
		r.startNodes()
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
	if w.run(); w.panicked != "" {
		w.violation = "[panic] " + w.panicked
	}
	return w.outcome
}

// direct alternates storms and heals, and checks after each heal.
func (w *world) direct() {
	w.await(forever, w.atRest)
	w.check.healed()
	for i := range storms {
		w.storm(i == storms-1)
		w.heal()
		w.settle()
	}
	w.closeBooks()
	w.check.healed()
	w.check.paid()
	w.stopped = true
}

func (w *world) settle() {
	if !w.await(60*second, func() bool { return w.repair() && w.restless() == "" }) {
		w.violate("agreement", "the regions did not come to rest: %s", cmp.Or(w.restless(), "a repair keeps failing"))
	}
	w.loseInMidFetch = false
	w.check.healed()
}

func (w *world) named(name string) *region { return w.regions[slices.Index(regionNames, name)] }

// living returns the regions that are not lost.
func (w *world) living() []*region {
	return slices.DeleteFunc(slices.Clone(w.regions), func(r *region) bool { return r.lost })
}

// clock is the true time, which the provider keeps.
func (w *world) clock() time.Time { return dawn.Add(w.now + w.leapt) }

func (w *world) atRest() bool { return w.restless() == "" }

// restless says what is unfinished. At rest all nodes serve and reach each other, every log
// is applied everywhere, every split that can heal has, and nothing awaits a verdict.
func (w *world) restless() string {
	for _, r := range w.living() {
		for _, other := range w.regions {
			// What a lost region sent may arrive for as long as it counts as reachable.
			wrong := func(n *node) bool { return !n.serving || n.loops.Mesh.Peer(other.name).Reachable() == other.lost }
			if other != r && slices.ContainsFunc(r.nodes, wrong) {
				return r.name + " has yet to notice how " + other.name + " is"
			}
		}
		for _, peer := range r.peers {
			for _, author := range regionNames {
				if r.db.Cursors[author] != peer.db.Cursors[author] {
					return r.name + " and " + peer.name + " differ on the log of " + author
				}
			}
		}
		switch {
		case slices.ContainsFunc(r.nodes, func(n *node) bool { return n.orders > 0 }):
			return r.name + " is carrying out an order"
		case slices.ContainsFunc(regionNames, func(from string) bool {
			return !r.db.Fetching[from].IsZero() && !w.named(from).lost || r.db.Fetching[from].After(dawn.Add(-day))
		}):
			return r.name + " has not finished a fetch"
		case len(r.db.Unsettled(r.name)) > 0:
			return r.name + " has bookings to judge"
		case slices.ContainsFunc(r.db.Splits, func(s ledger.Split) bool { return !w.named(s.Former).lost }):
			return r.name + " has an open split"
		case slices.ContainsFunc(r.db.Alarms, func(a ledger.Alarm) bool { return a.Kind != payment.AlarmFailing }):
			return fmt.Sprint(r.name, " has the alarms ", r.db.Alarms)
		}
	}
	return ""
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
