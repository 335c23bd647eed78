package booking

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var (
	noon   = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	limits = DefaultLimits
)

func at(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }

func euros(cents int64) *onecabv1.Money {
	return &onecabv1.Money{CurrencyCode: "EUR", AmountMinor: cents}
}

func request(key string) *Request {
	return &Request{
		RiderId: "rider", IdempotencyKey: key, VehicleType: "cab", EstimatedFare: euros(1200),
		Pickup:  &onecabv1.Point{Latitude: new(51.5), Longitude: new(0.0)},
		Dropoff: &onecabv1.Point{Latitude: new(51.6), Longitude: new(-0.1)},
	}
}

// booked returns a booking made some seconds after noon.
func booked(city, key string, epoch Epoch, seconds int) *Booking {
	return NewOrder(city, request(key), 0).Book(Stamp{Time: at(seconds), Epoch: epoch}, limits)
}

// step is one line of a story.
type step func(*Booking, Stamp) (*Booking, error)

// under takes steps under an epoch, a second apart. They must be allowed.
func (b *Booking) under(epoch Epoch, steps ...step) *Booking {
	for i, take := range steps {
		var err error
		if b, err = take(b, b.soon(epoch)); err != nil {
			panic(fmt.Sprintf("step %d of the story: %v", i+1, err))
		}
	}
	return b
}

func (b *Booking) soon(epoch Epoch) Stamp {
	return Stamp{Time: b.Change.Time.Add(time.Second), Epoch: epoch}
}

func offer(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Offer(s, limits, driver), nil }
}

func accept(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Accept(s, driver, b.last().OfferID) }
}

func decline(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Decline(s, driver, b.last().OfferID) }
}

func assign(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return accept(driver)(b.Offer(s, limits, driver), s) }
}

func arrive(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Arrive(s, driver) }
}

func start(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Start(s, driver) }
}

// board takes a waiting booking all the way to IN_TRIP.
func board(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) {
		return b.under(s.Epoch, assign(driver), arrive(driver), start(driver)), nil
	}
}

func complete(driver string, fare *onecabv1.Money) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Complete(s, driver, fare) }
}

func resume(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Resume(s, driver, b.Created), nil }
}

func giveUp(driver string) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Unassign(s, limits, driver) }
}

func cancel(reason CancelReason) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Cancel(s, Cancellation{Reason: reason}, false) }
}

func override(b *Booking, s Stamp) (*Booking, error) {
	return b.Cancel(s, Cancellation{Reason: ByOperator}, true)
}

// timeOut lets the booking's next deadline pass.
func timeOut(b *Booking, s Stamp) (*Booking, error) {
	s.Time = Latest(s.Time, b.Due(limits, time.Time{}))
	return b.Expire(s, limits, time.Time{}), nil
}

// anyStep draws a step that is likely, though not sure, to be allowed.
func anyStep(t *rapid.T, b *Booking) step {
	other := rapid.SampledFrom([]string{"d1", "d2", "d3"}).Draw(t, "driver")
	driver := b.last().Driver
	return rapid.SampledFrom([]step{
		accept(driver), arrive(driver), start(driver), offer(other), assign(other), complete(driver, nil),
		decline(driver), giveUp(driver), timeOut, resume(driver), arrive(other), accept(other),
		cancel(ByRider), cancel(NoShow), cancel(Duplicate), override,
	}).Draw(t, "step")
}

// wander takes some steps at random.
func wander(t *rapid.T, b *Booking, epoch Epoch) *Booking {
	for range rapid.IntRange(0, 15).Draw(t, "steps") {
		if next, err := anyStep(t, b)(b, b.soon(epoch)); err == nil {
			b = next
		}
	}
	return b
}

// TestMain fixes the seed, which -rapid.seed still overrides.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
