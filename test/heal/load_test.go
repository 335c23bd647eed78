package heal_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/wake"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// load keeps rides going in Mumbai through every region. No call is tried twice.
type load struct {
	c        cluster
	workers  sync.WaitGroup
	stopping atomic.Bool

	mu        sync.Mutex
	calls     int
	slowest   time.Duration
	failed    error
	completed []string
}

func (c cluster) startLoad(pairsPerRegion int) *load {
	l := &load{c: c}
	for _, region := range c.Names {
		for i := range pairsPerRegion {
			l.workers.Go(func() { l.work(c.At(region), fmt.Sprintf("%s-%d", region, i)) })
		}
	}
	c.t.Cleanup(l.workers.Wait)
	return l
}

// work plays one rider and one driver, who have a vehicle type to themselves.
func (l *load) work(api *client.Client, name string) {
	for n := 0; !l.stopping.Load(); n++ {
		id, err := l.ride(api, name, strconv.Itoa(n))
		l.mu.Lock()
		l.completed, l.failed = append(l.completed, id), errors.Join(l.failed, err)
		l.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (l *load) ride(api *client.Client, name, key string) (id string, err error) {
	ctx, cancel := context.WithTimeout(l.c.t.Context(), tc.Patience)
	defer cancel()
	req := tc.Request("bom", name, key)
	req.VehicleType = name
	id = timed(ctx, l, &err, api.BookRide, req).GetBooking().GetId()

	var offer *onecabv1.Offer
	beat := &onecabv1.HeartbeatRequest{DriverId: name, CityId: "bom", Location: req.GetPickup(), VehicleType: name}
	for err == nil && offer == nil {
		offer = timed(ctx, l, &err, api.Heartbeat, beat).GetOffer()
		err = cmp.Or(err, wake.Sleep(ctx, 10*time.Millisecond))
	}
	timed(ctx, l, &err, api.AcceptOffer, &onecabv1.AcceptOfferRequest{BookingId: id, DriverId: name, OfferId: offer.GetId()})
	timed(ctx, l, &err, api.Arrive, &onecabv1.ArriveRequest{BookingId: id, DriverId: name})
	timed(ctx, l, &err, api.GetBooking, &onecabv1.GetBookingRequest{BookingId: id})
	timed(ctx, l, &err, api.StartTrip, &onecabv1.StartTripRequest{BookingId: id, DriverId: name})
	timed(ctx, l, &err, api.CompleteTrip, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: name})
	return id, err
}

// timed makes a call, unless an earlier one has failed.
func timed[Req, Res, Option any](ctx context.Context, l *load, failed *error, call func(context.Context, Req, ...Option) (Res, error), req Req) (res Res) {
	if *failed != nil {
		return res
	}
	began := time.Now()
	res, err := call(ctx, req)
	took := time.Since(began)
	if err != nil {
		*failed = fmt.Errorf("%T %v: %w", req, req, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls, l.slowest = l.calls+1, max(l.slowest, took)
	return res
}

func (l *load) progress() (rides int, failed error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.completed), l.failed
}

// awaitRides returns once n more rides are complete.
func (l *load) awaitRides(n int) {
	l.c.t.Helper()
	before, _ := l.progress()
	tc.Await(l.c.t, func(t *assert.CollectT) {
		rides, failed := l.progress()
		require.True(t, rides >= before+n || failed != nil, "the rides have stalled")
	})
	_, failed := l.progress()
	require.NoError(l.c.t, failed)
}

// stop lets the rides under way finish, and requires that no call failed.
func (l *load) stop() {
	l.c.t.Helper()
	l.stopping.Store(true)
	l.workers.Wait()
	require.NoError(l.c.t, l.failed)
}

func (c cluster) moveTo(region string) {
	c.t.Helper()
	out := c.Run("city", "move", "bom", "--to", region, "--yes")
	require.Zero(c.t, out.Status, out.Stderr)
}

// moveInCircles hands Mumbai from region to region, and calls between after each move.
func (c cluster) moveInCircles(moves int, between func()) {
	c.t.Helper()
	for i := range moves {
		c.moveTo(c.Names[(i+1)%len(c.Names)])
		between()
	}
}
