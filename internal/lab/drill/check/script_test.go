package check

import (
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

const (
	india, europe, america = "india", "europe", "america"
	latency                = 0.01
)

func at(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// script writes a history of 30 s by hand. A booking's ID is its city, its rider
// and a number, as in bom-ann-1, and calls go to the city's first owner.
type script struct{ history.History }

func newScript() *script {
	s := &script{history.History{
		Plan:    plan.Plan{City: "bom", Expect: plan.Expect{MinRides: 1, HealWithin: 5 * time.Second}},
		Regions: []string{india, europe}, Owners: map[string]string{"bom": india, "lon": europe},
		Stopped: at(30), Cards: true, Stored: map[string][]history.Booking{},
	}}
	for t := 0.0; t < 30; t += 0.5 {
		s.Samples = append(s.Samples, history.Sample{At: at(t), Regions: map[string]history.Status{india: {Owners: s.Owners}, europe: {Owners: s.Owners}}})
	}
	return s
}

// busy adds a ride a second in each city, booked through both regions in turn.
func (s *script) busy() *script {
	for n := range 29 {
		for _, city := range []string{"bom", "lon"} {
			name, first := city+string(rune('A'+n)), len(s.Calls)
			s.ride(city+"-"+name+"-1", "driver"+name, float64(n), float64(n)+0.5)
			for i := first; i < len(s.Calls); i++ {
				s.Calls[i].Region = s.Regions[n%2]
			}
		}
	}
	return s
}

func booking(id string, state history.State, driver string) history.Booking {
	parts := strings.Split(id, "-")
	order := []history.State{history.Matching, history.Assigned, history.Arrived, history.InTrip, history.Completed, history.Cancelled}
	return history.Booking{ID: id, City: parts[0], Rider: parts[1], Key: parts[2], State: state, Driver: driver, Revision: int32(slices.Index(order, state) + 1)}
}

// call adds a call that was shown a booking. The result is valid until the next one.
func (s *script) call(t float64, op history.Op, id string, state history.State, driver string) *history.Call {
	b := booking(id, state, driver)
	s.Calls = append(s.Calls, history.Call{
		N: len(s.Calls) + 1, Op: op, Region: s.Owners[b.City], Start: at(t), End: at(t + latency),
		City: b.City, Rider: b.Rider, Key: b.Key, BookingID: id, Outcome: history.OK, Booking: &b,
	})
	return &s.Calls[len(s.Calls)-1]
}

func (s *script) failed(t float64, op history.Op, id string, outcome history.Outcome, reason string) {
	c := s.call(t, op, id, history.Matching, "")
	c.Outcome, c.Reason, c.Booking = outcome, reason, nil
}

// ride is booked just before from, has its cab until until, and is paid for.
func (s *script) ride(id, driver string, from, until float64) {
	s.call(from, history.Book, id, history.Matching, "")
	s.cab(id, driver, from+0.1, until)
	s.call(until+0.1, history.Complete, id, history.Completed, driver)
	s.ends(id, history.Completed, driver)
}

func (s *script) cab(id, driver string, from, until float64) {
	s.call(from, history.Accept, id, history.Assigned, driver)
	s.call(until, history.Get, id, history.Assigned, driver)
}

// ends stores a booking in both regions, and settles its hold.
func (s *script) ends(id string, state history.State, driver string) {
	for _, region := range s.Regions {
		s.Stored[region] = append(s.Stored[region], booking(id, state, driver))
	}
	if state == history.Completed {
		s.intent(id, "manual", "succeeded")
	} else {
		s.intent(id, "manual", "canceled")
	}
}

func (s *script) intent(id, method, status string) {
	i := history.Intent{ID: "pi_" + method + "_" + status, CaptureMethod: method, Status: status}
	if i.Metadata.BookingID = id; status == "succeeded" {
		i.Received = 100
	}
	s.Intents = append(s.Intents, i)
}

// step adds a step that acts on India, or goes from there to Europe.
func (s *script) step(do plan.Action, from, until float64) *history.Event {
	step := plan.Step{Do: do, Region: india, From: india, To: europe}
	s.Plan.Timeline = append(s.Plan.Timeline, step)
	s.Events = append(s.Events, history.Event{Step: step, Former: india, Start: at(from), End: at(until), TookHold: true})
	return &s.Events[len(s.Events)-1]
}

func (s *script) report(from, until float64, region string, status history.Status) {
	for _, sample := range s.Samples {
		if at(from) <= sample.At && sample.At <= at(until) {
			sample.Regions[region] = status
		}
	}
}

// join adds a third region, with what has been stored so far.
func (s *script) join(region string) {
	s.Regions, s.Stored[region] = append(s.Regions, region), slices.Clone(s.Stored[india])
	s.report(0, 30, region, history.Status{Owners: s.Owners})
}

// partition cuts the regions apart from 5 s to 15 s.
func (s *script) partition() {
	s.step(plan.Isolate, 5, 15)
	s.report(7, 15, india, history.Status{Unreachable: []string{europe}, Owners: s.Owners})
}

// split is a partition in which Europe takes bom at 7 s.
func (s *script) split() {
	s.partition()
	s.step(plan.Failover, 7, 7.1)
}

func (s *script) verdict(rule string, winner, loser history.Booking) {
	s.Conflicts = append(s.Conflicts, history.Conflict{Rule: rule, Winner: winner, Loser: loser})
}

func (s *script) drop(unwanted func(history.Call) bool) {
	s.Calls = slices.DeleteFunc(s.Calls, unwanted)
}
