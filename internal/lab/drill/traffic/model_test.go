package traffic

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// model is as much of a cluster as decides how thick traffic is: calls hang until a
// cut is noticed, copies stand still, offers wait for a barrier and then for their one
// driver, and the sides of a split know nothing of each other.
type model struct {
	*history.History
	mu    sync.Mutex
	sides map[[2]string]*side // by city, and by its former owner in a split
}

type side struct {
	open    []*modelRide
	rides   map[string]*modelRide
	drivers map[string]bool // those that have an offer or a ride
}

type modelRide struct {
	*onecabv1.Booking
	offerFrom time.Duration
	offeredTo string
}

const (
	noticeCut   = 2 * time.Second
	barrierWait = time.Second
)

func (m *model) now() time.Duration { return time.Since(m.Began) }

func (m *model) underWay(is func(plan.Step) bool) (plan.Step, bool) {
	for _, s := range m.Plan.Timeline {
		if s.At <= m.now() && m.now() < s.At+s.For && is(s) {
			return s, true
		}
	}
	return plan.Step{}, false
}

func (m *model) fault(from, to string) (plan.Step, bool) {
	return m.underWay(func(s plan.Step) bool {
		links := s.Links(m.Regions)
		return slices.Contains(links, [2]string{from, to}) || s.Do != plan.CutOneWay && slices.Contains(links, [2]string{to, from})
	})
}

// owner returns who serves a city for a region, and whether that is a former owner.
func (m *model) owner(region, city string) (owner string, former bool) {
	owner = m.Owners[city]
	for _, s := range m.Plan.Timeline {
		if city != m.Plan.City || !s.Do.Moves() || s.At > m.now() {
			continue
		}
		if cut, apart := m.fault(region, s.To); apart && region == owner && cut.At <= s.At {
			return owner, true
		}
		owner = s.To
	}
	return owner, false
}

// serve takes a call from a region to the side that serves its city there.
func (m *model) serve(region, city string, do func(*side) *client.Error) *client.Error {
	time.Sleep(10 * time.Millisecond)
	owner, former := m.owner(region, city)
	if _, down := m.underWay(func(s plan.Step) bool {
		return s.Do == plan.RestartDatabase || s.Do.LocalOnly() && s.Do != plan.WrongClock && s.Region == owner
	}); down {
		return &client.Error{Reason: client.Unavailable, MayHaveTakenEffect: true}
	}
	if cut, faulty := m.fault(region, owner); cut.Do == plan.Delay {
		time.Sleep(cut.By)
	} else if faulty {
		time.Sleep(cut.At + noticeCut - m.now())
		return &client.Error{Reason: client.OwnerUnreachable, Details: map[string]string{apierror.OwnerRegion: owner}}
	}
	key := [2]string{city}
	if former {
		key[1] = owner
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sides[key] == nil {
		m.sides[key] = &side{rides: map[string]*modelRide{}, drivers: map[string]bool{}}
	}
	return do(m.sides[key])
}

func (m *model) at(region string) *client.Client {
	door := modelRegion{model: m, region: region}
	return &client.Client{BookingServiceClient: door, DriverServiceClient: door}
}

type modelRegion struct {
	onecabv1.BookingServiceClient
	onecabv1.DriverServiceClient
	*model
	region string
}

func failed(failure *client.Error) error {
	if failure == nil {
		return nil
	}
	return failure
}

func (r modelRegion) BookRide(_ context.Context, req *onecabv1.BookRideRequest, _ ...grpc.CallOption) (*onecabv1.BookRideResponse, error) {
	city, res := modelCities[int(req.GetPickup().GetLatitude())], &onecabv1.BookRideResponse{}
	id := city + req.GetRiderId() + req.GetIdempotencyKey()
	return res, failed(r.serve(r.region, city, func(s *side) *client.Error {
		if s.rides[id] == nil {
			if i := slices.IndexFunc(s.open, func(b *modelRide) bool { return b.RiderId == req.GetRiderId() }); i >= 0 {
				return &client.Error{Reason: client.RiderHasActiveBooking, Details: map[string]string{apierror.ActiveBooking: s.open[i].Id}}
			}
			s.rides[id] = &modelRide{offerFrom: r.now(), Booking: &onecabv1.Booking{
				Id: id, RiderId: req.GetRiderId(), IdempotencyKey: req.GetIdempotencyKey(), CityId: city, VehicleType: req.GetVehicleType(),
				Metadata: req.GetMetadata(), State: onecabv1.BookingState_BOOKING_STATE_MATCHING,
			}}
			if _, slow := r.underWay(func(s plan.Step) bool { return s.Do.OnLinks() }); slow {
				s.rides[id].offerFrom += barrierWait
			}
			s.open = append(s.open, s.rides[id])
		}
		res.Booking = proto.CloneOf(s.rides[id].Booking)
		return nil
	}))
}

func (r modelRegion) Heartbeat(_ context.Context, req *onecabv1.HeartbeatRequest, _ ...grpc.CallOption) (*onecabv1.HeartbeatResponse, error) {
	driver, res := req.GetDriverId(), &onecabv1.HeartbeatResponse{}
	return res, failed(r.serve(r.region, req.GetCityId(), func(s *side) *client.Error {
		for _, b := range s.open {
			switch {
			case b.DriverId == driver:
				res.Booking = proto.CloneOf(b.Booking)
			case b.offeredTo == driver:
				res.Offer = &onecabv1.Offer{BookingId: b.Id}
			case b.offeredTo == "" && !s.drivers[driver] && b.VehicleType == req.GetVehicleType() && b.offerFrom <= r.now():
				b.offeredTo, s.drivers[driver] = driver, true // which the next heartbeat shows
			}
		}
		return nil
	}))
}

// advance puts a booking in a state, unless that is unspecified or the ride is over.
func (r modelRegion) advance(id string, to onecabv1.BookingState) (b *onecabv1.Booking, failure *client.Error) {
	failure = r.serve(r.region, id[:3], func(s *side) *client.Error {
		ride := s.rides[id]
		if ride == nil {
			return &client.Error{Reason: client.BookingNotFound}
		}
		if i := slices.Index(s.open, ride); i >= 0 && to != onecabv1.BookingState_BOOKING_STATE_UNSPECIFIED {
			if ride.State, ride.DriverId = to, ride.offeredTo; history.BookingOf(ride.Booking).State.Ended() {
				s.open, s.drivers[ride.offeredTo] = slices.Delete(s.open, i, i+1), false
			}
		}
		b = proto.CloneOf(ride.Booking)
		return nil
	})
	return b, failure
}

func (r modelRegion) GetBooking(_ context.Context, req *onecabv1.GetBookingRequest, _ ...grpc.CallOption) (*onecabv1.GetBookingResponse, error) {
	id := req.GetBookingId()
	b, failure := r.advance(id, onecabv1.BookingState_BOOKING_STATE_UNSPECIFIED)
	if failure != nil && failure.Reason == client.OwnerUnreachable {
		return &onecabv1.GetBookingResponse{Stale: true, Booking: &onecabv1.Booking{Id: id, CityId: id[:3], State: onecabv1.BookingState_BOOKING_STATE_ASSIGNED}}, nil
	}
	return &onecabv1.GetBookingResponse{Booking: b}, failed(failure)
}

func (r modelRegion) CancelBooking(_ context.Context, req *onecabv1.CancelBookingRequest, _ ...grpc.CallOption) (*onecabv1.CancelBookingResponse, error) {
	b, failure := r.advance(req.GetBookingId(), onecabv1.BookingState_BOOKING_STATE_CANCELLED)
	return &onecabv1.CancelBookingResponse{Booking: b}, failed(failure)
}

func (r modelRegion) AcceptOffer(_ context.Context, req *onecabv1.AcceptOfferRequest, _ ...grpc.CallOption) (*onecabv1.AcceptOfferResponse, error) {
	b, failure := r.advance(req.GetBookingId(), onecabv1.BookingState_BOOKING_STATE_ASSIGNED)
	return &onecabv1.AcceptOfferResponse{Booking: b}, failed(failure)
}

func (r modelRegion) Arrive(_ context.Context, req *onecabv1.ArriveRequest, _ ...grpc.CallOption) (*onecabv1.ArriveResponse, error) {
	b, failure := r.advance(req.GetBookingId(), onecabv1.BookingState_BOOKING_STATE_ARRIVED)
	return &onecabv1.ArriveResponse{Booking: b}, failed(failure)
}

func (r modelRegion) StartTrip(_ context.Context, req *onecabv1.StartTripRequest, _ ...grpc.CallOption) (*onecabv1.StartTripResponse, error) {
	b, failure := r.advance(req.GetBookingId(), onecabv1.BookingState_BOOKING_STATE_IN_TRIP)
	return &onecabv1.StartTripResponse{Booking: b}, failed(failure)
}

func (r modelRegion) CompleteTrip(_ context.Context, req *onecabv1.CompleteTripRequest, _ ...grpc.CallOption) (*onecabv1.CompleteTripResponse, error) {
	b, failure := r.advance(req.GetBookingId(), onecabv1.BookingState_BOOKING_STATE_COMPLETED)
	return &onecabv1.CompleteTripResponse{Booking: b}, failed(failure)
}
