package report

import (
	"slices"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// Story is a conflict, with the calls that led to it and how its bookings ended.
type Story struct {
	history.Conflict
	Headline string            `json:"headline"`
	Calls    []history.Call    `json:"calls"`
	Ends     []history.Booking `json:"ends"`
}

func stories(h *history.History) []Story {
	calls := indexOf(h.Calls, func(c history.Call) string {
		if c.Op == history.Get || c.Op == history.Heartbeat { // polls would bury the story
			return ""
		}
		return c.Subject()
	})
	ends := map[string]index[history.Booking]{}
	for region, bookings := range h.Stored {
		ends[region] = indexOf(bookings, func(b history.Booking) string { return b.ID })
	}
	all := make([]Story, len(h.Conflicts))
	for i, c := range h.Conflicts {
		all[i] = Story{c, headline(c), calls.about(c), ends[c.Region].about(c)}
	}
	return all
}

func headline(c history.Conflict) string {
	switch c.Rule {
	case "RIDER":
		return c.Loser.Rider + " had two bookings"
	case "DRIVER":
		return c.Loser.Driver + " had two bookings"
	default:
		return "The ride of " + c.Loser.Rider + " was written on both sides"
	}
}

// An index finds the items of a list by their booking.
type index[T any] struct {
	items  []T
	places map[string][]int
}

// indexOf leaves out the items whose booking is empty.
func indexOf[T any](items []T, booking func(T) string) index[T] {
	places := map[string][]int{}
	for i, item := range items {
		if id := booking(item); id != "" {
			places[id] = append(places[id], i)
		}
	}
	return index[T]{items, places}
}

// about returns the items of a conflict's bookings, in the list's order.
func (x index[T]) about(c history.Conflict) (items []T) {
	places := slices.Concat(x.places[c.Winner.ID], x.places[c.Loser.ID])
	slices.Sort(places)
	for _, i := range slices.Compact(places) { // a fork's winner and loser are one booking
		items = append(items, x.items[i])
	}
	return items
}
