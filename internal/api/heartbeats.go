package api

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/apierror"
	"github.com/onecab/onecab/internal/auth"
	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/fleet"
	"github.com/onecab/onecab/internal/gateway"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/place"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/internal/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const maxHeartbeats = 1000

func (s driverService) checkHeartbeat(req *onecabv1.HeartbeatRequest) error {
	c := checkDriver(req)
	c.city(s.Node, req.GetCityId())
	c.point("location", req.GetLocation(), fleet.MaxLatitude)
	if heading := req.GetHeading(); !(heading >= 0 && heading <= 360) { // NaN too
		c.fail("heading", "must be from 0 to 360, not %v", heading)
	}
	c.time("recordTime", req.GetRecordTime())
	c.vehicleType(&req.VehicleType)
	c.onPartition(req.GetOnPartition())
	return c.err()
}

func (s driverService) Heartbeat(ctx context.Context, req *onecabv1.HeartbeatRequest) (*onecabv1.HeartbeatResponse, error) {
	if err := s.checkHeartbeat(req); err != nil {
		return nil, err
	}
	route := func(req *onecabv1.HeartbeatRequest) (*onecabv1.HeartbeatResponse, error) {
		return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.HeartbeatResponse]{
			City: req.GetCityId(), Request: req, OnPartition: req.GetOnPartition(), ReadOnly: true,
			Serve: func(ctx context.Context) (*onecabv1.HeartbeatResponse, error) {
				results, err := s.beat(ctx, req)
				if err != nil {
					return nil, err
				}
				return &onecabv1.HeartbeatResponse{Offer: results[0].GetOffer(), Booking: results[0].GetBooking(), Released: results[0].GetReleased()}, nil
			},
		})
	}
	res, err := route(req)
	if onTrip := s.forTripCity(ctx, req, res.GetBooking()); onTrip != nil {
		if fromOwner, err := route(onTrip); err == nil {
			return fromOwner, nil
		}
	}
	return res, err
}

// forTripCity readdresses the heartbeat of a driver whose trip began in another
// city, whose owner would otherwise find the driver silent. Else it returns nil.
func (s driverService) forTripCity(ctx context.Context, req *onecabv1.HeartbeatRequest, trip *onecabv1.Booking) *onecabv1.HeartbeatRequest {
	if trip == nil || trip.GetCityId() == req.GetCityId() || gateway.Forwarded(ctx) {
		return nil
	}
	req = proto.CloneOf(req)
	req.CityId, req.OnPartition = trip.GetCityId(), onecabv1.OnPartition_ON_PARTITION_REJECT
	return req
}

func (s driverService) BatchHeartbeat(ctx context.Context, req *onecabv1.BatchHeartbeatRequest) (*onecabv1.BatchHeartbeatResponse, error) {
	beats := req.GetHeartbeats()
	if len(beats) > maxHeartbeats {
		var c check
		c.fail("heartbeats", "must be at most %d, not %d", maxHeartbeats, len(beats))
		return nil, c.err()
	}
	results := make([]*onecabv1.HeartbeatResult, len(beats))
	valid, onTrips := map[int]*onecabv1.HeartbeatRequest{}, map[int]*onecabv1.HeartbeatRequest{}
	for i, beat := range beats {
		if err := s.checkHeartbeat(beat); err != nil {
			results[i] = failedHeartbeat(beat, err)
		} else {
			valid[i] = beat
		}
	}
	// A forward is one city's share. It fails whole, so that its sender can follow a move.
	if err := s.routeHeartbeats(ctx, valid, results); err != nil && gateway.Forwarded(ctx) {
		return nil, err
	}
	for i, beat := range valid {
		if onTrip := s.forTripCity(ctx, beat, results[i].GetBooking()); onTrip != nil {
			onTrips[i] = onTrip
		}
	}
	_ = s.routeHeartbeats(ctx, onTrips, results)
	return &onecabv1.BatchHeartbeatResponse{Results: results}, nil
}

// routeHeartbeats sends each city's share of a batch to its owner, all at once.
// A failure replaces no earlier result; one of them is also returned.
func (s driverService) routeHeartbeats(ctx context.Context, beats map[int]*onecabv1.HeartbeatRequest, results []*onecabv1.HeartbeatResult) error {
	type share struct {
		city        string
		onPartition onecabv1.OnPartition
	}
	shares := map[share][]int{}
	for i := range results {
		if beat := beats[i]; beat != nil {
			key := share{beat.GetCityId(), beat.GetOnPartition()}
			shares[key] = append(shares[key], i)
		}
	}
	var group errgroup.Group
	for key, indexes := range shares {
		group.Go(func() error {
			req := &onecabv1.BatchHeartbeatRequest{}
			for _, i := range indexes {
				req.Heartbeats = append(req.Heartbeats, beats[i])
			}
			res, err := gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.BatchHeartbeatResponse]{
				City: key.city, Request: req, OnPartition: key.onPartition, ReadOnly: true,
				Serve: func(ctx context.Context) (*onecabv1.BatchHeartbeatResponse, error) {
					results, err := s.beat(ctx, req.GetHeartbeats()...)
					return &onecabv1.BatchHeartbeatResponse{Results: results}, err
				},
			})
			for n, i := range indexes {
				if err == nil {
					results[i] = res.GetResults()[n]
				} else if results[i] == nil {
					results[i] = failedHeartbeat(beats[i], Translate(ctx, err))
				}
			}
			return err
		})
	}
	return group.Wait()
}

func failedHeartbeat(beat *onecabv1.HeartbeatRequest, err error) *onecabv1.HeartbeatResult {
	return &onecabv1.HeartbeatResult{
		DriverId: beat.GetDriverId(),
		Error: &onecabv1.HeartbeatResult_Error{
			Reason:  string(cmp.Or(apierror.ReasonOf(err), apierror.Unavailable)),
			Message: status.Convert(err).Message(),
		},
	}
}

// beat stores heartbeats for cities of this region.
func (s driverService) beat(ctx context.Context, reqs ...*onecabv1.HeartbeatRequest) ([]*onecabv1.HeartbeatResult, error) {
	drivers := make([]string, len(reqs))
	for i, req := range reqs {
		drivers[i] = req.GetDriverId()
	}
	states, err := s.Store.Drivers(ctx, drivers...)
	if err != nil {
		return nil, err
	}
	var (
		now     = s.Store.Now()
		beats   = make([]fleet.Beat, len(reqs))
		results = make([]*onecabv1.HeartbeatResult, len(reqs))
		moved   []wake.Topic
	)
	for i, req := range reqs {
		at := fleet.Position{Point: place.FromAPI(req.GetLocation()), Heading: req.GetHeading(), Recorded: now}
		// A phone whose clock runs ahead must not shut out its later positions.
		if recorded := req.GetRecordTime(); recorded != nil && recorded.AsTime().Before(now) {
			at.Recorded = recorded.AsTime()
		}
		beats[i] = fleet.Beat{Pool: fleet.Pool{City: req.GetCityId(), VehicleType: req.GetVehicleType()}, Driver: drivers[i], Position: at, Free: !states[i].Busy()}
		results[i] = driverView(drivers[i], states[i])
		if trip := results[i].GetBooking(); trip != nil {
			moved = append(moved, wake.Booking(trip.GetId()))
		}
	}
	if err := s.Fleet.Heartbeat(ctx, beats...); err != nil {
		return nil, err
	}
	if len(moved) > 0 {
		s.Hub.Notify(moved...)
	}
	return results, nil
}

func driverView(driver string, state store.DriverState) *onecabv1.HeartbeatResult {
	view := &onecabv1.HeartbeatResult{DriverId: driver, Released: state.Released.View()}
	if state.Driving != nil {
		view.Booking = state.Driving.View()
	} else if state.Offered != nil {
		view.Offer = state.Offered.OfferView()
	}
	return view
}

func (s driverService) GoOffline(ctx context.Context, req *onecabv1.GoOfflineRequest) (*onecabv1.GoOfflineResponse, error) {
	c := checkDriver(req)
	c.city(s.Node, req.GetCityId())
	if c.onPartition(req.GetOnPartition()); c.err() != nil {
		return nil, c.err()
	}
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.GoOfflineResponse]{
		City: req.GetCityId(), Request: req, OnPartition: req.GetOnPartition(),
		Serve: func(ctx context.Context) (*onecabv1.GoOfflineResponse, error) {
			return &onecabv1.GoOfflineResponse{}, s.goOffline(ctx, req.GetCityId(), req.GetDriverId())
		},
	})
}

func (s driverService) goOffline(ctx context.Context, city, driver string) error {
	if err := s.Fleet.GoOffline(ctx, city, driver); err != nil {
		return err
	}
	states, err := s.Store.Drivers(ctx, driver)
	if err != nil || states[0].Offered == nil || states[0].Offered.ID.City != city {
		return err
	}
	offer, _ := states[0].Offered.StandingOffer()
	err = s.Store.Try(ctx, &ledger.Change{ID: states[0].Offered.ID, Actor: auth.Caller(ctx).Subject, Step: ledger.Decline(driver, offer.OfferID)})
	if _, ended := errors.AsType[*booking.OfferError](err); ended {
		return nil
	}
	return err
}

func (s driverService) WatchDriver(req *onecabv1.WatchDriverRequest, stream grpc.ServerStreamingServer[onecabv1.WatchDriverResponse]) error {
	c := checkDriver(req)
	if c.city(s.Node, req.GetCityId()); c.err() != nil {
		return c.err()
	}
	return gateway.Watch(s.Gateway, stream, gateway.Feed[onecabv1.WatchDriverResponse]{
		City: req.GetCityId(), Request: req, Topic: wake.Driver(req.GetDriverId()),
		Read: func(ctx context.Context, stale bool) (*onecabv1.WatchDriverResponse, error) {
			states, err := s.Store.Drivers(ctx, req.GetDriverId())
			if err != nil {
				return nil, err
			}
			view := driverView(req.GetDriverId(), states[0])
			return &onecabv1.WatchDriverResponse{Offer: view.GetOffer(), Booking: view.GetBooking(), Released: view.GetReleased(), Stale: stale}, nil
		},
	})
}
