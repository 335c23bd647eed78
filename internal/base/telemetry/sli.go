package telemetry

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// The values of the label role: what this region is to a call's city.
const (
	Owner     = "owner"
	Secondary = "secondary"
	NoCity    = "none"
)

// Failures are the outcomes of a BookRide that are onecab's fault, not the request's. A
// caller's own timeout often arrives as a cancellation, so that is one of them.
var Failures = []string{"owner_unreachable", "outcome_unknown", "overloaded", "unavailable", "deadline_exceeded", "canceled"}

// rejects are those of them that say that the owner was out of reach.
var rejects = Failures[:2]

const (
	slotLength  = 10 * time.Second
	recentSlots = 30 // five minutes
)

// tally counts what the service level indicators are made of.
type tally struct {
	ownerCalls, ownerFailures, secondaryCalls, secondaryRejects float64
	matches, matchSeconds                                       float64
}

func (t *tally) add(other tally) {
	t.ownerCalls += other.ownerCalls
	t.ownerFailures += other.ownerFailures
	t.secondaryCalls += other.secondaryCalls
	t.secondaryRejects += other.secondaryRejects
	t.matches += other.matches
	t.matchSeconds += other.matchSeconds
}

// indicators lets onecab status show rates with no Prometheus to work them out.
type indicators struct {
	mu     sync.Mutex
	byCity map[string]*tally
	recent [recentSlots]struct {
		slot int64
		tally
	}
}

func slotOf(t time.Time) int64 { return t.UnixNano() / int64(slotLength) }

func (in *indicators) note(city string, t tally, now time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.byCity[city] == nil {
		in.byCity[city] = &tally{}
	}
	in.byCity[city].add(t)
	slot := slotOf(now)
	current := &in.recent[slot%recentSlots]
	if current.slot != slot {
		current.slot, current.tally = slot, tally{}
	}
	current.add(t)
}

// series is one combination of BookRide's labels. Building it costs more than
// counting does, so it is built once.
type series struct {
	labels []metric.AddOption
	tally
}

// Booked counts a BookRide call.
func (m *Metrics) Booked(ctx context.Context, city, role, outcome string) {
	key := [3]string{city, role, outcome}
	cached, _ := m.bookSeries.Load(key)
	s, ok := cached.(*series)
	if !ok {
		s = newSeries(city, role, outcome)
		m.bookSeries.Store(key, s)
	}
	m.books.Add(ctx, 1, s.labels...)
	if role != NoCity {
		m.indicators.note(city, s.tally, time.Now())
	}
}

func newSeries(city, role, outcome string) *series {
	s := &series{labels: []metric.AddOption{metric.WithAttributes(
		attribute.String("city", city), attribute.String("role", role), attribute.String("outcome", outcome))}}
	if role == Owner {
		s.ownerCalls, s.ownerFailures = 1, Bool(slices.Contains(Failures, outcome))
	} else {
		s.secondaryCalls, s.secondaryRejects = 1, Bool(slices.Contains(rejects, outcome))
	}
	return s
}

// Bool returns 1 or 0.
func Bool(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// Matched notes how long a booking waited for its first driver.
func (m *Metrics) Matched(ctx context.Context, city string, waited time.Duration) {
	m.matchSeconds.Record(ctx, waited.Seconds(), metric.WithAttributes(attribute.String("city", city)))
	m.indicators.note(city, tally{matches: 1, matchSeconds: waited.Seconds()}, time.Now())
}

// Describe puts the node's indicators in a status.
func (m *Metrics) Describe(status *onecabv1.GetStatusResponse, now time.Time) {
	in := &m.indicators
	in.mu.Lock()
	defer in.mu.Unlock()
	for city, t := range in.byCity {
		status.BookCalls = append(status.BookCalls, &onecabv1.BookCalls{
			CityId: city, OwnerCalls: t.ownerCalls, OwnerFailures: t.ownerFailures, SecondaryCalls: t.secondaryCalls, SecondaryRejects: t.secondaryRejects,
		})
	}
	slices.SortFunc(status.BookCalls, func(a, b *onecabv1.BookCalls) int { return strings.Compare(a.GetCityId(), b.GetCityId()) })
	var sum tally
	for _, r := range in.recent {
		if r.slot > slotOf(now)-recentSlots {
			sum.add(r.tally)
		}
	}
	status.OwnerSuccessRate = ratio(sum.ownerCalls-sum.ownerFailures, sum.ownerCalls)
	status.SecondaryRejectRate = ratio(sum.secondaryRejects, sum.secondaryCalls)
	status.MatchSeconds = ratio(sum.matchSeconds, sum.matches)
}

func ratio(part, whole float64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(part / whole)
}
