package storage_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/testkit/memstore"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var (
	cities = []string{"ayr", "bath"}
	found  = &ledger.AddCities{Tenures: []ledger.Tenure{{City: "ayr", Epoch: 101, Owner: "east"}, {City: "bath", Epoch: 102, Owner: "west"}}}
)

// backend is a region's database on a clock that the test moves.
type backend struct {
	storage.Database
	hub *wake.Hub
	now *time.Time
}

func newRegion(name string, number int32, now *time.Time) *ledger.Region {
	return &ledger.Region{
		Name: name, Number: number, Limits: booking.DefaultLimits,
		Now: func() time.Time { return *now }, Random: rand.New(rand.NewPCG(1, uint64(number))).Int64,
	}
}

func dawn() *time.Time { return new(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)) }

func inMemory(t *testing.T, name string, number int32, now *time.Time) backend {
	hub := &wake.Hub{}
	b := backend{memstore.NewNode(memstore.NewDB(), newRegion(name, number, now), hub).Database(), hub, now}
	b.commit(t, found)
	return b
}

func onPostgres(t *testing.T, now *time.Time) backend {
	hub := &wake.Hub{}
	s, err := store.Open(t.Context(), testdb.Postgres(t), newRegion("east", 1, now), hub)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	t.Cleanup(sched.Start(context.WithoutCancel(t.Context()), sched.Real, s.Run))
	b := backend{s.Database(), hub, now}
	b.commit(t, found)
	return b
}

// onBoth runs a test on each implementation, as the region east.
func onBoth(t *testing.T, test func(*testing.T, backend)) {
	t.Run("memory", func(t *testing.T) { test(t, inMemory(t, "east", 1, dawn())) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, onPostgres(t, dawn())) })
}

func (b backend) commit(t *testing.T, c ledger.Command) {
	t.Helper()
	require.NoError(t, b.Ledger.Commit(t.Context(), c))
}

func (b backend) pass(d time.Duration) { *b.now = b.now.Add(d) }

func book(city, rider string) *ledger.Book {
	return &ledger.Book{Order: booking.NewOrder(city, &booking.Request{RiderId: rider, IdempotencyKey: "key", VehicleType: "cab"}, 0)}
}

// must is for reads that cannot fail on a sound database.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
