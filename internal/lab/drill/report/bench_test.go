package report

import (
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

// BenchmarkReport judges and reports a drill of the usual length, and longer ones.
// The same people ride throughout, which is the worst case for comparing their rides.
func BenchmarkReport(b *testing.B) {
	for _, scale := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(scale, "x"), func(b *testing.B) {
			h := passing(time.Duration(scale) * 17 * time.Second)
			b.ReportAllocs()
			for b.Loop() {
				r := New(h)
				require.True(b, r.Passed, r.Doubts)
				require.NoError(b, r.HTML(io.Discard))
				require.NoError(b, json.NewEncoder(io.Discard).Encode(r))
			}
			b.ReportMetric(float64(len(h.Calls)), "calls")
		})
	}
}

// passing is a drill in which each of four riders in three cities takes a ride a
// second. Some booking always awaits a verdict, until an isolation near the end.
func passing(length time.Duration) *history.History {
	isolate := plan.Step{At: length - 12*time.Second, Do: plan.Isolate, Region: "india", For: 7 * time.Second}
	h := &history.History{
		Regions: []string{"america", "europe", "india"}, Owners: map[string]string{"nyc": "america", "lon": "europe", "bom": "india"},
		Plan:    plan.Plan{City: "bom", Timeline: []plan.Step{isolate}, Expect: plan.Expect{HealWithin: time.Second}},
		Events:  []history.Event{{Step: isolate, Start: isolate.At, End: isolate.At + isolate.For, TookHold: true}},
		Stopped: length, Cards: true, Stored: map[string][]history.Booking{},
	}
	for at := time.Duration(0); at < length; at += 250 * time.Millisecond {
		status := history.Status{Owners: h.Owners}
		if at < isolate.At {
			status.Unjudged = 1
		}
		h.Samples = append(h.Samples, history.Sample{At: at, Regions: map[string]history.Status{"america": status, "europe": status, "india": status}})
	}
	for at := time.Duration(0); at < length; at += time.Second {
		for _, city := range []string{"bom", "lon", "nyc"} {
			var b history.Booking
			for n := range 4 {
				b = history.Booking{City: city, Rider: fmt.Sprint(city, "-rider-", n), Key: at.String(), Driver: fmt.Sprint(city, "-driver-", n)}
				b = addRide(h, at, b)
			}
			if city == h.Plan.City {
				h.Conflicts = append(h.Conflicts, history.Conflict{At: at, Rule: "DRIVER", Region: "india", Winner: b, Loser: b})
			}
		}
	}
	return h
}

// addRide records a ride from its booking to its charge, and returns how it ended.
func addRide(h *history.History, at time.Duration, b history.Booking) history.Booking {
	b.ID = fmt.Sprintf("%s-%08d", b.City, len(h.Intents))
	for _, step := range []struct {
		op    history.Op
		state history.State
	}{
		{history.Book, history.Matching},
		{history.Accept, history.Assigned},
		{history.Arrive, history.Arrived},
		{history.Start, history.InTrip},
		{history.Complete, history.Completed},
	} {
		b.State, b.Revision = step.state, b.Revision+1
		for _, op := range []history.Op{step.op, history.Get, history.Heartbeat} {
			h.Calls = append(h.Calls, history.Call{
				N: len(h.Calls) + 1, Op: op, Region: h.Owners[b.City], Start: at, End: at + 10*time.Millisecond,
				City: b.City, Rider: b.Rider, Key: b.Key, Outcome: history.OK, Booking: new(b),
			})
			at += 50 * time.Millisecond
		}
	}
	for _, region := range h.Regions {
		h.Stored[region] = append(h.Stored[region], b)
	}
	charge := history.Intent{CaptureMethod: "manual", Status: "succeeded", Received: 100}
	charge.Metadata.BookingID = b.ID
	h.Intents = append(h.Intents, charge)
	return b
}
