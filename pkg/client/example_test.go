package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// The addresses are those of onecab dev. The programs in examples/ go further.
func Example() {
	api, err := client.New([]string{"127.0.0.1:7100", "127.0.0.1:7110", "127.0.0.1:7120"}, os.Getenv("ONECAB_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	booked, err := api.BookRide(context.Background(), &onecabv1.BookRideRequest{
		RiderId:       "rider-1",
		Pickup:        client.Point(19.076, 72.878),
		Dropoff:       client.Point(19.099, 72.874),
		EstimatedFare: &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 25000},
		Card:          &onecabv1.Card{PaymentMethod: "pm_card_visa"},
	})
	if err != nil {
		log.Fatal(err)
	}
	watch, err := api.WatchBooking(context.Background(), &onecabv1.WatchBookingRequest{BookingId: booked.GetBooking().GetId()})
	if err != nil {
		log.Fatal(err)
	}
	for {
		news, err := watch.Recv() // it goes on in another region if this one fails
		if err != nil {
			log.Fatal(err)
		}
		if b := news.GetBooking(); b.GetState() != onecabv1.BookingState_BOOKING_STATE_MATCHING {
			fmt.Println(b.GetState(), b.GetDriverId())
			return
		}
	}
}

// An error has a reason to branch on, and says whether the call may have worked.
func ExampleError() {
	api, err := client.New([]string{"127.0.0.1:7100"}, os.Getenv("ONECAB_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	_, err = api.BookRide(context.Background(), &onecabv1.BookRideRequest{
		RiderId: "rider-1", Pickup: client.Point(19.076, 72.878), Dropoff: client.Point(19.099, 72.874),
	})
	switch failure, failed := errors.AsType[*client.Error](err); {
	case !failed:
		fmt.Println("booked")
	case failure.Reason == client.RiderHasActiveBooking:
		fmt.Println("the rider already has", failure.Details["bookingId"])
	case failure.MayHaveTakenEffect:
		fmt.Println("ask again later with the key", failure.IdempotencyKey)
	default:
		fmt.Println("not booked:", failure)
	}
}
