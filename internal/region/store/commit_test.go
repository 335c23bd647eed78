package store

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

// twoNodes returns two nodes of a region, of which the first has read the tenures.
func twoNodes(t *testing.T) (first, second *Store) {
	t.Helper()
	url := testdb.Postgres(t)
	first, second = node(t, url), node(t, url)
	do(t, first, addCities)
	do(t, first, book("ayr", "ann", "1"))
	return first, second
}

func TestTheFenceSeesATenureWhoeverStoredIt(t *testing.T) {
	for name, loseAyr := range map[string]func(*testing.T, *Store){
		"another node": func(t *testing.T, other *Store) { do(t, other, ayrLost) },
		"a node of 0da7907, which knows of no version": func(t *testing.T, other *Store) {
			exec(t, other, `INSERT INTO tenures VALUES ('ayr', 202, 'west', '', now()) ON CONFLICT (city) DO UPDATE SET (epoch, owner) = (202, 'west')`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, other := twoNodes(t)
			loseAyr(t, other)
			errs := try(t, s, book("ayr", "bob", "1"), book("bath", "cy", "1"))
			require.ErrorContains(t, errs[0], "west owns ayr")
			require.NoError(t, errs[1])
		})
	}
}

func TestTheFenceSeesATenureThatWasStoredWhileItWaited(t *testing.T) {
	s, other := twoNodes(t)
	conn, err := other.writes.Acquire(t.Context())
	require.NoError(t, err)
	defer conn.Release()
	holder := transaction{t.Context(), conn, &ownership{}}
	changes, _, err := east().Execute(holder, []ledger.Command{ayrLost})
	require.NoError(t, err)

	booked := make(chan error)
	go func() { booked <- try(t, s, book("ayr", "bob", "1"))[0] }()
	require.Eventually(t, func() (waits bool) {
		const sql = `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
		return other.reads.QueryRow(t.Context(), sql).Scan(&waits) == nil && waits
	}, time.Minute, time.Millisecond)
	require.NoError(t, holder.commit("east", changes))
	require.ErrorContains(t, <-booked, "west owns ayr")
}

func TestNodesThatTakeTurnsDoNotReadTheTenuresAgain(t *testing.T) {
	s, other := twoNodes(t)
	do(t, other, book("ayr", "bob", "1"))
	exec(t, s, `ALTER TABLE tenures RENAME TO out_of_reach`)
	do(t, s, book("ayr", "cy", "1"))
	do(t, other, book("ayr", "di", "1"))
}

func TestAFailedCommitLeavesTheNodesTenuresAlone(t *testing.T) {
	s, _ := twoNodes(t)
	exec(t, s, `ALTER TABLE tenures ADD CHECK (owner = 'east')`)
	errs := try(t, s, ayrLost, book("ayr", "bob", "1"))
	require.ErrorIs(t, errs[0], ledger.ErrBadData)
	require.NoError(t, errs[1])
}

func TestASplitCanBeginAndHealInOneBatch(t *testing.T) {
	s, other := twoNodes(t)
	taken := []ledger.Tenure{{City: "cork", Epoch: 203, Owner: "north", TakenFrom: "west"}, {City: "deal", Epoch: 203, Owner: "north", TakenFrom: "west"}}
	open := func() []ledger.Split {
		state, err := s.Logs.State(t.Context())
		require.NoError(t, err)
		return state.Splits
	}
	do(t, other, &ledger.LearnTenures{Tenures: taken}, &ledger.AdoptCursors{From: "west", Tenures: taken[:1]})
	require.Len(t, open(), 1)
	do(t, s, &ledger.AdoptCursors{From: "west", Tenures: taken[1:]})
	require.Empty(t, open())
}

// A node of 0da7907 takes an unchanged stamp to mean that no other node has written.
func TestEveryWriteChangesTheStamp(t *testing.T) {
	s, _ := twoNodes(t)
	seen := map[int64]bool{}
	for _, c := range []ledger.Command{
		book("ayr", "bob", "1"), &ledger.Expire{ID: book("ayr", "bob", "1").Order.ID}, &ledger.FreezeCity{City: "bath"},
		&ledger.ApplyPage{From: "west"}, &ledger.AdoptCursors{From: "west", Cursors: ledger.Cursors{"west": {Position: 1}}, Partial: true}, ayrLost,
	} {
		do(t, s, c)
		var stamp int64
		require.NoError(t, s.reads.QueryRow(t.Context(), `SELECT stamp FROM cursors WHERE own`).Scan(&stamp))
		require.False(t, seen[stamp], "%T", c)
		seen[stamp] = true
	}
}

func TestNodesThatTakeTurnsActAsOneLedger(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "8"))
	url := testdb.Postgres(t)
	nodes, model := []*Store{node(t, url), node(t, url)}, memstore.NewDB()
	commit := func(rt require.TestingT, s *Store, commands func() []ledger.Command) {
		changes, want, err := east().Execute(model, commands())
		require.NoError(rt, err)
		require.NoError(rt, model.Store(changes))
		require.Equal(rt, fmt.Sprint(want), fmt.Sprint(try(t, s, commands()...)))
	}
	commit(t, nodes[0], func() []ledger.Command { return []ledger.Command{addCities} })

	var story int
	rapid.Check(t, func(rt *rapid.T) {
		story++
		var ids []booking.ID
		for range 4 {
			s := rapid.SampledFrom(nodes).Draw(rt, "node")
			for range rapid.IntRange(1, 12).Draw(rt, "turn") {
				var makers []func() ledger.Command
				for range rapid.IntRange(1, 2).Draw(rt, "batch") {
					makers = append(makers, drawCommand(rt, story, model, &ids))
				}
				commands := func() (made []ledger.Command) {
					for _, maker := range makers {
						made = append(made, maker())
					}
					return made
				}
				commit(rt, s, commands)
			}
		}
	})

	summarize := func(entries []ledger.Entry) (rides []string) {
		for _, e := range entries {
			rides = append(rides, fmt.Sprint(e.Booking.ID, e.Booking.State, e.Booking.Engaged(), e.Booking.Revision(), e.Position))
		}
		return rides
	}
	stored, err := nodes[0].Bookings.List(t.Context(), Filter{}, len(model.Entries)+1)
	require.NoError(t, err)
	require.ElementsMatch(t, summarize(model.Entries), summarize(stored))
}

// drawCommand returns a maker, since each run of a command needs its own.
func drawCommand(t *rapid.T, story int, model *memstore.DB, ids *[]booking.ID) func() ledger.Command {
	name := func(kind string, among int) string {
		return fmt.Sprint(kind, story, "-", rapid.IntRange(1, among).Draw(t, kind))
	}
	kind := rapid.SampledFrom([]string{"book", "book", "book", "offer", "accept", "cancel"}).Draw(t, "kind")
	if kind == "book" || len(*ids) == 0 {
		city, rider, key := rapid.SampledFrom(cities).Draw(t, "city"), name("rider", 100), name("key", 2)
		*ids = append(*ids, book(city, rider, key).Order.ID)
		return func() ledger.Command { return book(city, rider, key) }
	}
	id, driver := rapid.SampledFrom(*ids).Draw(t, "booking"), name("driver", 3)
	if b := model.Entry(id).Booking; kind == "accept" && b != nil {
		offer, _ := b.StandingOffer()
		return func() ledger.Command { return &ledger.Accept{ID: id, Driver: offer.Driver, OfferID: offer.OfferID} }
	}
	if kind == "cancel" {
		return func() ledger.Command { return &ledger.ChangeBooking{ID: id, Step: callOff} }
	}
	return func() ledger.Command { return &ledger.Offer{ID: id, Driver: driver, Cleared: 1 << 62} }
}

func TestAFetchThatEndedOnAnotherNodeHoldsNothingBack(t *testing.T) {
	fetcher, other := twoNodes(t)
	do(t, fetcher, &ledger.ApplyPage{From: "west"})
	require.ErrorIs(t, try(t, fetcher, &ledger.Judge{})[0], ledger.ErrMidReplay)
	do(t, other, &ledger.AdoptCursors{From: "west"})
	do(t, fetcher, &ledger.Judge{})
}
