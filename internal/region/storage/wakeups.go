package storage

import (
	"maps"
	"slices"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
)

// Wakeups lists the topics to notify after a region has stored some changes.
func Wakeups(region string, changes *ledger.Changes) []wake.Topic {
	topics := map[wake.Topic]struct{}{}
	note := func(t wake.Topic) { topics[t] = struct{}{} }
	if len(changes.Tenures) > 0 {
		note(wake.Tenures)
	}
	for region := range changes.Cursors {
		note(wake.Log(region))
	}
	for _, r := range changes.Releases {
		note(wake.Driver(r.Driver))
	}
	for _, u := range changes.Updates {
		before, after := u.Before.Booking, u.After.Booking
		if u.After.Admitted && after.IsWaiting() {
			note(wake.Waiting(after.ID.City))
		}
		if u.After.PayAt.Equal(changes.Time) {
			note(wake.Payments)
		}
		if u.After.Unsettled() && changes.After.Tenures[after.ID.City].Owner == region {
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
	return slices.Collect(maps.Keys(topics))
}
