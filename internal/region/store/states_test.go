package store

import (
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// A list of all bookings is the union of these three, so a state in none would vanish.
func TestEveryStateIsActiveOrInReviewOrEnded(t *testing.T) {
	for n, name := range onecabv1.BookingState_name {
		if b := (&booking.Booking{State: booking.State(n)}); b.State != onecabv1.BookingState_BOOKING_STATE_UNSPECIFIED {
			assert.NotEqual(t, b.IsOpen(), b.HasEnded(), "%s must be either open or ended", name)
			assert.Equal(t, b.IsOpen(), b.IsActive() != (b.State == booking.UnderReview), "%s needs an index, and a part in Filter.parts", name)
		}
	}
}

func TestTheIndexesAgreeWithPackageBookingOnEveryState(t *testing.T) {
	want := map[string]string{
		"one_cab_a_driver": isCab, "bookings_to_pay": isMatching, "bookings_active": isActive,
		"bookings_in_review": isInReview, "rider_in_review": isInReview, "bookings_ended": hasEnded,
	}
	s := node(t, testdb.Postgres(t))
	type use struct{ Index, Condition string }
	var uses []use
	require.NoError(t, s.reads.Query(t.Context(), func(rows pgx.Rows) (err error) {
		uses, err = pgx.CollectRows(rows, pgx.RowToStructByPos[use])
		return err
	}, `SELECT indexrelid::regclass::text, condition FROM pg_index, pg_get_expr(indexprs, indrelid) AS keys,
		unnest(ARRAY[keys, pg_get_expr(indpred, indrelid)]) AS condition WHERE indrelid = 'bookings'::regclass AND condition ~ '\mstate\M'`))
	require.Len(t, uses, len(want))

	states := slices.Sorted(maps.Keys(onecabv1.BookingState_name))[1:] // no booking is UNSPECIFIED
	passing := func(condition string) (passed []int32) {
		require.NoError(t, s.reads.QueryRow(t.Context(), `SELECT array_agg(state) FROM unnest($1::int[]) AS state,
			(SELECT true AS admitted) AS entry WHERE `+condition, states).Scan(&passed))
		return passed
	}
	for _, u := range uses {
		require.Contains(t, want, u.Index)
		assert.Equal(t, passing(want[u.Index]), passing(u.Condition), "%s needs a migration", u.Index)
	}
}
