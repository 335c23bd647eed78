package store

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

// withOpenBookings returns a node whose region has some waiting bookings in ayr.
func withOpenBookings(t testing.TB, n int) *Store {
	s := node(t, testdb.Postgres(t))
	commands := []ledger.Command{foundCities}
	for i := range n {
		commands = append(commands, book("ayr", fmt.Sprint("rider", i), "1"))
	}
	for batch := range slices.Chunk(commands, queueLimits.Batch) {
		do(t, s, batch...)
	}
	return s
}

func TestGivingACityUpDisownsEveryPageDespiteADamagedBooking(t *testing.T) {
	const open = 2*rowsAtOnce + 2
	s := withOpenBookings(t, open)
	do(t, s, book("bath", "ann", "1"))
	exec(t, s, `UPDATE bookings SET version = '\xff' WHERE rider = 'rider7'`)

	do(t, s, ayrLost)
	var (
		admitted []string
		disowned int
	)
	require.NoError(t, s.reads.QueryRow(t.Context(), `SELECT array_agg(rider) FILTER (WHERE admitted),
		count(*) FILTER (WHERE unsettled AND due_at IS NULL AND waiting_for IS NULL) FROM bookings`).Scan(&admitted, &disowned))
	require.ElementsMatch(t, []string{"ann", "rider7"}, admitted)
	require.Equal(t, open-1, disowned)
}

func BenchmarkGivingUpACityOf110000(b *testing.B) {
	for range b.N {
		b.StopTimer()
		s := withOpenBookings(b, 110_000)
		b.StartTimer()
		do(b, s, ayrLost)
	}
}
