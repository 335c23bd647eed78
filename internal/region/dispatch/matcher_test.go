package dispatch

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/testkit/memstore"
)

// oneDriver has a driver in every pool, and reports the first search for one.
type oneDriver struct {
	Fleet
	searched func(fleet.Search)
}

func (oneDriver) Pools(_ context.Context, city string) ([]fleet.Pool, error) {
	return []fleet.Pool{{City: city, VehicleType: "cab"}}, nil
}
func (oneDriver) BeginRound(context.Context, fleet.Pool) (int, error) { return 1, nil }
func (oneDriver) Size(context.Context, fleet.Pool) (int, error)       { return 1, nil }
func (oneDriver) Release(context.Context, []fleet.Release) error      { return nil }

func (oneDriver) Sightings(context.Context, string, ...string) ([]fleet.Sighting, error) {
	return nil, nil
}

func (f oneDriver) Claim(ctx context.Context, _ fleet.Pool, _ booking.Epoch, searches []fleet.Search) ([]fleet.Find, error) {
	if len(searches) > 0 {
		f.searched(searches[0])
	}
	return nil, ctx.Err()
}

func TestABarrierThatEndsInMidRoundLetsNoNewerBookingGoFirst(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	hub, now := &wake.Hub{}, time.Now()
	east := &ledger.Region{Name: "east", Number: 1, Limits: booking.DefaultLimits, Now: func() time.Time { return now }, Random: rand.Int64}
	db := memstore.NewNode(memstore.NewDB(), east, hub)
	require.NoError(t, db.Commit(ctx, &ledger.TakeCity{City: "ayr"}))
	var ids []string
	for i := range 3 * minPage {
		now = now.Add(time.Millisecond)
		order := booking.NewOrder("ayr", &booking.Request{RiderId: fmt.Sprint(i), IdempotencyKey: "k", VehicleType: "cab"}, 0)
		require.NoError(t, db.Commit(ctx, &ledger.Book{Order: order}))
		ids = append(ids, order.ID.String())
	}

	var first string
	d := New(db.Database(), oneDriver{searched: func(s fleet.Search) { first = s.Booking; stop() }}, hub, nil)
	pages := 0
	db.Reply = func(context.Context) error {
		if pages++; pages == 2 {
			d.cleared.Store(1 << 62)
			hub.NotifyHere(wake.Waiting("ayr"))
		}
		return nil
	}
	(&matcher{Dispatcher: d, city: "ayr"}).run(ctx)
	require.Equal(t, ids[0], first)
}
