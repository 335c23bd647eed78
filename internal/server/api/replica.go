package api

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/server/readlimit"
	"github.com/onecab/onecab/internal/wire/apierror"
)

// replica reads the region's copy of every city's bookings, and first brings it up
// to date where an answer depends on that.
type replica struct {
	cities     *directory
	store      *store.Store
	mesh       *peer.Mesh
	replicator *replication.Replicator
	reads      *readlimit.Limiter
	shared     readlimit.Coalescer
}

// catchUp brings the region's copy of one city, or of all, up to date, and
// returns the regions for which it could not. Lists then need no fan-out: every
// region holds every booking.
func (r *replica) catchUp(ctx context.Context, city string) (missing []string) {
	var (
		mu sync.Mutex
		wg sync.WaitGroup
	)
	for _, region := range r.cities.writersOf(city) {
		wg.Go(func() {
			if !r.catchUpWith(ctx, region) {
				mu.Lock()
				defer mu.Unlock()
				missing = append(missing, region)
			}
		})
	}
	wg.Wait()
	slices.Sort(missing)
	return missing
}

// catchUpWith shares its round trip with other callers, so that a peer answers one
// at a time however many call here.
func (r *replica) catchUpWith(ctx context.Context, region string) (ok bool) {
	return r.mesh.Peer(region) != nil && r.shared.Do(ctx, "log of "+region, func(ctx context.Context) error {
		if len(r.replicator.CatchUp(ctx, region)) > 0 {
			return peer.ErrUnreachable
		}
		return nil
	}) == nil
}

// findCity fails with BOOKING_NOT_FOUND unless a booking's city is known. A city may
// be new, so before it says that there is no such booking it asks every region.
func (r *replica) findCity(ctx context.Context, id booking.ID) error {
	if r.cities.knows(id.City) {
		return nil
	}
	unasked := r.catchUp(ctx, "")
	err := r.shared.Do(ctx, "tenures", r.store.Ledger.RefreshTenures)
	switch {
	case r.cities.knows(id.City):
		return nil
	case err != nil:
		return err
	case len(unasked) > 0:
		message := "there is no booking " + id.String() + " here, but " + unasked[0] + " cannot be reached and may hold it"
		return apierror.New(apierror.BookingNotFound, message, "mayExist", "true", "unhealedRegion", unasked[0])
	}
	return noSuchBooking(id.String())
}

// bookingID ends a check with the request's booking ID. Text that is no booking's
// ID is not a malformed request: there is just no such booking.
func (r *replica) bookingID(ctx context.Context, c *check, text string) (booking.ID, error) {
	c.name("bookingId", text, maxID)
	id, ok := booking.ParseID(text)
	switch {
	case len(c.violations) > 0:
		return id, c.err()
	case !ok:
		return id, noSuchBooking(text)
	}
	return id, r.findCity(ctx, id)
}

// entry reads what the region holds of a booking, as its owner or as a copy.
func (r *replica) entry(ctx context.Context, id booking.ID, stale bool) (ledger.Entry, error) {
	entry, err := r.store.Bookings.Entry(ctx, id)
	if stale && errors.Is(err, ledger.ErrNotFound) {
		err = gateway.ErrNoCopy // only the owner can say that there is no such booking
	}
	return entry, err
}

// explainMissing turns ledger.ErrNotFound into BOOKING_NOT_FOUND, which says
// whether a region that has not healed may still hold the booking.
func (r *replica) explainMissing(ctx context.Context, id booking.ID, err error) error {
	if !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	state, err := r.store.Logs.State(ctx)
	if err != nil {
		return err
	}
	for _, split := range state.Splits {
		if split.City == id.City {
			message := "there is no booking " + id.String() + " here, but " + split.Former + " has not healed and may hold it"
			return apierror.New(apierror.BookingNotFound, message, "mayExist", "true", "unhealedRegion", split.Former)
		}
	}
	return noSuchBooking(id.String())
}

func noSuchBooking(id string) error {
	return apierror.New(apierror.BookingNotFound, "there is no booking "+id, "mayExist", "false")
}
