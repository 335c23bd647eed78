package ledger_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
)

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

// region is a ledger with a database, and a clock that stands still until it is set.
type region struct {
	ledger.Region
	*memstore.DB
	t     *testing.T
	clock time.Duration // since noon
}

// regions returns east, which owns ayr; west, which owns bath; and north, which owns cork.
func regions(t *testing.T) (east, west, north *region) {
	random := rand.New(rand.NewPCG(1, 2))
	open := func(name string, number int32) *region {
		r := &region{DB: memstore.NewDB(), t: t}
		r.Region = ledger.Region{
			Name: name, Number: number, Limits: booking.DefaultLimits, Random: random.Int64,
			Now: func() time.Time { return noon.Add(r.clock) },
		}
		r.do(&ledger.AddCities{Tenures: []ledger.Tenure{
			{City: "ayr", Epoch: 101, Owner: "east"}, {City: "bath", Epoch: 102, Owner: "west"}, {City: "cork", Epoch: 103, Owner: "north"},
		}})
		return r
	}
	return open("east", 1), open("west", 2), open("north", 3)
}

// batch commits commands together.
func (r *region) batch(commands ...ledger.Command) []error {
	r.t.Helper()
	changes, errs, err := r.Execute(r.DB, commands)
	require.NoError(r.t, err)
	require.NoError(r.t, r.Store(changes))
	return errs
}

func (r *region) try(c ledger.Command) error { r.t.Helper(); return r.batch(c)[0] }
func (r *region) do(c ledger.Command)        { r.t.Helper(); require.NoError(r.t, r.try(c)) }

func (r *region) head() ledger.Cursor                { return r.Cursors[r.Name] }
func (r *region) get(id booking.ID) *booking.Booking { return r.Entry(id).Booking }

func order(city, rider, key string) booking.Order {
	return booking.NewOrder(city, &booking.Request{RiderId: rider, IdempotencyKey: key, VehicleType: "cab"}, 0)
}

func (r *region) book(city, rider, key string) booking.ID {
	r.t.Helper()
	c := &ledger.Book{Order: order(city, rider, key)}
	r.do(c)
	return c.Result.ID
}

func (r *region) offer(id booking.ID, driver string) *ledger.Offer {
	r.t.Helper()
	c := &ledger.Offer{ID: id, Driver: driver, Cleared: r.head().Position}
	r.do(c)
	return c
}

func (r *region) accept(id booking.ID) error {
	r.t.Helper()
	offer, _ := r.get(id).StandingOffer()
	return r.try(&ledger.Accept{ID: id, Driver: offer.Driver, OfferID: offer.OfferID})
}

func (r *region) assign(id booking.ID, driver string) booking.ID {
	r.t.Helper()
	r.offer(id, driver)
	require.NoError(r.t, r.accept(id))
	return id
}

func (r *region) change(id booking.ID, steps ...ledger.Transition) {
	r.t.Helper()
	for _, step := range steps {
		r.do(&ledger.ChangeBooking{ID: id, Step: step})
	}
}

var callOff = ledger.Cancel(booking.Cancellation{Reason: booking.ByRider}, false)

// read applies up to limit more records of a peer's log.
func (r *region) read(peer *region, limit int) error {
	r.t.Helper()
	records, err := peer.Records(peer.Name, r.Cursors[peer.Name], limit)
	if err != nil {
		return err
	}
	return r.try(ledger.NewApply(records))
}

// hear applies the whole logs of some peers.
func (r *region) hear(peers ...*region) {
	r.t.Helper()
	for _, peer := range peers {
		require.NoError(r.t, r.read(peer, 1000))
	}
}

// absorb is a fetch of everything, short of its last message, which it returns.
func (r *region) absorb(peer *region) *ledger.AdoptCursors {
	r.t.Helper()
	page, err := memstore.Page(peer.Entries)
	require.NoError(r.t, err)
	r.do(&ledger.ApplyPage{From: peer.Name, News: ledger.ReadNews(page)})
	r.do(&ledger.ApplyPage{From: peer.Name, News: ledger.News{Tenures: peer.Tenures.Sorted()}})
	return &ledger.AdoptCursors{From: peer.Name, Cursors: maps.Clone(peer.Cursors), Tenures: peer.Tenures.Sorted()}
}

// judging returns the reconciler's command, with the peers that report their heads.
func (r *region) judging(reachable ...*region) *ledger.Judge {
	horizon := ledger.Horizon{Heads: ledger.Cursors{}}
	for _, peer := range reachable {
		horizon.Heads[peer.Name] = peer.head()
	}
	return &ledger.Judge{IDs: r.Unsettled(r.Name), Horizon: horizon}
}

func (r *region) judge() []booking.Verdict {
	r.t.Helper()
	c := r.judging()
	r.do(c)
	return c.Verdicts
}

// settle has regions talk and judge until there is no more to say.
func settle(all ...*region) {
	for quiet := false; !quiet; {
		quiet = true
		for _, r := range all {
			head := r.head()
			r.hear(all...)
			r.judge()
			quiet = quiet && r.head() == head
		}
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
