package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

var (
	cities    = []string{"ayr", "bath"}
	addCities = &ledger.AddCities{Tenures: []ledger.Tenure{{City: "ayr", Epoch: 101, Owner: "east"}, {City: "bath", Epoch: 101, Owner: "east"}}}
	ayrLost   = &ledger.LearnTenures{Tenures: []ledger.Tenure{{City: "ayr", Epoch: 202, Owner: "west"}}}
	callOff   = ledger.Cancel(booking.Cancellation{Reason: booking.ByRider}, false)
)

func east() *ledger.Region {
	return &ledger.Region{Name: "east", Number: 1, Limits: booking.DefaultLimits, Now: time.Now, Random: rand.Int64}
}

// node opens a store that commits only when it is told to, so a test picks the batches.
func node(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url, east(), &wake.Hub{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func try(t *testing.T, s *Store, commands ...ledger.Command) []error {
	errs := make([]error, len(commands))
	s.Ledger.commitBatch(t.Context(), commands, errs)
	return errs
}

func do(t *testing.T, s *Store, commands ...ledger.Command) {
	t.Helper()
	require.Equal(t, make([]error, len(commands)), try(t, s, commands...))
}

func exec(t *testing.T, s *Store, sql string) {
	t.Helper()
	_, err := s.reads.Exec(t.Context(), sql)
	require.NoError(t, err)
}

func book(city, rider, key string) *ledger.Book {
	return &ledger.Book{Order: booking.NewOrder(city, &booking.Request{RiderId: rider, IdempotencyKey: key, VehicleType: "cab"}, 0)}
}
