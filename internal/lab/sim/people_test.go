package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// call takes a command through a region's gateway to the city's owner, and
// returns errNoAnswer if it or its reply is lost. People reach every region.
func (w *world) call(gateway *region, city string, command ledger.Command) error {
	owner := w.ownerOf(city, gateway)
	if w.oneIn(10) {
		owner = pick(w.loop, w.regions) // a stale route
	}
	if gateway.anyNode() == nil || owner != gateway && !w.forward(gateway, owner) {
		return errNoAnswer
	}
	err := owner.commit(command)
	if w.oneIn(15) {
		w.reached["lost reply"]++
		return errNoAnswer
	}
	return err
}

// forward takes the time of one hop, and reports whether the call arrived.
func (w *world) forward(from, to *region) bool {
	l := w.links[route{from, to}]
	if w.sleep(w.latency(l)); l.cut {
		w.sleep(w.between(100*ms, peer.Silence))
	}
	return !l.cut
}

// nearest returns a gateway that tends to think the city its own, if any does.
func (w *world) nearest(city string) *region { return w.ownerOf(city, pick(w.loop, w.living())) }

func (w *world) awaitStorm() {
	for !w.stormy {
		w.sleep(w.between(0, 2*second))
	}
}

// rider has two devices, which share their idempotency keys.
type rider struct {
	*world
	name   string
	orders []keyed
}

// keyed is an order, and the terms on which its key is misused for another.
type keyed struct {
	booking.Order
	otherwise terms
}

func (r *rider) useDevice() {
	for {
		r.awaitStorm()
		switch r.IntN(8) {
		case 0:
			r.cancel()
		case 1:
			r.spawn(func() { r.book(r.newOrder()) })
			r.book(r.newOrder())
		case 2, 3:
			r.book(r.newOrder())
		default:
			r.retry()
		}
		r.sleep(r.between(200*ms, 3*second))
	}
}

func (r *rider) newOrder() booking.Order {
	order := orderOf(pick(r.loop, cities), r.name, fmt.Sprint("k", len(r.orders)), "cab", pick(r.loop, allTerms))
	r.orders = append(r.orders, keyed{order, pick(r.loop, allTerms)})
	return order
}

// retry sends a recent key again, now and then with another request.
func (r *rider) retry() {
	if len(r.orders) == 0 {
		return
	}
	k := pick(r.loop, r.orders[max(0, len(r.orders)-3):])
	if r.check.lostLongAgo(k.ID) {
		return
	}
	if r.oneIn(3) {
		city := pick(r.loop, []string{k.ID.City, pick(r.loop, cities)})
		k.Order = orderOf(city, r.name, k.Request.GetIdempotencyKey(), "van", k.otherwise)
	}
	r.book(k.Order)
}

func (r *rider) book(order booking.Order) {
	r.ordering++
	defer func() { r.ordering-- }()
	for range 2 {
		book := &ledger.Book{Order: order, Actor: r.name}
		if r.call(r.nearest(order.ID.City), order.ID.City, book) == nil {
			r.check.acknowledged(order, book.Result)
		}
		if !r.oneIn(3) { // else the app is impatient, and tries another region
			return
		}
	}
}

func (r *rider) cancel() {
	gateway := pick(r.loop, r.regions)
	for _, b := range gateway.find(func(e *ledger.Entry) bool { return e.Booking.IsActive() && e.Booking.Rider() == r.name }) {
		meant := pick(r.loop, []booking.Target{{}, {}, {Revision: b.Revision()}})
		step := ledger.CancelIf(meant, booking.Cancellation{Reason: booking.ByRider, Fee: r.price(b, fees)}, false)
		_ = r.call(gateway, b.ID.City, &ledger.ChangeBooking{ID: b.ID, Actor: r.name, Step: step})
	}
}

func orderOf(city, rider, key, vehicle string, m terms) booking.Order {
	// Where a ride starts decides its city, so each city has a pickup point of its own.
	pickup := &onecabv1.Point{Latitude: new(float64(slices.Index(cities, city)))}
	return booking.NewOrder(city, &booking.Request{RiderId: rider, IdempotencyKey: key, Pickup: pickup, VehicleType: vehicle, Card: m.asCard()}, 0)
}

// driver works for whichever region has a ride, on both sides of any cut.
type driver struct {
	*world
	name string
}

func (d *driver) work() {
	mine := func(e *ledger.Entry) bool { return e.Booking.IsOpen() && e.Booking.Engaged() == d.name }
	for {
		d.awaitStorm()
		for _, gateway := range d.regions {
			for _, b := range gateway.find(mine) {
				if gateway.owns(b.ID.City) || d.oneIn(8) {
					gateway.redis.heard[d.name] = gateway.clock()
					d.act(gateway, b)
				}
			}
		}
		d.sleep(d.between(50*ms, 400*ms))
		if d.oneIn(60) {
			d.sleep(limits.TripSilence + second)
		}
	}
}

func (d *driver) act(gateway *region, b *booking.Booking) {
	var step ledger.Transition
	mishap := d.oneIn(8)
	switch offer, offered := b.StandingOffer(); {
	case offered && mishap:
		step = ledger.Decline(d.name, offer.OfferID)
	case offered:
		_ = d.call(gateway, b.ID.City, &ledger.Accept{ID: b.ID, Actor: d.name, Driver: d.name, OfferID: offer.OfferID})
		return
	case b.MayResume() && !mishap:
		resume := &ledger.Resume{ID: b.ID, Driver: d.name, Actor: d.name, LastBooked: gateway.lastBooked(b.Rider())}
		if d.call(gateway, b.ID.City, resume) == nil && resume.Result.State == booking.InTrip {
			d.reached["resumed ride"]++
		}
		return
	case !d.oneIn(4):
		return // still driving
	case b.Began && mishap:
		step = ledger.CloseReview(pick(d.loop, []booking.State{booking.Completed, booking.Cancelled}), d.price(b, fares), "the driver rang")
	case b.Began:
		step = ledger.Complete(d.name, d.price(b, fares))
	case mishap:
		step = ledger.Unassign(d.name)
	case b.State == booking.Assigned:
		step = ledger.Arrive(d.name)
	case d.oneIn(8):
		step = ledger.CancelIf(booking.Target{Driver: d.name}, booking.Cancellation{Reason: booking.NoShow, Fee: d.price(b, fees)}, false)
	default:
		step = ledger.Start(d.name)
	}
	_ = d.call(gateway, b.ID.City, &ledger.ChangeBooking{ID: b.ID, Actor: d.name, Step: step})
}

// lastBooked is the read that Store.Resume makes.
func (r *region) lastBooked(rider string) (last time.Time) {
	for _, b := range r.find(func(e *ledger.Entry) bool { return e.Booking.Rider() == rider }) {
		last = booking.Latest(last, b.Created)
	}
	return last
}

// A probe's ride has a vehicle type and a driver that no other ride competes for.
const probeVehicle = "probe"

func probeDriver(rider string) string { return "driver-of-" + rider }

// probeAlone cuts a region off, and requires it to book and dispatch a ride.
func (w *world) probeAlone(r *region) {
	w.cutOff(r)
	w.sleep(ledger.MaxFreeze + 2*second) // for a handover or a node's pause to end
	owned := r.db.Tenures.Writable(r.name, r.clock().Add(-maxDrift))
	if r.anyNode() == nil || len(owned) == 0 {
		return
	}
	rider := fmt.Sprint("probe-", w.now.Milliseconds())
	w.probeRider = rider
	defer func() { w.probeRider = "" }()
	book := &ledger.Book{Order: orderOf(pick(w.loop, owned), rider, "k", probeVehicle, terms{})}
	id := book.Order.ID
	err := r.commit(book)
	if err == nil {
		w.await(limits.Matching, func() bool { return r.db.Entry(id).Booking.Engaged() != "" })
		offer, _ := r.db.Entry(id).Booking.StandingOffer()
		err = r.commit(&ledger.Accept{ID: id, Driver: probeDriver(rider), OfferID: offer.OfferID})
	}
	if err != nil {
		w.violate("P7", "%s, cut off, gives no cab in %s: %v", r.name, id.City, err)
	}
	w.reached["cab while cut off"]++
}
