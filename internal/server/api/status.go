package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/server/readlimit"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// countTimeout lets a status say what is wrong before its caller gives up on it.
const countTimeout = 2 * time.Second

type adminService struct {
	onecabv1.UnimplementedAdminServiceServer

	gateway      *gateway.Gateway
	cities       *directory
	replica      *replica
	writer       *writer
	reads        *readlimit.Limiter
	store        *store.Store
	fleet        *fleet.Fleet
	mesh         *peer.Mesh
	mover        *ownership.Mover
	cuts         *link.Cuts
	health       *health.Monitor
	metrics      *telemetry.Metrics
	logRetention time.Duration
}

func (s *adminService) GetStatus(ctx context.Context, req *onecabv1.GetStatusRequest) (*onecabv1.GetStatusResponse, error) {
	var c check
	region := cmp.Or(req.GetRegion(), s.store.Region())
	if c.region(s.cities.topology, "region", region); c.err() != nil {
		return nil, c.err()
	}
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.GetStatusResponse]{
		Region: region, Request: req, ReadOnly: true,
		Serve: func(ctx context.Context) (*onecabv1.GetStatusResponse, error) {
			ctx, cancel := context.WithTimeout(ctx, countTimeout)
			defer cancel()
			return s.status(ctx), nil
		},
	})
}

func (s *adminService) status(ctx context.Context) *onecabv1.GetStatusResponse {
	res, err := s.counts(ctx)
	if err != nil {
		res = &onecabv1.GetStatusResponse{CountsUnknown: true}
	}
	res.Region, res.Version, res.Cities, res.Links, res.Nodes = s.store.Region(), release.Version(), s.cities.all(), s.links(), s.health.Nodes()
	res.Lagging = s.health.Lagging(release.CurrentFormat, s.cities.topology.RegionNames()...)
	res.Alarms = slices.Concat(health.Alarms(res.GetRegion(), res.GetNodes()), s.mesh.Alarms(), res.GetAlarms())
	s.metrics.Describe(res, time.Now())
	return res
}

// counts reads the part of a status that is stored.
func (s *adminService) counts(ctx context.Context) (*onecabv1.GetStatusResponse, error) {
	var (
		res   onecabv1.GetStatusResponse
		reads errgroup.Group
	)
	reads.Go(func() error {
		census, err := s.store.Queues.Census(ctx, s.store.Ledger.Tenures().OwnedBy(s.store.Region())...)
		res.ActiveBookings, res.UnjudgedBookings = census.Matching+census.Cabs, census.Unsettled
		return err
	})
	reads.Go(func() (err error) {
		if res.DuplicateActiveTrips, err = s.store.Bookings.DuplicateTrips(ctx); err != nil {
			return err
		}
		if res.OpenConflicts, err = s.store.Conflicts.CountOpen(ctx); err != nil {
			return err
		}
		payments, dueSince, err := s.store.Queues.Backlog(ctx)
		if err != nil {
			return err
		}
		if res.UnsettledPayments = payments; payments > 0 {
			res.PaymentDelaySeconds = max(0, s.store.Now().Sub(dueSince).Seconds())
		}
		res.Alarms, err = s.store.Alarms.Latest(ctx)
		return err
	})
	return &res, reads.Wait()
}

func optionalTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
