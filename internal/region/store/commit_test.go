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

// guessing returns two nodes of a region, of which the first is about to guess.
func guessing(t *testing.T) (guesser, other *Store) {
	t.Helper()
	url := testdb.Postgres(t)
	guesser, other = node(t, url), node(t, url)
	ended := book("ayr", "di", "1")
	do(t, guesser, foundCities, ended, &ledger.Change{ID: ended.Order.ID, Step: callOff})
	do(t, guesser, book("ayr", "ann", "1"))
	require.True(t, guesser.last.suggestsGuessing([]ledger.Command{&ledger.Book{}}))
	return guesser, other
}

func TestAWrongGuessStoresNothing(t *testing.T) {
	ayrLost := &ledger.Learn{Tenures: []ledger.Tenure{{City: "ayr", Epoch: 202, Owner: "west"}}}
	for name, c := range map[string]struct {
		meanwhile ledger.Command
		book      *ledger.Book
		want      string
	}{
		"a key in another city":     {book: book("bath", "di", "1"), want: booking.ErrKeyReused.Error()},
		"a busy rider":              {book: book("ayr", "ann", "2"), want: "active"},
		"a rider booked on another": {meanwhile: book("bath", "bob", "1"), book: book("ayr", "bob", "2"), want: "active"},
		"a city lost on another":    {meanwhile: ayrLost, book: book("ayr", "bob", "1"), want: "west owns ayr"},
	} {
		t.Run(name, func(t *testing.T) {
			guesser, other := guessing(t)
			if c.meanwhile != nil {
				do(t, other, c.meanwhile)
			}
			before, err := other.Cursor(t.Context(), "east")
			require.NoError(t, err)
			bystander := book("bath", "cy", "1")
			errs := try(t, guesser, c.book, bystander)
			require.ErrorContains(t, errs[0], c.want)
			require.NoError(t, errs[1])
			records, err := other.Records(t.Context(), "east", before)
			require.NoError(t, err)
			require.Len(t, records, 1)
			logged := ledger.ReadNews(records[0].Payload).Versions
			require.Len(t, logged, 1)
			require.Equal(t, bystander.Result.ID, logged[0].ID)
		})
	}
}

func TestAGuessThatIsLongOnItsWayIsNotStored(t *testing.T) {
	guesser, other := guessing(t)
	guesser.region.Now = func() time.Time {
		guesser.region.Now = time.Now
		return time.Now().Add(-time.Hour)
	}
	c := book("ayr", "bob", "1")
	do(t, guesser, c)
	stored, err := other.List(t.Context(), Filter{Rider: "bob"}, 10)
	require.NoError(t, err)
	require.Len(t, stored, 1)
	require.WithinDuration(t, time.Now(), stored[0].Booking.Created, time.Minute)
}

// Whatever its nodes guess and remember, a region must act as one database does.
func TestNodesThatTakeTurnsActAsOneLedger(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "20"))
	url := testdb.Postgres(t)
	nodes, model := []*Store{node(t, url), node(t, url)}, memstore.NewDB()
	commit := func(rt require.TestingT, s *Store, commands func() []ledger.Command) {
		changes, want, err := east().Execute(model, commands())
		require.NoError(rt, err)
		require.NoError(rt, model.Store(changes))
		require.Equal(rt, fmt.Sprint(want), fmt.Sprint(try(t, s, commands()...)))
	}
	commit(t, nodes[0], func() []ledger.Command { return []ledger.Command{foundCities} })

	var story, rightGuesses, wrongGuesses int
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
				guesses := s.last.suggestsGuessing(commands())
				if commit(rt, s, commands); guesses && s.last.held {
					rightGuesses++
				} else if guesses {
					wrongGuesses++
				}
			}
		}
	})
	require.Greater(t, min(rightGuesses, wrongGuesses), 10)

	summarize := func(entries []ledger.Entry) (rides []string) {
		for _, e := range entries {
			rides = append(rides, fmt.Sprint(e.Booking.ID, e.Booking.State, e.Booking.Engaged(), e.Booking.Revision(), e.Position))
		}
		return rides
	}
	stored, err := nodes[0].List(t.Context(), Filter{}, len(model.Entries)+1)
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
		return func() ledger.Command { return &ledger.Change{ID: id, Step: callOff} }
	}
	return func() ledger.Command { return &ledger.Offer{ID: id, Driver: driver, Cleared: 1 << 62} }
}

func TestAFetchThatEndedOnAnotherNodeHoldsNothingBack(t *testing.T) {
	fetcher, other := guessing(t)
	do(t, fetcher, &ledger.Absorb{From: "west"})
	require.ErrorIs(t, try(t, fetcher, &ledger.Judge{})[0], ledger.ErrMidReplay)
	do(t, other, &ledger.Adopt{From: "west"})
	do(t, fetcher, &ledger.Judge{})
}
