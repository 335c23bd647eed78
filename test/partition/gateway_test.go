package partition_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestACutOffOwnersBookingsAreAnsweredFromTheCopy(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	ctx, europe := tc.Context(t), c.At(tc.Europe)
	id := c.In(tc.Europe).Book("bom", "rider", "key").GetId()
	watch, err := europe.WatchBooking(ctx, &onecabv1.WatchBookingRequest{BookingId: id})
	require.NoError(t, err)
	require.False(t, tc.Until(t, watch, func(*onecabv1.WatchBookingResponse) bool { return true }).GetStale())
	c.AwaitAgreement()
	c.Isolate(tc.India)
	c.In(tc.India).Cancel(id)
	unseen := c.In(tc.India).Book("bom", "another rider", "key").GetId()

	tc.Until(t, watch, (*onecabv1.WatchBookingResponse).GetStale)
	read, err := europe.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: id})
	require.NoError(t, err)
	require.True(t, read.GetStale())
	require.Equal(t, booking.Matching, read.GetBooking().GetState())
	retry, err := europe.BookRide(ctx, tc.Request("bom", "rider", "key"))
	require.NoError(t, err)
	require.True(t, retry.GetStale() && retry.GetReplayed())
	listed, err := europe.ListBookings(ctx, &onecabv1.ListBookingsRequest{})
	require.NoError(t, err)
	require.Len(t, listed.GetBookings(), 1)
	require.Equal(t, []string{tc.India}, listed.GetUnreachableRegions())

	changed := tc.Request("bom", "rider", "key")
	changed.VehicleType = "xl"
	_, err = europe.BookRide(ctx, changed)
	require.ErrorIs(t, err, client.IdempotencyKeyReused)
	_, err = europe.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: unseen})
	require.ErrorIs(t, err, client.OwnerUnreachable, "a copy cannot say that there is no such booking")
	refused := c.HTTP(tc.Europe, "POST /v1/bookings/"+id+":cancel", "")
	require.Equal(t, []any{http.StatusServiceUnavailable, "1", c.Regions[tc.India].GRPC, "1s"},
		[]any{refused.Status, refused.Header.Get("Retry-After"), refused.Get("details", 0, "metadata", "ownerAddress"), refused.Get("details", 1, "retryDelay")})
	redirected := c.HTTP(tc.Europe, "POST /v1/bookings/"+id+":cancel", `{"onPartition": "ON_PARTITION_REDIRECT"}`)
	require.Equal(t, c.Regions[tc.India].HTTP+"/v1/bookings/"+id+":cancel", redirected.Header.Get("Location"))

	brief, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	_, err = europe.CancelBooking(brief, &onecabv1.CancelBookingRequest{BookingId: id, OnPartition: onecabv1.OnPartition_ON_PARTITION_PARK})
	require.ErrorIs(t, err, client.OwnerUnreachable, "a parked call ends with the owner's address, not a bare timeout")
	require.Zero(t, c.Node(tc.Europe).Metric(t, "onecab_peer_reachable", tc.India))
	require.Greater(t, c.Node(tc.Europe).Metric(t, "onecab_replication_lag_seconds", tc.India), 4.0)

	// The Go client follows the hint to the owner, which it was never told of.
	hinted, err := client.New([]string{c.Regions[tc.Europe].GRPC}, c.Tokens.Backend)
	require.NoError(t, err)
	defer func() { assert.NoError(t, hinted.Close()) }()
	require.Equal(t, "bom", tc.Caller{T: t, API: hinted}.Book("bom", "a third rider", "").GetCityId())

	c.Rejoin(tc.India)
	tc.Until(t, watch, func(m *onecabv1.WatchBookingResponse) bool {
		return !m.GetStale() && m.GetBooking().GetState() == booking.Cancelled
	})
	c.AwaitAgreement()
	tc.Await(t, func(t *assert.CollectT) {
		require.Zero(t, c.Node(tc.Europe).Metric(t, "onecab_replication_lag_seconds", tc.India))
	})
}

func TestAForwardThatBreaksOffSaysSoAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	c.Node(tc.India).Signal(syscall.SIGSTOP)
	_, err := c.At(tc.Europe).BookRide(tc.Context(t), tc.Request("bom", "rider", "key"))
	require.ErrorIs(t, err, client.OutcomeUnknown)
	c.Node(tc.India).Signal(syscall.SIGCONT)
	c.AwaitConnected()
	require.EqualValues(t, 1, tc.Caller{T: t, API: c.Backend(tc.Europe)}.Book("bom", "rider", "key").GetRevision())
}

func TestACutHoldsFromOneEndAcrossARestartAndEndsByItself(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2})
	ctx := tc.Context(t)
	cut := func(d time.Duration) {
		_, err := c.Node(tc.India).CutLink(ctx, &onecabv1.CutLinkRequest{Peer: tc.Europe, Duration: durationpb.New(d)})
		require.NoError(t, err)
	}
	cut(time.Hour)
	require.NoError(t, c.AwaitLinks(ctx, tc.Europe, func(l *onecabv1.Link) bool { return !l.GetReachable() }))
	c.Node(tc.India).Kill()
	c.Node(tc.India).Start()
	_, err := c.Node(tc.India).BookRide(ctx, tc.Request("lon", "rider", "key"))
	require.ErrorIs(t, err, client.OwnerUnreachable)
	cut(time.Second)
	c.AwaitConnected()
}

func TestEveryAcknowledgedBookingSurvivesSIGKILL(t *testing.T) {
	c := tc.Start(t, tc.Options{})
	var (
		mu           sync.Mutex
		acknowledged []booking.Digest
		callers      sync.WaitGroup
	)
	load, stop := context.WithTimeout(t.Context(), 3*tc.Patience)
	defer stop()
	for caller := range 18 {
		callers.Go(func() {
			region, city := c.Names[caller%3], []string{"bom", "lon", "nyc"}[caller/3%3]
			for n := 0; load.Err() == nil; n++ {
				res, err := c.At(region).BookRide(load, tc.Request(city, fmt.Sprint(caller, "/", n), "key"))
				if err != nil {
					_ = wake.Sleep(load, 20*time.Millisecond) // a refusal is instant, and would starve the restart
					continue
				}
				id, _ := booking.ParseID(res.GetBooking().GetId())
				mu.Lock()
				acknowledged = append(acknowledged, id.Digest)
				mu.Unlock()
			}
		})
	}
	awaitMore := func() {
		mu.Lock()
		want := len(acknowledged) + 300
		mu.Unlock()
		tc.Await(t, func(t *assert.CollectT) {
			mu.Lock()
			defer mu.Unlock()
			require.GreaterOrEqual(t, len(acknowledged), want)
		})
	}
	for _, region := range c.Names {
		awaitMore()
		c.Node(region).Kill()
		awaitMore()
		c.Node(region).Start()
	}
	awaitMore()
	stop()
	callers.Wait()

	c.AwaitAgreement()
	for _, region := range c.Names {
		var held int
		require.NoError(t, c.SQL(region).QueryRow(t.Context(), `SELECT count(*) FROM bookings WHERE digest = ANY ($1)`, acknowledged).Scan(&held))
		require.Equal(t, len(acknowledged), held, region)
	}
}
