package check

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

func judged(write func(*script)) Result {
	s := newScript().busy()
	write(s)
	return Judge(&s.History)
}

// forked gives one booking two drivers, and a verdict that keeps the first.
func forked(s *script, until float64) {
	s.ride("bom-ann-1", "dev", 8, until)
	s.cab("bom-ann-1", "eli", 9, until)
	s.verdict("FORK", booking("bom-ann-1", history.Assigned, "dev"), booking("bom-ann-1", history.Assigned, "eli"))
}

// twoCabs gives one rider a cab in bom, and another in some city.
func twoCabs(s *script, city string, until float64) {
	s.ride("bom-ann-1", "dev", 8, until)
	s.ride(city+"-ann-2", "eli", 8.2, until)
}

func duringThePartition(c history.Call) bool {
	return c.City == "bom" && at(5) <= c.Start && c.Start <= at(15)
}

func TestEachBrokenPromiseIsCaughtWithItsCalls(t *testing.T) {
	for _, c := range []struct {
		promise, summary string
		write            func(*script)
	}{
		{"P1", "The key 1 of ann gave the bookings bom-ann-1 and bom-ann-9", func(s *script) {
			s.split()
			s.ride("bom-ann-1", "dev", 8, 9)
			s.call(8, history.Book, "bom-ann-1", history.Matching, "").Booking.ID = "bom-ann-9"
			s.ends("bom-ann-9", history.Cancelled, "")
			for _, stored := range s.Stored {
				stored[len(stored)-1].Key = "1"
			}
		}},
		{"P1", "bom-ann-1 exists, although every call of ann with the key 1 was refused", func(s *script) {
			s.failed(8, history.Book, "bom-ann-1", history.Refused, "OWNER_UNREACHABLE")
			s.ends("bom-ann-1", history.Cancelled, "")
		}},

		{"P2", "bom-ann-1 had both dev and eli from 9.01 s to 12.00 s", func(s *script) { s.partition(); forked(s, 12) }},
		{"P2", "Two regions wrote bom-ann-1, although no failover", func(s *script) { s.step(plan.Move, 8, 8.2); forked(s, 12) }},
		{"P2", "bom-ann-1 had both dev and eli from 9.01 s to 20.00 s", func(s *script) { s.split(); forked(s, 20) }},
		{"P2", "bom-ann-1 went to eli, although dev never gave it up", func(s *script) {
			s.cab("bom-ann-1", "dev", 7, 7.5)
			s.ride("bom-ann-1", "eli", 8, 9)
			s.drop(func(c history.Call) bool { return c.Op == history.Book && c.Rider == "ann" })
			s.call(6, history.Book, "bom-ann-1", history.Matching, "")
		}},
		{"P2", "india and europe both still served bom", func(s *script) {
			s.split()
			s.report(7, 30, europe, history.Status{Owners: map[string]string{"bom": europe, "lon": europe}})
		}},

		{"P3", "dev had both bom-ann-1 and bom-bob-1", func(s *script) {
			s.partition()
			s.ride("bom-ann-1", "dev", 8, 10)
			s.ride("bom-bob-1", "dev", 9, 9.5)
		}},
		{"P3", "dev had both bom-ann-1 and bom-cat-1", func(s *script) { // past a shorter ride, and out of order
			s.ride("bom-cat-1", "dev", 12, 13)
			s.ride("bom-dan-1", "dev", 20, 21)
			s.ride("bom-ann-1", "dev", 8, 14)
			s.ride("bom-bob-1", "dev", 9, 10)
		}},
		{"P3", "dev had both bom-ann-1 and lon-bob-1", func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 14)
			s.ride("lon-bob-1", "dev", 9, 14)
		}},

		{"P4", "ann had two cabs, bom-ann-1 and lon-ann-2", func(s *script) { twoCabs(s, "lon", 9) }},
		{"P4", "ann had two cabs, bom-ann-1 and bom-ann-2", func(s *script) { s.partition(); twoCabs(s, "bom", 9) }},
		{"P4", "from 8.31 s to 11.00 s", func(s *script) {
			s.report(8, 11, europe, history.Status{Unjudged: 1, Owners: s.Owners})
			twoCabs(s, "lon", 11)
		}},
		{"P4", "from 8.31 s to 18.00 s", func(s *script) { s.partition(); twoCabs(s, "lon", 18) }},

		{"P5", "bom-ann-1 was charged more than once", func(s *script) {
			s.split()
			s.ride("bom-ann-1", "dev", 8, 9)
			s.intent("bom-ann-1", "automatic", "succeeded")
		}},
		{"P5", "bom-ann-1 has more than one hold", func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 9)
			s.intent("bom-ann-1", "manual", "canceled")
		}},
		{"P5", "bom-ann-1 is CANCELLED, but its hold pi_manual_canceled was left behind", func(s *script) {
			s.call(8, history.Book, "bom-ann-1", history.Matching, "")
			s.ends("bom-ann-1", history.Cancelled, "")
			s.Intents[len(s.Intents)-1].Status = "requires_capture"
		}},
		{"P5", "bom-ann-1 is CANCELLED, but was charged", func(s *script) {
			s.call(8, history.Book, "bom-ann-1", history.Matching, "")
			s.ends("bom-ann-1", history.Cancelled, "")
			s.Intents[len(s.Intents)-1].Received = 100
		}},
		{"P5", "bom-ann-1 was completed and never charged", func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 9)
			s.Intents[len(s.Intents)-1].Received = 0
		}},
		{"P5", "got a driver without a hold", func(s *script) { s.Intents = s.Intents[1:] }},
		{"P5", "for bom-ann-1, which no region has", func(s *script) {
			s.failed(8, history.Book, "bom-ann-1", history.Unknown, "DeadlineExceeded")
			s.intent("bom-ann-1", "manual", "requires_capture")
		}},

		{"P6", "bom-ann-1 was acknowledged, but india does not have it", func(s *script) {
			s.split()
			s.call(8, history.Book, "bom-ann-1", history.Matching, "")
		}},
		{"P6", "but europe has it as CANCELLED", func(s *script) { s.Stored[europe][0].State = history.Cancelled }},
		{"P6", "bom-ann-1 was acknowledged as IN_TRIP with dev, but ended as CANCELLED", func(s *script) {
			s.split()
			s.call(8, history.Book, "bom-ann-1", history.Matching, "")
			s.call(9, history.Start, "bom-ann-1", history.InTrip, "dev")
			s.ends("bom-ann-1", history.Cancelled, "dev")
		}},
		{"P6", "bom-ann-1 was acknowledged as CANCELLED, but ended as COMPLETED", func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 9)
			s.call(10, history.Cancel, "bom-ann-1", history.Cancelled, "")
		}},
		{"P6", "later its owner did not have that", func(s *script) {
			s.partition()
			s.ride("bom-ann-1", "dev", 8, 9)
			s.failed(8.5, history.Get, "bom-ann-1", history.Refused, "BOOKING_NOT_FOUND")
		}},
		{"P6", "bom-ann-1 was acknowledged at revision 2", func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 9)
			s.call(8.5, history.Get, "bom-ann-1", history.Matching, "")
		}},

		{"P6", "at revision 5, as COMPLETED, and later its owner did not have that", func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 9)
			s.call(10, history.Get, "bom-ann-1", history.InTrip, "dev").Booking.Revision = 1000
		}},

		{"P7", "No ride was booked by europe in lon from 5.00 s to 15.00 s", func(s *script) {
			s.step(plan.HangDatabase, 5, 15)
			for i, c := range s.Calls {
				if at(5) <= c.Start && c.Start <= at(15) && c.Op == history.Book {
					s.Calls[i].Outcome, s.Calls[i].Booking = history.Unknown, nil
				}
			}
		}},
		{"P7", "No ride was booked by india in bom from 5.00 s to 15.00 s", func(s *script) {
			s.partition()
			for i, c := range s.Calls {
				if duringThePartition(c) && c.Op == history.Book {
					s.Calls[i].Outcome, s.Calls[i].Booking = history.Unknown, nil
				}
			}
		}},
		{"P7", "No ride got a driver from india in bom from 5.00 s to 15.00 s", func(s *script) {
			s.partition()
			s.drop(func(c history.Call) bool { return duringThePartition(c) && c.Op != history.Book })
			s.call(6, history.Book, "bom-ann-1", history.Matching, "")
			s.call(12, history.Get, "bom-ann-1", history.Matching, "")
			s.ends("bom-ann-1", history.Cancelled, "")
			s.Calls = append(s.Calls, history.Call{Op: history.Heartbeat, City: "bom", Region: india, Start: at(12), End: at(12.1), Outcome: history.OK})
		}},
	} {
		t.Run(c.promise+" "+c.summary, func(t *testing.T) {
			result := judged(c.write)
			assert.Equal(t, Fail, result.Verdict)
			var found []Finding
			for _, p := range result.Promises {
				assert.Equal(t, p.ID == c.promise, p.Verdict == Fail, "%s: %v", p.ID, p.Violations)
				for _, v := range p.Violations {
					if strings.Contains(v.Summary, c.summary) {
						found = append(found, v)
					}
				}
			}
			require.Len(t, found, 1, result.Promises[c.promise[1]-'1'].Violations)
			assert.NotEmpty(t, found[0].Calls)
		})
	}
}

func TestAFindingShowsTheCallsThatProveIt(t *testing.T) {
	var lines []string
	for _, c := range judged(func(s *script) { s.Calls = nil; twoCabs(s, "lon", 9) }).Promises[3].Violations[0].Calls {
		lines = append(lines, c.String())
	}
	assert.Equal(t, []string{
		"#2, 8.10 s to 8.11 s, ann at india: accept 1 → bom-ann-1 is ASSIGNED with dev",
		"#3, 9.00 s to 9.01 s, ann at india: get 1 → bom-ann-1 is ASSIGNED with dev",
		"#6, 8.30 s to 8.31 s, ann at europe: accept 2 → lon-ann-2 is ASSIGNED with eli",
		"#7, 9.00 s to 9.01 s, ann at europe: get 2 → lon-ann-2 is ASSIGNED with eli",
	}, lines)
}

func TestWhatThePromisesAllowPasses(t *testing.T) {
	for _, c := range []struct {
		name      string
		tolerated int
		write     func(*script)
	}{
		{"two drivers until a split heals", 2, func(s *script) { s.split(); forked(s, 16) }},
		{"two cabs in one city until a split heals", 1, func(s *script) { s.split(); twoCabs(s, "bom", 16) }},
		{"a ride that ended before the failover, and stands again at the new owner", 1, func(s *script) {
			s.split()
			s.ride("bom-ann-1", "dev", 4, 5.5)
			s.ride("bom-bob-1", "dev", 6, 6.5)
			s.call(9, history.Get, "bom-ann-1", history.Assigned, "dev").Region = europe
		}},
		{"two cabs in two regions until a partition heals", 1, func(s *script) { s.partition(); twoCabs(s, "lon", 16) }},
		{"two cabs in a partition that nobody planned", 1, func(s *script) {
			s.report(9, 10, india, history.Status{Unreachable: []string{europe}, Owners: s.Owners})
			twoCabs(s, "lon", 11)
		}},
		{"two cabs for a moment after a slow barrier", 1, func(s *script) {
			twoCabs(s, "lon", 9)
			s.failed(7, history.Book, "bom-ann-1", history.Unknown, "DeadlineExceeded")
		}},
		{"a driver in two regions until they talk", 1, func(s *script) {
			s.ride("bom-ann-1", "dev", 8, 14)
			s.ride("lon-bob-1", "dev", 9, 9.5)
		}},
		{"a cancellation behind the cut, overruled after the failover", 2, func(s *script) {
			s.split()
			s.call(5.1, history.Book, "bom-ann-1", history.Matching, "")
			s.call(5.2, history.Cancel, "bom-ann-1", history.Cancelled, "")
			s.cab("bom-ann-1", "dev", 8, 9)
			s.call(9.1, history.Complete, "bom-ann-1", history.Completed, "dev")
			s.ends("bom-ann-1", history.Completed, "dev")
		}},
		{"a booking that the new owner never heard of", 1, func(s *script) {
			s.split()
			s.ride("bom-ann-1", "dev", 5.5, 6)
			s.failed(8, history.Get, "bom-ann-1", history.Refused, "BOOKING_NOT_FOUND")
		}},
		{"an ended ride that stands again under a new owner's higher revision", 1, func(s *script) {
			s.split()
			s.ride("bom-ann-1", "dev", 4, 5.5)
			s.call(9, history.Get, "bom-ann-1", history.Assigned, "dev").Booking.Revision = 1000
			for _, stored := range s.Stored {
				stored[len(stored)-1].Revision = 1003
			}
		}},
		{"a ride that two drivers completed, one after the other", 4, func(s *script) {
			s.split()
			s.cab("bom-ann-1", "eli", 5.5, 6)
			s.call(6.1, history.Complete, "bom-ann-1", history.Completed, "eli")
			s.ride("bom-ann-1", "dev", 8, 9)
			s.verdict("FORK", booking("bom-ann-1", history.Completed, "dev"), booking("bom-ann-1", history.Completed, "eli"))
		}},
		{"two cabs after a slow barrier, shown to drivers without their keys", 1, func(s *script) {
			twoCabs(s, "lon", 9)
			s.failed(7, history.Book, "bom-ann-1", history.Unknown, "DeadlineExceeded")
			for _, c := range where(s.Calls, func(c history.Call) bool { return c.Op == history.Accept }) {
				c.Booking.Key = ""
			}
		}},
		{"a booking that timed out, and committed", 0, func(s *script) {
			s.failed(8, history.Book, "bom-ann-1", history.Unknown, "DeadlineExceeded")
			s.ends("bom-ann-1", history.Cancelled, "")
		}},
		{"a booking that timed out, and did not commit", 0, func(s *script) {
			s.failed(8, history.Book, "lon-bob-1", history.Unknown, "DeadlineExceeded")
		}},
		{"a completion that timed out, and freed rider and driver", 0, func(s *script) {
			s.call(7, history.Book, "bom-ann-1", history.Matching, "")
			s.cab("bom-ann-1", "dev", 7.1, 8)
			s.failed(8.1, history.Complete, "bom-ann-1", history.Unknown, "DeadlineExceeded")
			s.ends("bom-ann-1", history.Completed, "dev")
			s.ride("bom-ann-2", "dev", 9, 10)
		}},
		{"a slow answer that shows a cab which has since ended", 0, func(s *script) {
			s.ride("bom-ann-1", "dev", 7, 8)
			s.ride("bom-ann-2", "dev", 9, 10)
			s.call(7.5, history.Get, "bom-ann-1", history.Assigned, "dev").End = at(9.5)
		}},
		{"a stale copy", 0, func(s *script) {
			s.ride("bom-ann-1", "dev", 7, 8)
			s.ride("bom-ann-2", "dev", 9, 10)
			s.call(9.5, history.Get, "bom-ann-1", history.Assigned, "dev").Stale = true
		}},
		{"a driver who loses a booking by a verdict, and later gets it again", 0, func(s *script) {
			s.split()
			s.call(13, history.Book, "bom-ann-1", history.Matching, "")
			s.cab("bom-ann-1", "dev", 14, 15)
			s.verdict("DRIVER", booking("bom-bob-1", history.Arrived, "dev"), booking("bom-ann-1", history.Assigned, "dev"))
			s.ride("bom-bob-1", "dev", 18, 20)
			s.call(21, history.Accept, "bom-ann-1", history.Assigned, "dev").Booking.Revision = 4
			s.ends("bom-ann-1", history.Completed, "dev")
		}},
		{"a hold that was void, and the one charge after it", 0, func(s *script) {
			s.Intents[0].Status, s.Intents[0].Received = "canceled", 0
			s.intent(s.Intents[0].Metadata.BookingID, "automatic", "succeeded")
		}},
		{"rides paid elsewhere", 0, func(s *script) { s.Cards, s.Intents = false, nil }},
	} {
		t.Run(c.name, func(t *testing.T) {
			result, tolerated := judged(c.write), 0
			for _, p := range result.Promises {
				assert.Empty(t, p.Violations)
				tolerated += len(p.Tolerated)
			}
			assert.Equal(t, Pass, result.Verdict, result.Doubts)
			assert.Equal(t, c.tolerated, tolerated)
		})
	}
}

func TestAnOverruledCancellationIsListedWithItsCharge(t *testing.T) {
	p6 := judged(func(s *script) {
		s.split()
		s.ride("bom-ann-1", "dev", 8, 9)
		s.call(9.2, history.Cancel, "bom-ann-1", history.Cancelled, "")
	}).Promises[5]
	assert.Equal(t, Pass, p6.Verdict)
	require.Len(t, p6.Tolerated, 1)
	assert.Equal(t, "bom-ann-1 was acknowledged as CANCELLED, but ended as COMPLETED with dev and was charged for, while two regions served bom.", p6.Tolerated[0].Summary)
}

func TestAFormerOwnerMustServeOnlyWhileAllItsLinksAreCut(t *testing.T) {
	cuts := func(s *script, toAmerica plan.Action, from, until float64) {
		s.step(plan.Cut, 5, 15)
		s.step(toAmerica, from, until).To = america
	}
	for _, c := range []struct {
		name   string
		want   Verdict
		faults func(*script)
	}{
		{"isolated", Fail, func(s *script) { s.step(plan.Isolate, 5, 15) }},
		{"both links cut", Fail, func(s *script) { cuts(s, plan.Cut, 6, 14) }},
		{"one link cut", Pass, func(s *script) { s.step(plan.Cut, 5, 15) }},
		{"the other link slow", Pass, func(s *script) { cuts(s, plan.Delay, 5, 15) }},
		{"the other link cut one way", Pass, func(s *script) { cuts(s, plan.CutOneWay, 5, 15) }},
		{"the other link cut too late", Pass, func(s *script) { cuts(s, plan.Cut, 8, 15) }},
		{"the other link soon back", Pass, func(s *script) { cuts(s, plan.Cut, 5, 8) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			p7 := judged(func(s *script) {
				s.join(america)
				c.faults(s)
				s.step(plan.Failover, 7, 7.1)
				for i, call := range s.Calls {
					if duringThePartition(call) && call.Start > at(7) && call.Region == india {
						s.Calls[i].Outcome, s.Calls[i].Reason, s.Calls[i].Booking = history.Refused, "OWNER_UNREACHABLE", nil
					}
				}
			}).Promises[6]
			assert.Equal(t, c.want, p7.Verdict, p7.Violations)
		})
	}
}

func TestARideLeftOpenIsNoPass(t *testing.T) {
	for cards, p5 := range map[bool]Verdict{true: Inconclusive, false: Unchecked} {
		result := judged(func(s *script) {
			s.call(29, history.Book, "bom-ann-1", history.Matching, "")
			s.ends("bom-ann-1", history.Matching, "")
			s.Cards, s.Intents[len(s.Intents)-1].Status = cards, "requires_capture"
		})
		assert.Equal(t, Inconclusive, result.Verdict)
		assert.Equal(t, p5, result.Promises[4].Verdict)
		assert.Equal(t, []string{"1 of the rides never ended, such as bom-ann-1, which is MATCHING"}, result.Doubts)
	}
}

func TestADrillThatProvesTooLittleIsInconclusive(t *testing.T) {
	for doubt, write := range map[string]func(*script){
		"the isolate at 5.00 s did not take hold": func(s *script) { s.step(plan.Isolate, 5, 15).TookHold = false },
		"1 of the 1 steps did not run":            func(s *script) { s.Plan.Timeline = []plan.Step{{}} },
		"too thin around the move at 29.90 s":     func(s *script) { s.step(plan.Move, 29.9, 29.9); s.Samples[59].At = at(30) },
		"too thin to show a ride booked and dispatched by india in bom": func(s *script) {
			s.partition()
			s.drop(func(c history.Call) bool { return duringThePartition(c) && c.Op == history.Accept })
		},
		"too thin to show a ride booked and dispatched by europe in bom": func(s *script) {
			s.split()
			s.drop(func(c history.Call) bool {
				return duringThePartition(c) && c.Op == history.Accept && c.Region == europe
			})
		},
		"P1 had no keys": func(s *script) { s.Calls, s.Stored, s.Intents = nil, nil, nil },
		"expected completed rides: at least 59, and": func(s *script) { s.Plan.Expect.MinRides = 59 },
		"expected conflicts: at least 1, and got 0":  func(s *script) { s.Plan.Expect.MinConflicts = 1 },
		"stopped early": func(s *script) { s.Problems = []string{"stopped early"} },
	} {
		result := judged(write)
		assert.Equal(t, Inconclusive, result.Verdict, doubt)
		assert.Contains(t, strings.Join(result.Doubts, "\n"), doubt)
	}
}

func TestAMissedExpectationFailsTheDrill(t *testing.T) {
	behind := func(s *script, until float64) {
		s.partition()
		s.report(15, until, europe, history.Status{Lag: 3 * time.Second, Owners: s.Owners})
	}
	for missed, write := range map[Expectation]func(*script){
		{"time to heal: at most 5s", "6.5 s", Fail}:                                 func(s *script) { behind(s, 21) },
		{"time to heal: at most 5s", "never: europe is 3.00 s behind a peer", Fail}: func(s *script) { behind(s, 30) },
		{"time to heal: at most 5s", "never: 2 bookings await the reconciler", Fail}: func(s *script) {
			s.partition()
			s.report(15, 30, europe, history.Status{Unjudged: 2, Owners: s.Owners})
		},
		{"conflicts: at most 0", "1", Fail}: func(s *script) { s.Plan.Expect.MaxConflicts = new(0); s.split(); forked(s, 12) },
		{"success at the owner: at least 99%", "96.7%", Fail}: func(s *script) {
			s.Plan.Expect.OwnerSuccess = 0.99
			s.failed(8, history.Book, "bom-ann-1", history.Refused, "OVERLOADED")
		},
	} {
		result := judged(write)
		assert.Equal(t, Fail, result.Verdict)
		assert.Contains(t, result.Expectations, missed)
	}
}
