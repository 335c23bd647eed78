package dispatch

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
)

const (
	minPage = 8
	maxPage = 512
	// refusalPause keeps a booking that the ledger will not offer, such as a
	// rider's second, from taking drivers from those behind it.
	refusalPause = time.Second
	// restFactor bounds the share of its time that a matcher spends on bookings
	// that no free driver is near.
	restFactor = 4
)

// matcher makes the offers of one city.
type matcher struct {
	*Dispatcher
	city    string
	refused map[booking.ID]time.Time
}

func (m *matcher) run(ctx context.Context) {
	m.refused = map[booking.ID]time.Time{}
	anything := m.hub.Watch(wake.Free(m.city), wake.Waiting(m.city), wake.Routes)
	defer anything.Close()
	drivers := m.hub.Watch(wake.Free(m.city))
	defer drivers.Close()
	for ctx.Err() == nil {
		r := round{matcher: m, clearedAtStart: m.cleared.Load()}
		err := r.run(ctx)
		logFailure(ctx, "match in "+m.city, err)
		switch {
		case err != nil && !ledger.Fenced(err):
			_ = sched.Sleep(ctx, m.scheduler, lookAgain)
		case !r.driversLeft && err == nil: // no driver is free, so new bookings need not wake it
			_ = drivers.Wait(ctx, lookAgain)
		default:
			_ = sched.Sleep(ctx, m.scheduler, restFactor*r.fruitless)
			_ = anything.Wait(ctx, lookAgain)
		}
	}
}

// round goes once through a city's waiting bookings, oldest first.
type round struct {
	*matcher
	// clearedAtStart holds for a whole round. If a barrier that ended meanwhile counted, a newer
	// booking would take the driver of an older one that the round had passed over.
	clearedAtStart int64
	emptyCells     map[fleet.Cell]bool
	driversLeft    bool
	fruitless      time.Duration // spent on full pages that led to no offer
}

func (r *round) run(ctx context.Context) error {
	now := r.db.Ledger.Now()
	maps.DeleteFunc(r.refused, func(_ booking.ID, until time.Time) bool { return now.After(until) })
	pools, err := r.fleet.Pools(ctx, r.city)
	for _, pool := range pools {
		err = cmp.Or(err, r.serve(ctx, pool))
	}
	return err
}

// serve makes offers until a pool has no drivers left, or its bookings run out.
func (r *round) serve(ctx context.Context, pool fleet.Pool) error {
	r.emptyCells = map[fleet.Cell]bool{}
	var after *booking.Booking
	free, err := r.fleet.BeginRound(ctx, pool)
	for atLeast := minPage; err == nil && free > 0; free, err = r.fleet.Size(ctx, pool) {
		began := r.db.Ledger.Now()
		limit := min(max(free, atLeast), maxPage)
		page, err := r.db.Queues.Waiting(ctx, r.city, pool.VehicleType, after, limit)
		if err != nil {
			return err
		}
		offered, again, err := r.offer(ctx, pool, r.ready(page))
		switch {
		case err != nil:
			return err
		case again:
			continue
		case len(page) < limit:
			r.driversLeft = r.driversLeft || offered < free
			return nil
		case offered == 0:
			atLeast *= 2
			r.fruitless += r.db.Ledger.Now().Sub(began)
		}
		after, atLeast = page[len(page)-1].Booking, min(atLeast, maxPage)
	}
	return err
}

// ready picks the bookings that are worth a search.
func (r *round) ready(page []ledger.Entry) (ready []*booking.Booking) {
	now := r.db.Ledger.Now()
	for _, e := range page {
		_, refused := r.refused[e.Booking.ID]
		switch {
		case e.Position > r.clearedAtStart:
			r.needBarrier.Notify()
		case !refused && now.Before(e.Booking.MatchBy) && !r.emptyCells[fleet.CellOf(pickup(e.Booking))]:
			ready = append(ready, e.Booking)
		}
	}
	return ready
}

// offer claims drivers and commits the offers, which is what notifies them. It
// reports whether the same bookings should be gone through again.
func (r *round) offer(ctx context.Context, pool fleet.Pool, bookings []*booking.Booking) (offered int, again bool, err error) {
	searches := make([]fleet.Search, len(bookings))
	for i, b := range bookings {
		searches[i] = fleet.Search{Booking: b.ID.String(), Pickup: pickup(b), Passed: b.Passed()}
	}
	finds, err := r.fleet.Claim(ctx, pool, r.db.Ledger.Tenures()[r.city].Epoch, searches)
	if err == nil {
		err = r.takeOverStaleClaims(ctx, searches, finds)
	}
	if err != nil {
		return 0, false, err
	}

	var (
		offers   []ledger.Command
		standing []*ledger.Offer
		releases []fleet.Release
		spans    []func(error)
	)
	release := func(id booking.ID, driver string, free bool) {
		releases = append(releases, fleet.Release{Pool: pool, Driver: driver, Booking: id.String(), Free: free})
	}
	for i, found := range finds {
		switch {
		case found.Result == fleet.ClaimedFirst:
			again = true
		case found.Result == fleet.Claimed && again: // an older booking has yet to choose
			release(bookings[i].ID, found.Driver, true)
		case found.Result == fleet.Claimed:
			offers = append(offers, &ledger.Offer{ID: bookings[i].ID, Driver: found.Driver, Cleared: r.cleared.Load()})
			_, end := telemetry.Span(telemetry.Resume(ctx, bookings[i].Trace), "offer")
			spans = append(spans, end)
		case found.Result == fleet.CellIsEmpty && !again:
			r.emptyCells[fleet.CellOf(searches[i].Pickup)] = true
		}
	}

	for i, failed := range r.db.Ledger.CommitAll(ctx, offers) {
		spans[i](failed)
		switch o := offers[i].(*ledger.Offer); {
		case failed != nil:
			err = failed
			release(o.ID, o.Driver, true) // if the offer stands after all, the ledger keeps the driver
		case o.Stands:
			standing = append(standing, o)
		default:
			again = true
			release(o.ID, o.Driver, !o.DriverBusy)
			if !o.DriverBusy {
				r.refused[o.ID] = r.db.Ledger.Now().Add(refusalPause)
			}
		}
	}
	return len(standing), again, cmp.Or(err, r.fleet.Release(context.WithoutCancel(ctx), releases), r.withdrawFromLeavers(ctx, standing))
}

// takeOverStaleClaims claims the drivers whom Redis shows as claimed although no booking holds
// them. Their release was lost, or a matcher died before its offer. If that matcher is still
// running after all, the ledger refuses the second offer.
func (r *round) takeOverStaleClaims(ctx context.Context, searches []fleet.Search, finds []fleet.Find) error {
	var (
		indexes []int
		drivers []string
	)
	for i, found := range finds {
		if found.Result == fleet.ClaimedFirst {
			indexes, drivers = append(indexes, i), append(drivers, found.Driver)
		}
	}
	if len(drivers) == 0 {
		return nil
	}
	states, err := r.db.Queues.Drivers(ctx, drivers...)
	if err != nil {
		return err
	}
	bookings := map[string]string{}
	for n, i := range indexes {
		if !states[n].Busy() {
			bookings[drivers[n]], finds[i].Result = searches[i].Booking, fleet.Claimed
		}
	}
	return r.fleet.TakeOver(ctx, r.city, bookings)
}

// withdrawFromLeavers withdraws the offers to drivers who left between the claim and the
// commit. Their report of leaving came too early to find an offer to withdraw.
func (r *round) withdrawFromLeavers(ctx context.Context, offers []*ledger.Offer) error {
	drivers := make([]string, len(offers))
	for i, o := range offers {
		drivers[i] = o.Driver
	}
	sightings, err := r.fleet.Sightings(ctx, r.city, drivers...)
	var withdrawals []ledger.Command
	for i, seen := range sightings {
		if seen.Left {
			withdrawals = append(withdrawals, Withdraw(offers[i].ID, drivers[i]))
		}
	}
	return cmp.Or(err, cmp.Or(r.db.Ledger.CommitAll(ctx, withdrawals)...))
}

func pickup(b *booking.Booking) orb.Point { return booking.Location(b.Request.GetPickup()) }
