package demo

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const driver = "driver-1"

// partition cuts Mumbai off, books there all the same, and heals.
func (s *story) partition(ctx context.Context) error {
	req := &onecabv1.BookRideRequest{
		RiderId: "rider-1", IdempotencyKey: "to-the-airport", Pickup: centres["bom"], Dropoff: client.Point(19.099, 72.874),
	}
	s.chapter("Mumbai is cut off")
	s.say("Every byte between %s and the other two regions is now dropped.", india)
	if err := s.setLinks(ctx, time.Minute); err != nil {
		return err
	}
	s.say("After 2 s of silence, each side counts the other as unreachable.")
	ride, err := s.rideInMumbai(ctx, req)
	if err != nil {
		return err
	}

	s.chapter("The rider's phone retries the same key, and reaches Europe")
	if err := errors.Join(s.rejected(ctx, req), s.redirected(ctx, req)); err != nil {
		return err
	}
	type answer struct {
		*onecabv1.BookRideResponse
		err error
	}
	parked := make(chan answer, 1)
	go func() {
		res, err := s.At(europe).BookRide(ctx, asking(req, onecabv1.OnPartition_ON_PARTITION_PARK))
		parked <- answer{res, err}
	}()
	select {
	case early := <-parked:
		return expect(false, "the call to wait", early)
	case <-time.After(1500 * time.Millisecond):
		s.say("Asked to park, Europe holds the call. Meanwhile %d background rides have ended.", s.ended.Load())
	}

	s.chapter("The links return")
	if err := s.setLinks(ctx, 0); err != nil {
		return err
	}
	healed := <-parked
	same := healed.GetBooking().GetId() == ride.GetId() && healed.GetBooking().GetDriverId() == driver && healed.GetReplayed()
	if err := errors.Join(healed.err, expect(same, "Mumbai's booking", healed)); err != nil {
		return err
	}
	s.say("Europe answers the parked call: %s, with %s.", ride.GetId(), driver)
	s.say("The same booking and the same driver. One rider, one cab.")
	return nil
}

func (s *story) rideInMumbai(ctx context.Context, req *onecabv1.BookRideRequest) (*onecabv1.Booking, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	mumbai := s.At(india)
	if _, err := mumbai.Heartbeat(ctx, &onecabv1.HeartbeatRequest{DriverId: driver, CityId: "bom", Location: req.GetPickup()}); err != nil {
		return nil, err
	}
	booked, err := mumbai.BookRide(ctx, req)
	if err != nil {
		return nil, err
	}
	s.say("%s books in Mumbai all the same: %s.", req.GetRiderId(), booked.GetBooking().GetId())
	offers, err := mumbai.WatchDriver(ctx, &onecabv1.WatchDriverRequest{DriverId: driver, CityId: "bom"})
	var news *onecabv1.WatchDriverResponse
	for err == nil && news.GetOffer() == nil {
		news, err = offers.Recv()
	}
	if err != nil {
		return nil, err
	}
	accepted, err := mumbai.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{
		BookingId: booked.GetBooking().GetId(), DriverId: driver, OfferId: news.GetOffer().GetId(),
	})
	if err != nil {
		return nil, err
	}
	s.say("%s, the nearest, gets the offer and accepts. The booking is %s.", driver, booking.StateName(accepted.GetBooking().GetState()))
	return accepted.GetBooking(), nil
}

func asking(req *onecabv1.BookRideRequest, onPartition onecabv1.OnPartition) *onecabv1.BookRideRequest {
	req = proto.CloneOf(req)
	req.OnPartition = onPartition
	return req
}

func (s *story) rejected(ctx context.Context, req *onecabv1.BookRideRequest) error {
	began := time.Now()
	_, err := s.At(europe).BookRide(ctx, req)
	reason, details := apierror.Read(err)
	if reason != apierror.OwnerUnreachable || details[apierror.OwnerAddress] != s.Regions[india].GRPC {
		return expect(false, "a rejection with the owner's address", err)
	}
	s.say("Europe books nothing of its own. It rejects in %d ms: %s, owner at %s.",
		time.Since(began).Milliseconds(), reason, details[apierror.OwnerAddress])
	return nil
}

func (s *story) redirected(ctx context.Context, req *onecabv1.BookRideRequest) error {
	body := protojson.Format(asking(req, onecabv1.OnPartition_ON_PARTITION_REDIRECT))
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Regions[europe].HTTP+"/v1/bookings", strings.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Authorization", "Bearer "+s.Tokens.Backend)
	post.Close = true
	res, err := http.DefaultTransport.RoundTrip(post) // which, unlike a client, does not follow
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	location := res.Header.Get("Location")
	if res.StatusCode != http.StatusTemporaryRedirect || location != s.Regions[india].HTTP+"/v1/bookings" {
		return expect(false, "a redirect to the owner", res.Status)
	}
	s.say("Asked over HTTP to redirect, it answers %d with %s.", res.StatusCode, location)
	return nil
}
