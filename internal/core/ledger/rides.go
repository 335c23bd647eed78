package ledger

import (
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
)

// Book books an order, or finds the booking that its key made before.
type Book struct {
	Order booking.Order
	Actor string

	Result   *booking.Booking
	Replayed bool
}

func (c *Book) want(tx *txn) {
	tx.wantBooking(c.Order.ID)
	tx.wantRider(c.Order.Request.GetRiderId())
}

func (c *Book) run(tx *txn) error {
	stamp, err := tx.fence(c.Order.ID.City, c.Actor)
	if err != nil {
		return err
	}
	var known []Entry
	for _, s := range tx.underKey(c.Order.ID.Digest) {
		known = append(known, s.Entry)
	}
	c.Result, err = Replay(c.Order, known)
	if c.Replayed = c.Result != nil; c.Replayed || err != nil {
		return err
	}
	if active := tx.activeOf(c.Order.Request.GetRiderId()); len(active) > 0 {
		return &booking.RiderBusyError{Active: active[0].Booking.ID}
	}
	c.Result = c.Order.Book(stamp, tx.limits(c.Order.ID))
	tx.write(&slot{Entry: Entry{Admitted: true, Position: tx.nextPosition()}}, c.Result)
	return nil
}

// Replay answers an order from the entries under its rider and key, in whichever
// city. It returns nil if there are none.
func Replay(order booking.Order, known []Entry) (*booking.Booking, error) {
	for _, e := range known {
		if slices.ContainsFunc(e.Versions(), order.Retries) {
			return e.Booking, nil
		}
	}
	if len(known) > 0 {
		return nil, booking.ErrKeyReused
	}
	return nil, nil
}

// owned returns a booking that the region may write, and the stamp for it.
func (tx *txn) owned(id booking.ID, actor string) (*slot, booking.Stamp, error) {
	stamp, err := tx.fence(id.City, actor)
	if err != nil {
		return nil, stamp, err
	}
	s := tx.entry(id)
	if s == nil {
		return nil, stamp, ErrNotFound
	}
	return s, stamp, nil
}

// ChangeBooking takes one step.
type ChangeBooking struct {
	ID    booking.ID
	Actor string
	Step  Transition

	Result *booking.Booking
}

func (c *ChangeBooking) want(tx *txn) { tx.wantBooking(c.ID) }

func (c *ChangeBooking) run(tx *txn) error {
	s, stamp, err := tx.owned(c.ID, c.Actor)
	if err != nil {
		return err
	}
	if c.Result, err = c.Step(s.Booking, stamp, tx.limits(c.ID)); err != nil {
		return err
	}
	tx.write(s, c.Result)
	return nil
}

// Offer offers a waiting ride to a driver, if the rules still allow it.
type Offer struct {
	ID     booking.ID
	Driver string
	// Cleared is how far the region's log has been through a barrier.
	Cleared int64

	// Stands says that the driver has an offer of this ride, new or not.
	Stands bool
	// DriverBusy says that another booking holds the driver.
	DriverBusy bool
}

func (c *Offer) want(tx *txn) { tx.wantCab(c.ID, c.Driver) }

func (c *Offer) run(tx *txn) error {
	s, stamp, err := tx.owned(c.ID, booking.Dispatcher)
	if err != nil {
		return err
	}
	c.DriverBusy = slices.ContainsFunc(tx.engaging(c.Driver), func(other *slot) bool { return other != s })
	if s.Admitted && s.Position <= c.Cleared && !c.DriverBusy && tx.mayGetCab(s.Booking) {
		tx.write(s, s.Booking.Offer(stamp, tx.limits(c.ID), c.Driver))
	}
	c.Stands = s.Booking.Engaged() == c.Driver
	return nil
}

// Accept assigns the driver who holds the standing offer.
type Accept struct {
	ID              booking.ID
	Actor           string
	Driver, OfferID string

	Result *booking.Booking
}

func (c *Accept) want(tx *txn) { tx.wantCab(c.ID, c.Driver) }

func (c *Accept) run(tx *txn) error {
	s, stamp, err := tx.owned(c.ID, c.Actor)
	if err != nil {
		return err
	}
	if c.Result, err = s.Booking.Accept(stamp, c.Driver, c.OfferID); err != nil || c.Result == s.Booking {
		return err
	}
	// Since the offer, news may have come of the rider or the driver elsewhere.
	driving := slices.ContainsFunc(tx.engaging(c.Driver), func(other *slot) bool { return other.Booking.Driver() != "" })
	if driving || !tx.mayGetCab(s.Booking) {
		tx.write(s, s.Booking.Withdraw(stamp))
		return &booking.OfferError{State: s.Booking.State}
	}
	tx.write(s, c.Result)
	return nil
}

// Resume ends the review of a ride whose silent driver has returned. If the rider
// or the driver has moved on, it changes nothing. On a server, run it through
// store.Ledger.Resume, which fills in LastBooked.
type Resume struct {
	ID            booking.ID
	Driver, Actor string
	// LastBooked is when the rider's newest booking was made. The ledger sees only
	// those that are still active.
	LastBooked time.Time

	Result *booking.Booking
}

func (c *Resume) want(tx *txn) { tx.wantCab(c.ID, c.Driver) }

func (c *Resume) run(tx *txn) error {
	s, stamp, err := tx.owned(c.ID, c.Actor)
	if err != nil {
		return err
	}
	if s.Admitted && len(s.Rivals) == 0 && len(tx.activeOf(s.Booking.Rider())) == 0 && len(tx.cabsOf(c.Driver)) == 0 {
		tx.write(s, s.Booking.Resume(stamp, c.Driver, c.LastBooked))
	}
	c.Result = s.Booking
	return nil
}

func (tx *txn) wantCab(id booking.ID, driver string) {
	tx.wantDriver(driver)
	if s := tx.wantBooking(id); s != nil {
		tx.wantRider(s.Booking.Rider())
	}
}

func (tx *txn) mayGetCab(b *booking.Booking) bool {
	return b.IsActive() && booking.MayGetCab(b, bookingsOf(tx.activeOf(b.Rider())))
}

// Expire applies a booking's deadlines and silence limits, or notes when they
// next need a look.
type Expire struct {
	ID booking.ID
	// Heard is when the booking's driver last gave a sign of life.
	Heard time.Time
}

func (c *Expire) want(tx *txn) { tx.wantBooking(c.ID) }

func (c *Expire) run(tx *txn) error {
	s, stamp, err := tx.owned(c.ID, booking.Dispatcher)
	if err != nil || !s.Admitted {
		return err
	}
	// A driver cannot have been silent to this region before it had the city.
	heard := booking.Latest(c.Heard, tx.Tenures[c.ID.City].Since)
	tx.write(s, s.Booking.Expire(stamp, tx.limits(c.ID), heard))
	s.Due = s.Booking.Due(tx.limits(c.ID), heard)
	tx.touch(s)
	return nil
}
