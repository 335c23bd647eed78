package api

import (
	"context"
	"slices"
	"sync"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/wire/apierror"
)

// catchUp brings the region's copy of one city, or of all, up to date, and
// returns the regions for which it could not. Lists then need no fan-out: every
// region holds every booking.
func (n *Node) catchUp(ctx context.Context, city string) (missing []string) {
	var (
		mu sync.Mutex
		wg sync.WaitGroup
	)
	for _, region := range n.writersOf(city) {
		wg.Go(func() {
			if !n.catchUpWith(ctx, region) {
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

// writersOf lists the other regions that write a city's bookings, or any.
func (n *Node) writersOf(city string) (regions []string) {
	tenures := n.Mesh.Tenures()
	if city != "" {
		regions = append(regions, tenures[city].Owner)
	} else {
		for _, r := range n.Topology.Regions {
			regions = append(regions, r.Name)
		}
		for _, c := range n.Topology.Cities { // whose owner may have left the topology
			regions = append(regions, tenures[c.ID].Owner)
		}
	}
	slices.Sort(regions)
	return slices.DeleteFunc(slices.Compact(regions), func(region string) bool { return region == n.Store.Region() })
}

// catchUpWith shares its round trip with other callers, so that a peer answers one
// at a time however many call here.
func (n *Node) catchUpWith(ctx context.Context, region string) (ok bool) {
	return n.Mesh.Peer(region) != nil && n.Reads.Share(ctx, "log of "+region, func(ctx context.Context) error {
		if len(n.Replicator.CatchUp(ctx, region)) > 0 {
			return peer.ErrUnreachable
		}
		return nil
	}) == nil
}

// findCity fails with BOOKING_NOT_FOUND unless a booking's city is known. A city may
// be new, so before it says that there is no such booking it asks every region.
func (n *Node) findCity(ctx context.Context, id booking.ID) error {
	if n.knows(id.City) {
		return nil
	}
	unasked := n.catchUp(ctx, "")
	err := n.Reads.Share(ctx, "tenures", n.Store.RefreshTenures)
	switch {
	case n.knows(id.City):
		return nil
	case err != nil:
		return err
	case len(unasked) > 0:
		message := "there is no booking " + id.String() + " here, but " + unasked[0] + " cannot be reached and may hold it"
		return apierror.New(apierror.BookingNotFound, message, "mayExist", "true", "unhealedRegion", unasked[0])
	}
	return noSuchBooking(id.String())
}
