package api

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const maxHeartbeats = 1000

func (s *driverService) checkHeartbeat(req *onecabv1.HeartbeatRequest) error {
	c := checkDriver(req)
	c.city(s.cities, req.GetCityId())
	if !noFix(req.GetLocation()) {
		c.point("location", req.GetLocation(), fleet.MaxLatitude)
	}
	if heading := req.GetHeading(); heading > 360 {
		c.fail("heading", "must be from 0 to 360, or negative for unknown, not %v", heading)
	}
	c.time("recordTime", req.GetRecordTime())
	c.vehicleType(&req.VehicleType)
	c.onPartition(req.GetOnPartition())
	return c.err()
}

func (s *driverService) Heartbeat(ctx context.Context, req *onecabv1.HeartbeatRequest) (*onecabv1.HeartbeatResponse, error) {
	if err := s.checkHeartbeat(req); err != nil {
		return nil, err
	}
	route := func(req *onecabv1.HeartbeatRequest) (*onecabv1.HeartbeatResponse, error) {
		return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.HeartbeatResponse]{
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
func (s *driverService) forTripCity(ctx context.Context, req *onecabv1.HeartbeatRequest, trip *onecabv1.Booking) *onecabv1.HeartbeatRequest {
	if trip == nil || trip.GetCityId() == req.GetCityId() || gateway.Forwarded(ctx) {
		return nil
	}
	req = proto.CloneOf(req)
	req.CityId, req.OnPartition = trip.GetCityId(), onecabv1.OnPartition_ON_PARTITION_REJECT
	return req
}

func (s *driverService) BatchHeartbeat(ctx context.Context, req *onecabv1.BatchHeartbeatRequest) (*onecabv1.BatchHeartbeatResponse, error) {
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
	overtaken := s.overtaken(valid)
	earlier := map[int]*onecabv1.HeartbeatRequest{}
	for i := range overtaken {
		earlier[i] = valid[i]
		delete(valid, i)
	}
	// A forwarded batch is for one city. It fails as a whole, so that the sender learns
	// if the city has moved.
	if err := cmp.Or(s.routeHeartbeats(ctx, earlier, results), s.routeHeartbeats(ctx, valid, results)); err != nil && gateway.Forwarded(ctx) {
		return nil, err
	}
	for i, beat := range valid {
		if onTrip := s.forTripCity(ctx, beat, results[i].GetBooking()); onTrip != nil {
			onTrips[i] = onTrip
		}
	}
	_ = s.routeHeartbeats(ctx, onTrips, results)
	for i, newest := range overtaken {
		if results[i].GetError() == nil {
			results[i].Offer = results[newest].GetOffer()
		}
	}
	return &onecabv1.BatchHeartbeatResponse{Results: results}, nil
}

// overtaken finds the heartbeats whose driver has a newer one for another city in the
// same batch, and maps each to that one's index. They are stored first: cities are
// served concurrently, so an older heartbeat could otherwise be stored last.
func (s *driverService) overtaken(beats map[int]*onecabv1.HeartbeatRequest) map[int]int {
	now := s.store.Now()
	timeOf := func(i int) time.Time {
		if recorded := beats[i].GetRecordTime(); recorded != nil {
			return recorded.AsTime()
		}
		return now
	}
	newest := make(map[string]int, len(beats))
	for i, beat := range beats {
		if n, seen := newest[beat.GetDriverId()]; !seen || cmp.Or(timeOf(i).Compare(timeOf(n)), i-n) > 0 {
			newest[beat.GetDriverId()] = i
		}
	}
	if len(newest) == len(beats) {
		return nil
	}
	overtaken := map[int]int{}
	for i, beat := range beats {
		if n := newest[beat.GetDriverId()]; beats[n].GetCityId() != beat.GetCityId() {
			overtaken[i] = n
		}
	}
	return overtaken
}

// routeHeartbeats sends each city's part of a batch to its owner, all at once.
// A failure replaces no earlier result; one of them is also returned.
func (s *driverService) routeHeartbeats(ctx context.Context, beats map[int]*onecabv1.HeartbeatRequest, results []*onecabv1.HeartbeatResult) error {
	type part struct {
		city        string
		onPartition onecabv1.OnPartition
	}
	parts := map[part][]int{}
	for i := range results {
		if beat := beats[i]; beat != nil {
			key := part{beat.GetCityId(), beat.GetOnPartition()}
			parts[key] = append(parts[key], i)
		}
	}
	var group errgroup.Group
	for key, indexes := range parts {
		group.Go(func() error {
			req := &onecabv1.BatchHeartbeatRequest{}
			for _, i := range indexes {
				req.Heartbeats = append(req.Heartbeats, beats[i])
			}
			res, err := gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.BatchHeartbeatResponse]{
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
