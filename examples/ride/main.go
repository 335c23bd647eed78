// Command ride runs one paid ride in Mumbai, as both its rider and its driver.
//
//	ONECAB_TOKEN=... go run ./examples/ride ADDRESS...
//
// The addresses are regions' gRPC addresses, the nearest first.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

var pickup, dropoff = client.Point(19.076, 72.878), client.Point(19.099, 72.874)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Getenv("ONECAB_TOKEN"), "pm_card_visa", os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addresses []string, token, card string, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // this also ends the streams
	defer cancel()
	api, err := client.New(addresses, token)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, api.Close()) }()

	// The client makes an idempotency key, and keeps it across its retries.
	booked, err := api.BookRide(ctx, &onecabv1.BookRideRequest{
		RiderId: "rider-" + rand.Text(), Pickup: pickup, Dropoff: dropoff,
		VehicleType:   "example", // so that no other driver takes it
		EstimatedFare: rupees(250),
		Card:          &onecabv1.Card{PaymentMethod: card},
	})
	if err != nil {
		return err
	}
	ride := booked.GetBooking()
	say := log.New(out, "", 0)
	say.Println("booked", ride.GetId())

	payment, err := awaitPayment(ctx, api, ride, onecabv1.PaymentState_PAYMENT_STATE_HELD)
	if err != nil {
		return err
	}
	say.Println("held", payment.GetHeld().GetAmountMinor(), "paise")
	if err := drive(ctx, api, ride, "driver-"+rand.Text()); err != nil {
		return err
	}
	if payment, err = awaitPayment(ctx, api, ride, onecabv1.PaymentState_PAYMENT_STATE_CAPTURED); err != nil {
		return err
	}
	say.Println("charged", payment.GetCaptured().GetAmountMinor(), "paise")
	return nil
}

// awaitPayment watches a ride until its payment is in a state, or never will be.
func awaitPayment(ctx context.Context, api *client.Client, ride *onecabv1.Booking, state onecabv1.PaymentState) (*onecabv1.Payment, error) {
	watch, err := api.WatchBooking(ctx, &onecabv1.WatchBookingRequest{BookingId: ride.GetId()})
	if err != nil {
		return nil, err
	}
	for {
		news, err := watch.Recv()
		switch b := news.GetBooking(); {
		case err != nil:
			return nil, err
		case b.GetPayment().GetState() == state:
			return b.GetPayment(), nil
		case b.GetPayment().GetDeclineCode() != "":
			return nil, fmt.Errorf("the card was declined: %s", b.GetPayment().GetDeclineCode())
		case b.GetState() == onecabv1.BookingState_BOOKING_STATE_CANCELLED:
			return nil, fmt.Errorf("the ride was cancelled: %s", b.GetCancelReason())
		}
	}
}

// drive is the driver's side. A real driver sends a heartbeat every few seconds.
func drive(ctx context.Context, api *client.Client, ride *onecabv1.Booking, driver string) error {
	id, city := ride.GetId(), ride.GetCityId()
	if _, err := api.Heartbeat(ctx, &onecabv1.HeartbeatRequest{DriverId: driver, CityId: city, Location: pickup, VehicleType: ride.GetVehicleType()}); err != nil {
		return err
	}
	watch, err := api.WatchDriver(ctx, &onecabv1.WatchDriverRequest{DriverId: driver, CityId: city})
	var news *onecabv1.WatchDriverResponse
	for err == nil && news.GetOffer().GetBookingId() != id {
		news, err = watch.Recv()
	}
	if err != nil {
		return err
	}
	if _, err := api.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{BookingId: id, DriverId: driver, OfferId: news.GetOffer().GetId()}); err != nil {
		return err
	}
	if _, err := api.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: id, DriverId: driver}); err != nil {
		return err
	}
	if _, err := api.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: id, DriverId: driver}); err != nil {
		return err
	}
	if _, err := api.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: driver, FinalFare: rupees(270)}); err != nil {
		return err
	}
	_, err = api.GoOffline(ctx, &onecabv1.GoOfflineRequest{DriverId: driver, CityId: city})
	return err
}

func rupees(n int64) *onecabv1.Money {
	return &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 100 * n}
}
