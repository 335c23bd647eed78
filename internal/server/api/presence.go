package api

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/paulmach/orb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/dispatch"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// resumesAtOnce keeps one batch from taking every connection to the database.
const resumesAtOnce = 4

// noFix reports whether a location is what a phone sends when it has none: nothing,
// zeros, NaN or iOS's kCLLocationCoordinate2DInvalid.
func noFix(p *onecabv1.Point) bool {
	at := booking.Location(p)
	return at == orb.Point{} || at == orb.Point{-180, -180} || math.IsNaN(at.Lon()) || math.IsNaN(at.Lat())
}

// reported returns a heartbeat's position as fleet.Beat takes it.
func reported(req *onecabv1.HeartbeatRequest) fleet.Position {
	at := fleet.Position{Heading: math.NaN()}
	if !noFix(req.GetLocation()) {
		at.Point = booking.Location(req.GetLocation())
	}
	if req.GetHeading() >= 0 { // iOS gives a negative one for unknown
		at.Heading = math.Mod(req.GetHeading(), 360)
	}
	if req.GetRecordTime() != nil {
		at.Recorded = req.GetRecordTime().AsTime()
	}
	return at
}

// beat stores heartbeats for cities of this region.
func (s *driverService) beat(ctx context.Context, reqs ...*onecabv1.HeartbeatRequest) ([]*onecabv1.HeartbeatResult, error) {
	drivers, beats, tenures := make([]string, len(reqs)), make([]fleet.Beat, len(reqs)), s.cities.tenures()
	for i, req := range reqs {
		pool := fleet.Pool{City: req.GetCityId(), VehicleType: req.GetVehicleType()}
		drivers[i] = req.GetDriverId()
		beats[i] = fleet.Beat{Pool: pool, Epoch: tenures[pool.City].Epoch, Driver: drivers[i], Position: reported(req)}
	}
	states, err := s.store.Bookings.Drivers(ctx, drivers...)
	if err != nil {
		// They are signs of life even so. Else an outage of PostgreSQL would end with
		// every driver looking silent, and losing their ride.
		_, _ = s.fleet.Heartbeat(context.WithoutCancel(ctx), beats...)
		return nil, err
	}
	for i, state := range states {
		b := &beats[i]
		b.Free = !state.Busy()
		b.OnTrip = state.Driving != nil && state.Driving.ID.City == b.City
		b.Sought = state.Offered != nil && state.Offered.ID.City != b.City
	}
	cities, err := s.fleet.Heartbeat(ctx, beats...)
	if err != nil {
		return nil, err
	}
	s.resumeTrips(ctx, beats, states)

	var (
		results = make([]*onecabv1.HeartbeatResult, len(reqs))
		moved   []wake.Topic
		freed   []fleet.Beat
	)
	for _, i := range withdrawOffers(ctx, s.store, s.cities.owns, states, cities) {
		beats[i].Free, beats[i].Sought = states[i].Driving == nil, false
		freed = append(freed, beats[i])
	}
	if len(freed) > 0 {
		_, _ = s.fleet.Heartbeat(ctx, freed...) // else the next heartbeat frees them
	}
	for i, state := range states {
		if results[i] = driverView(drivers[i], state, cities[i]); state.Driving != nil {
			moved = append(moved, wake.Booking(state.Driving.ID.String()))
		}
	}
	if len(moved) > 0 {
		s.hub.Notify(moved...)
	}
	return results, nil
}

// resumeTrips ends the review of rides whose silent drivers have returned, and brings
// states up to date. The next heartbeat repeats what fails.
func (s *driverService) resumeTrips(ctx context.Context, beats []fleet.Beat, states []storage.DriverState) {
	var group errgroup.Group
	group.SetLimit(resumesAtOnce)
	for i := range states {
		if trip := states[i].Driving; beats[i].OnTrip && trip.MayResume() {
			group.Go(func() (err error) {
				states[i].Driving, err = s.store.Ledger.Resume(ctx, trip, auth.Caller(ctx).Subject)
				return err
			})
		}
	}
	_ = group.Wait()
}

// withdrawOffers takes back the region's offers to drivers who are now in other cities,
// or in none, and returns the indexes of those drivers. What fails is left to lapse.
func withdrawOffers(ctx context.Context, st *store.Store, owns func(city string) bool, states []storage.DriverState, cities []string) (freed []int) {
	var (
		commands []ledger.Command
		indexes  []int
	)
	for i, state := range states {
		if b := state.Offered; b != nil && b.ID.City != cities[i] && owns(b.ID.City) {
			commands, indexes = append(commands, dispatch.Withdraw(b.ID, b.Engaged())), append(indexes, i)
		}
	}
	if len(commands) == 0 {
		return nil
	}
	for i, err := range st.Ledger.CommitAll(ctx, commands) {
		if err == nil {
			freed = append(freed, indexes[i])
		}
	}
	return freed
}

// driverView is what a driver who is in a city, or in none, is told.
func driverView(driver string, state storage.DriverState, city string) *onecabv1.HeartbeatResult {
	view := &onecabv1.HeartbeatResult{DriverId: driver, Released: state.Released.View()}
	if state.Driving != nil {
		view.Booking = state.Driving.DriverView()
	} else if state.Offered != nil && state.Offered.ID.City == city {
		view.Offer = state.Offered.OfferView()
	}
	return view
}

func (s *driverService) GoOffline(ctx context.Context, req *onecabv1.GoOfflineRequest) (*onecabv1.GoOfflineResponse, error) {
	c := checkDriver(req)
	c.city(s.cities, req.GetCityId())
	if c.onPartition(req.GetOnPartition()); c.err() != nil {
		return nil, c.err()
	}
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.GoOfflineResponse]{
		City: req.GetCityId(), Request: req, OnPartition: req.GetOnPartition(),
		Serve: func(ctx context.Context) (*onecabv1.GoOfflineResponse, error) {
			return &onecabv1.GoOfflineResponse{}, s.goOffline(ctx, req.GetCityId(), req.GetDriverId())
		},
	})
}

func (s *driverService) goOffline(ctx context.Context, city, driver string) error {
	if err := s.fleet.GoOffline(ctx, city, driver); err != nil {
		return err
	}
	states, err := s.store.Bookings.Drivers(ctx, driver)
	if err != nil || states[0].Offered == nil {
		return err
	}
	offered := states[0].Offered
	if offered.ID.City != city && !s.cities.owns(offered.ID.City) {
		return nil // its owner hears of the move
	}
	offer, _ := offered.StandingOffer()
	err = s.store.Ledger.Submit(ctx, &ledger.ChangeBooking{ID: offered.ID, Actor: auth.Caller(ctx).Subject, Step: ledger.Decline(driver, offer.OfferID)})
	if _, ended := errors.AsType[*booking.OfferError](err); ended {
		return nil
	}
	return err
}

func (s *driverService) WatchDriver(req *onecabv1.WatchDriverRequest, stream grpc.ServerStreamingServer[onecabv1.WatchDriverResponse]) error {
	c := checkDriver(req)
	if c.city(s.cities, req.GetCityId()); c.err() != nil {
		return c.err()
	}
	driver := req.GetDriverId()
	return gateway.Watch(s.gateway, stream, gateway.Feed[onecabv1.WatchDriverResponse]{
		City: req.GetCityId(), Request: req, Topic: wake.Driver(driver),
		Read: func(ctx context.Context, stale bool) (*onecabv1.WatchDriverResponse, error) {
			states, err := s.store.Bookings.Drivers(ctx, driver)
			if err != nil {
				return nil, err
			}
			// An offer of the stream's own city is withdrawn if the driver leaves it. Another
			// city's is shown if the driver has moved there since the stream was opened.
			city := req.GetCityId()
			if offered := states[0].Offered; offered != nil && offered.ID.City != city {
				current, _ := s.fleet.CityOf(ctx, driver)
				city = cmp.Or(current, city)
			}
			view := driverView(driver, states[0], city)
			return &onecabv1.WatchDriverResponse{Offer: view.GetOffer(), Booking: view.GetBooking(), Released: view.GetReleased(), Stale: stale}, nil
		},
	})
}
