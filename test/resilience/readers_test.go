package resilience_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/paging"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// makeHistory books and cancels rides, for readers to read.
func makeHistory(t testing.TB, c *tc.Cluster, rides int) {
	var group errgroup.Group
	group.SetLimit(200)
	api := c.At(tc.India)
	for i := range rides {
		group.Go(func() error {
			res, err := api.BookRide(t.Context(), tc.Request("bom", fmt.Sprint("past ", i), "key"))
			if err == nil {
				_, err = api.CancelBooking(t.Context(), &onecabv1.CancelBookingRequest{BookingId: res.GetBooking().GetId()})
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
}

// readers are callers who share a connection and the backend's token, and never back off.
type readers struct {
	served, shed atomic.Int32
	stop         func()
}

// A reading reads until it fails or has read all, and reports each message.
type reading func(ctx context.Context, api *client.Client, served func()) error

func connect(t testing.TB, c *tc.Cluster, role auth.Role) *client.Client {
	api, err := client.New([]string{c.Node(tc.India).Listen.GRPC}, c.Token(role), client.WithoutRetries())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, api.Close()) })
	return api
}

func startReaders(t testing.TB, c *tc.Cluster, callers int, read reading) *readers {
	var (
		r   readers
		wg  sync.WaitGroup
		api = connect(t, c, auth.Backend)
	)
	ctx, cancel := context.WithCancel(t.Context())
	for range callers {
		wg.Go(func() {
			for ctx.Err() == nil {
				if err := read(ctx, api, func() { r.served.Add(1) }); errors.Is(err, client.Overloaded) {
					r.shed.Add(1)
				} else if ctx.Err() == nil && !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	r.stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(r.stop)
	return &r
}

func pageThrough(ctx context.Context, api *client.Client, served func()) error {
	for req := (&onecabv1.ListBookingsRequest{PageSize: paging.Size}); ; served() {
		page, err := api.ListBookings(ctx, req)
		if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
			return err
		}
	}
}

func fromOldest(events int) reading {
	return func(ctx context.Context, api *client.Client, served func()) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := api.WatchEvents(ctx, &onecabv1.WatchEventsRequest{})
		for i := 0; i < events && err == nil; i++ {
			if _, err = stream.Recv(); err == nil {
				served()
			}
		}
		return err
	}
}

func TestHeavyReadersAreShedWhileRidesGoOn(t *testing.T) {
	t.Parallel()
	const rides = paging.Size + 200
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	makeHistory(t, c, rides)
	backend := connect(t, c, auth.Backend)
	events, err := backend.WatchEvents(tc.Context(t), &onecabv1.WatchEventsRequest{})
	require.NoError(t, err)
	for range 2 * rides {
		_, err := events.Recv()
		require.NoError(t, err)
	}

	lists, streams := startReaders(t, c, 512, pageThrough), startReaders(t, c, 30, fromOldest(2*rides))
	tc.Await(t, func(t *assert.CollectT) {
		assert.Positive(t, lists.shed.Load(), "no list was shed")
		assert.Positive(t, lists.served.Load())
		assert.Positive(t, streams.served.Load())
	})
	europe := c.In(tc.Europe)
	for i := range 5 {
		rider := fmt.Sprint("rider ", i)
		id := europe.Book("bom", rider, "key").GetId()
		europe.Driver("bom", fmt.Sprint("driver ", i), 0).Take(id)

		// These two have the flood's own token.
		own, err := backend.ListBookings(tc.Context(t), &onecabv1.ListBookingsRequest{RiderId: rider, PageSize: paging.Size})
		require.NoError(t, err)
		require.Len(t, own.GetBookings(), 1)
		tc.Until(t, events, func(e *onecabv1.WatchEventsResponse) bool { return e.GetBooking().GetId() == id })
	}

	seen := 0
	_, err = paging.Run{City: "bom", VehicleType: "standard"}.Walk(tc.Context(t), c.At(tc.India), func(*onecabv1.Booking) { seen++ })
	require.NoError(t, err, "another token must get its turns")
	assert.Equal(t, rides+5, seen)
	assert.Zero(t, streams.shed.Load())
}

// BenchmarkFirstOfferUnderReaders reports the median time from BookRide to the offer,
// as a multiple of that on the idle cluster.
func BenchmarkFirstOfferUnderReaders(b *testing.B) {
	const rides = 10_000
	c := tc.Start(b, tc.Options{Regions: 2, Env: tc.Patient()})
	makeHistory(b, c, rides)
	c.AwaitAgreement()
	in, turn := c.In(tc.India), 0
	firstOffer := func() time.Duration {
		turn++
		driver := in.Driver("bom", "driver", 0)
		time.Sleep(50 * time.Millisecond) // so that the offers spread over the readers' turns
		began := time.Now()
		id := in.Book("bom", "rider", fmt.Sprint(turn)).GetId()
		driver.AwaitNews(func(m *onecabv1.WatchDriverResponse) bool { return m.GetOffer().GetBookingId() == id })
		defer in.Cancel(id)
		return time.Since(began)
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	var idle []time.Duration
	for range 30 {
		idle = append(idle, firstOffer())
	}
	for _, load := range []struct {
		name    string
		callers int
		read    reading
	}{{"lists", 64, pageThrough}, {"lists", 512, pageThrough}, {"events", 30, fromOldest(2 * rides)}} {
		b.Run(fmt.Sprintf("%s=%d", load.name, load.callers), func(b *testing.B) {
			r := startReaders(b, c, load.callers, load.read)
			defer r.stop()
			time.Sleep(2 * time.Second) // until the queues are full
			before := r.served.Load()
			var loaded []time.Duration
			for b.Loop() {
				loaded = append(loaded, firstOffer())
			}
			b.ReportMetric(median(loaded)/median(idle), "x-idle")
			b.ReportMetric(median(idle)*1000, "idle-ms")
			b.ReportMetric(float64(r.served.Load()-before)/b.Elapsed().Seconds(), "reads/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
