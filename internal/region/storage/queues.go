package storage

import (
	"time"

	"github.com/onecab/onecab/internal/core/booking"
)

// Census counts the bookings of some cities.
type Census struct{ Matching, Cabs, Unsettled int32 }

// CitySpan is a city's bookings that were made from one time and before another. A zero
// time leaves its end open.
type CitySpan struct {
	City         string
	From, Before time.Time
}

// DuePayments asks for bookings whose payments need a step.
type DuePayments struct {
	Spans []CitySpan
	Skip  []booking.ID
	By    time.Time
	// Waiting riders whose steps were due by Overdue come after the other waiting ones.
	Overdue time.Time
	// How many bookings at most: of riders who wait for a driver, and of the rest.
	Waiting, Others int
}

// DriverState is what the region's bookings say about a driver.
type DriverState struct {
	Offered  *booking.Booking // whose standing offer the driver holds
	Driving  *booking.Booking // the driver's cab, or else ride under review
	Released booking.Release  // the zero Release if there is none
}

// Busy reports whether the driver can take no offer.
func (d DriverState) Busy() bool { return d.Offered != nil || d.Driving != nil }

// With adds a booking that engages the driver. Until a heal there can be two; the one
// that will stand is kept.
func (d DriverState) With(b *booking.Booking) DriverState {
	held := &d.Driving
	if b.State == booking.Matching {
		held = &d.Offered
	}
	if *held == nil || booking.ByProgress(b, *held) < 0 {
		*held = b
	}
	return d
}

// WithRelease adds the driver's latest release, unless a merge has given that ride back to the
// driver. Call it after With.
func (d DriverState) WithRelease(r booking.Release) DriverState {
	if d.Driving == nil || d.Driving.ID.String() != r.Booking {
		d.Released = r
	}
	return d
}
