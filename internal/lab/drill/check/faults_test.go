package check

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

// hang makes India's database hang from 5 s to 15 s, and fail three calls. India
// counts some of those, and has its alarm up for a period.
func hang(s *script, counted int, alarmFrom, alarmUntil float64) {
	s.Plan.Expect.OthersSuccess, s.Plan.Expect.MaxOverstated, s.Plan.Expect.MaxSpoiledRides = 0.99, new(0.0), new(0)
	s.step(plan.HangDatabase, 5, 15).Step = plan.Step{Do: plan.HangDatabase, Region: india, Alarm: "CANNOT_COMMIT"}
	for n := range 3 {
		s.failed(6+float64(n), history.Book, "bom-zed-1", history.Unknown, "DeadlineExceeded")
	}
	s.report(alarmFrom, alarmUntil, india, history.Status{Owners: s.Owners, Alarms: []string{"CANNOT_COMMIT"}})
	last := s.Samples[len(s.Samples)-1].Regions
	status := last[india]
	status.OwnerCalls, status.OwnerFailures = 32, counted
	last[india] = status
}

func cancelled(s *script, reason string) {
	hang(s, 3, 7, 16)
	s.call(4, history.Book, "bom-ann-1", history.Matching, "")
	s.ends("bom-ann-1", history.Cancelled, "")
	for _, stored := range s.Stored {
		stored[len(stored)-1].Reason = reason
	}
}

func TestADatabaseFaultIsJudgedByItsAlarmItsIndicatorAndItsHarm(t *testing.T) {
	for _, c := range []struct {
		name, missed string
		write        func(*script)
	}{
		{"all as it should be", "", func(s *script) { hang(s, 3, 7, 16) }},
		{"no alarm", "never raised", func(s *script) { hang(s, 3, -1, -1) }},
		{"an alarm too late", "never raised", func(s *script) { hang(s, 3, 16, 17) }},
		{"an alarm in another region", "never raised", func(s *script) {
			hang(s, 3, -1, -1)
			s.report(7, 16, europe, history.Status{Owners: s.Owners, Alarms: []string{"CANNOT_COMMIT"}})
		}},
		{"an alarm that stays", "raised after 2.00 s, and never cleared", func(s *script) { hang(s, 3, 7, 30) }},
		{"an alarm that comes back", "raised after 2.00 s, gone 10.50 s after the end", func(s *script) {
			hang(s, 3, 7, 16)
			s.report(24, 25, india, history.Status{Owners: s.Owners, Alarms: []string{"CANNOT_COMMIT"}})
		}},
		{"a failure counted as a success", "93.8% against 90.6%", func(s *script) { hang(s, 2, 7, 16) }},
		{"another region fails", "85.7%", func(s *script) {
			hang(s, 3, 7, 16)
			s.failed(8, history.Book, "lon-bob-1", history.Unknown, "UNAVAILABLE")
			s.report(29.5, 30, europe, history.Status{Owners: s.Owners, OwnerCalls: 30, OwnerFailures: 1})
		}},
		{"a waiting ride is cancelled", "1; bom-ann-1 was cancelled as NO_DRIVER", func(s *script) { cancelled(s, "NO_DRIVER") }},
		{"its rider asked, and got no answer", "", func(s *script) {
			cancelled(s, "RIDER")
			s.failed(8, history.Cancel, "bom-ann-1", history.Unknown, "DeadlineExceeded")
		}},
		{"a ride loses its driver", "1; bom-ann-1 lost dev", func(s *script) {
			cancelled(s, "RIDER")
			s.cab("bom-ann-1", "dev", 4.5, 5)
			s.call(8, history.Get, "bom-ann-1", history.Matching, "").Booking.Revision = 3
			s.call(9, history.Cancel, "bom-ann-1", history.Cancelled, "")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := judged(c.write)
			var missed []string
			for _, e := range result.Expectations {
				if e.Verdict != Pass {
					missed = append(missed, e.Got)
				}
			}
			assert.Equal(t, c.missed, strings.Join(missed, "\n"))
			assert.Equal(t, map[bool]Verdict{true: Pass, false: Fail}[c.missed == ""], result.Verdict, result.Doubts)
		})
	}
}
