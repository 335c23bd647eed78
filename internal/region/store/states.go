package store

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// The conditions on a booking's state, as package booking defines them. No query names a
// state by number. The schema's indexes must, and a test holds them to these.
var (
	isMatching = stateIn(func(b *booking.Booking) bool { return b.State == booking.Matching })
	isInReview = stateIn(func(b *booking.Booking) bool { return b.State == booking.UnderReview })
	isCab      = stateIn((*booking.Booking).IsCab)
	isActive   = stateIn((*booking.Booking).IsActive)
	hasEnded   = stateIn((*booking.Booking).HasEnded)
)

// stateIn returns the condition that a row is in one of the states that pass a test.
func stateIn(test func(*booking.Booking) bool) string {
	var numbers []string
	for _, n := range slices.Sorted(maps.Keys(onecabv1.BookingState_name)) {
		if test(&booking.Booking{State: booking.State(n)}) {
			numbers = append(numbers, strconv.Itoa(int(n)))
		}
	}
	return `state IN (` + strings.Join(numbers, `, `) + `)`
}

// unindexed rewrites one of those conditions so that the planner cannot choose an index
// of a city's bookings for it, in a query that is meant to use another.
func unindexed(condition string) string { return strings.Replace(condition, `state`, `state + 0`, 1) }
