package store

import (
	"context"
	"maps"
	"slices"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
)

// announce wakes whoever waits for what a commit changed.
func (s *Store) announce(ctx context.Context, changes *ledger.Changes) {
	topics := map[wake.Topic]struct{}{}
	note := func(t wake.Topic) { topics[t] = struct{}{} }
	if len(changes.Tenures) > 0 {
		_ = s.RefreshTenures(ctx) // Run tries again
		note(wake.Tenures)
	}
	for region := range changes.Cursors {
		note(wake.Log(region))
	}
	for _, r := range changes.Releases {
		note(wake.Driver(r.Driver))
	}
	tenures := s.Tenures()
	for _, u := range changes.Updates {
		before, after := u.Before.Booking, u.After.Booking
		if u.After.Admitted && after.IsWaiting() {
			note(wake.Waiting(after.ID.City))
		}
		if u.After.PayAt.Equal(changes.Time) {
			note(wake.Payments)
		}
		if u.After.Unsettled() && tenures[after.ID.City].Owner == s.region.Name {
			note(wake.Unsettled)
		}
		if after.Engaged() != "" {
			note(wake.Driver(after.Engaged()))
		}
		if before != nil && before != after {
			note(wake.Booking(after.ID.String()))
			if before.Engaged() != "" {
				note(wake.Driver(before.Engaged()))
			}
		}
	}
	for _, observe := range s.observers {
		observe(changes)
	}
	s.hub.Notify(slices.Collect(maps.Keys(topics))...)
}
