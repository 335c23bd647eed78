// Package backend_test uses what a mobile backend builds on: events, history,
// traces and the Go client.
package backend_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestMain(m *testing.M) { tc.Main(m) }

func connect(t *testing.T, c *tc.Cluster, regions ...string) *client.Client {
	var addresses []string
	for _, region := range regions {
		addresses = append(addresses, c.Regions[region].GRPC)
	}
	api, err := client.New(addresses, c.Tokens.Backend)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, api.Close()) })
	return api
}

// bookMany books n rides from a few callers, and calls each with the count so far.
func bookMany(t *testing.T, api *client.Client, n int, each func(booked int)) {
	const callers = 8
	var (
		wg     sync.WaitGroup
		booked = make(chan struct{})
	)
	defer wg.Wait()
	for caller := range callers {
		wg.Go(func() {
			for i := caller; i < n; i += callers {
				ctx, cancel := context.WithTimeout(t.Context(), tc.Patience)
				_, err := api.BookRide(ctx, tc.Request("bom", fmt.Sprint("rider ", i), ""))
				cancel()
				assert.NoError(t, err)
				booked <- struct{}{}
			}
		})
	}
	for i := range n {
		<-booked
		each(i + 1)
	}
}

func TestEventsAndHistoryTellARidesStory(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Env: []string{"ONECAB_LIMITS_OFFER=5m", "ONECAB_DISPATCH_CLAIM=5m"}})
	status, _, _ := c.Open(tc.America, "GET /v1/events:watch", "")
	require.Equal(t, http.StatusOK, status, "a stream opens before it has an event")

	in := c.In(tc.America)
	decliner, driver := in.Driver("bom", "decliner", 0), in.Driver("bom", "driver", 500)
	id := in.Book("bom", "rider", "key").GetId()
	decliner.Decline(decliner.AwaitOffer())
	driver.Take(id)
	require.Zero(t, c.Run("city", "move", "bom", "--to", tc.Europe, "--yes").Status)
	c.AwaitAgreement()
	_, err := in.API.Arrive(tc.Context(t), &onecabv1.ArriveRequest{BookingId: id, DriverId: driver.ID})
	require.NoError(t, err)
	require.Contains(t, c.Run("cancel", id, "--driver", decliner.ID).Stderr, "who does not have it")
	require.Contains(t, c.Run("cancel", id, "--if-revision", "5").Stderr, "not the latest")
	require.Zero(t, c.Run("cancel", id, "--driver", driver.ID, "--if-revision", "202006", "--reason", "no-show", "--fee", "50INR", "--note", "waited\n10 min").Status)

	story := func(region string, n int) (events []string, cursor string) {
		stream, err := connect(t, c, region).WatchEvents(tc.Context(t), &onecabv1.WatchEventsRequest{})
		require.NoError(t, err)
		last := tc.Until(t, stream, func(e *onecabv1.WatchEventsResponse) bool {
			require.Equal(t, e.GetType() == booking.ChangeOffered, e.GetOffer() != nil)
			events = append(events, strings.TrimSpace(strings.TrimPrefix(e.GetType().String(), "EVENT_TYPE_")+" "+e.GetDriverId()))
			return len(events) == n
		})
		return events, last.GetCursor()
	}
	events, indianCursor := story(tc.India, 5)
	require.Equal(t, []string{"BOOKED", "OFFERED decliner", "OFFER_ENDED decliner", "OFFERED driver", "ASSIGNED driver"}, events)
	events, _ = story(tc.Europe, 2)
	require.Equal(t, []string{"ARRIVED driver", "CANCELLED driver"}, events, "taking a city over is no event")
	for _, cursor := range []string{indianCursor, "made up"} {
		require.Equal(t, "cursor", c.HTTP(tc.Europe, "GET /v1/events:watch?cursor="+url.QueryEscape(cursor), "").Get("details", 0, "metadata", "fields"))
	}
	_, err = connect(t, c, tc.India, tc.Europe).WatchEvents(t.Context(), &onecabv1.WatchEventsRequest{})
	require.ErrorContains(t, err, "one address")

	history, err := in.API.GetBookingHistory(tc.Context(t), &onecabv1.GetBookingHistoryRequest{BookingId: id})
	require.NoError(t, err)
	require.False(t, history.GetIncomplete())
	var lines []string
	for _, change := range history.GetChanges() {
		lines = append(lines, fmt.Sprint(change.GetRegion(), " ", change.GetEpoch(), " ", change.GetActor(), ": ", change.GetDescription()))
	}
	require.Equal(t, []string{
		`ap-south-1 101 test-admin: Booked.`,
		`ap-south-1 101 dispatcher: Offered to driver "decliner".`,
		`ap-south-1 101 test-admin: Driver "decliner" declined.`,
		`ap-south-1 101 dispatcher: Offered to driver "driver".`,
		`ap-south-1 101 test-admin: Driver "driver" accepted.`,
		`eu-west-1 202 test-admin: The driver arrived.`,
		`eu-west-1 202 test-admin: Cancelled: the rider did not show up. The fee is 50.00 INR. Note: "waited\n10 min".`,
	}, lines)
}

func TestAReaderThatIsKilledUnderLoadMissesNothing(t *testing.T) {
	t.Parallel()
	const rides = 1500
	c := tc.Start(t, tc.Options{Regions: 1})
	api := connect(t, c, tc.India)
	c.Open(tc.India, "GET /v1/events:watch", "") // a reader that never reads

	var reader sync.WaitGroup
	riders, ids := map[string]bool{}, map[string]bool{}
	reader.Go(func() {
		for cursor := ""; len(riders) < rides && !t.Failed(); {
			life, kill := context.WithTimeout(t.Context(), tc.Patience)
			stream, err := api.WatchEvents(life, &onecabv1.WatchEventsRequest{Cursor: cursor})
			for n := 0; assert.NoError(t, err) && n < 37 && len(riders) < rides; n++ {
				var e *onecabv1.WatchEventsResponse
				if e, err = stream.Recv(); err == nil {
					assert.False(t, ids[e.GetId()], "an event came again although its cursor was kept")
					cursor, ids[e.GetId()], riders[e.GetBooking().GetRiderId()] = e.GetCursor(), true, true
				}
			}
			kill()
		}
	})
	bookMany(t, api, rides, func(booked int) {
		if booked == rides/2 {
			c.Node(tc.India).Kill()
			c.Node(tc.India).Start()
		}
	})
	reader.Wait()
	require.Len(t, ids, rides)
}

func TestWhatTheLogHasLetGoIsSaidToBeGone(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1})
	ctx, in := tc.Context(t), c.In(tc.India)
	id := in.Book("bom", "rider", "key").GetId()
	in.Cancel(id)
	next := func(cursor string) (*onecabv1.WatchEventsResponse, error) {
		stream, err := in.API.WatchEvents(ctx, &onecabv1.WatchEventsRequest{Cursor: cursor})
		require.NoError(t, err)
		return stream.Recv()
	}
	booked, err := next("")
	require.NoError(t, err)
	cancelled, err := next(booked.GetCursor())
	require.NoError(t, err)
	_, err = c.SQL(tc.India).Exec(ctx, `DELETE FROM log`)
	require.NoError(t, err)

	_, err = next(booked.GetCursor())
	require.ErrorIs(t, err, client.CursorExpired)
	later := in.Book("bom", "rider", "later").GetId()
	for _, cursor := range []string{cancelled.GetCursor(), ""} {
		e, err := next(cursor)
		require.NoError(t, err)
		require.Equal(t, later, e.GetBooking().GetId())
	}
	out := c.Run("history", id).Stdout
	require.Contains(t, out, "Cancelled by the rider.")
	require.Contains(t, out, "older than the logs")
}

func TestTheClientBooksEachRideOnceWhileNodesDieAndTheCityMoves(t *testing.T) {
	c := tc.Start(t, tc.Options{})
	api := connect(t, c, tc.India, tc.America, tc.Europe)
	watched := c.In(tc.India).Book("lon", "watcher", "key").GetId()
	watching, stop := context.WithTimeout(t.Context(), 5*tc.Patience)
	defer stop()
	watch, err := api.WatchBooking(watching, &onecabv1.WatchBookingRequest{BookingId: watched})
	require.NoError(t, err)
	tc.Until(t, watch, func(*onecabv1.WatchBookingResponse) bool { return true })

	bookMany(t, api, 1000, func(booked int) {
		switch booked {
		case 150, 650:
			c.Node(tc.India).Kill()
			c.Node(tc.India).Start()
			c.AwaitConnected()
		case 400:
			out := c.Run("city", "move", "bom", "--to", tc.Europe, "--yes")
			require.Zero(t, out.Status, out.Stderr)
		case 800:
			c.Node(tc.Europe).Kill()
			c.Node(tc.Europe).Start()
		}
	})
	var stored int
	require.NoError(t, c.SQL(tc.Europe).QueryRow(t.Context(), `SELECT count(*) FROM bookings WHERE city = 'bom'`).Scan(&stored))
	require.Equal(t, 1000, stored)
	tc.Caller{T: t, API: api}.Cancel(watched)
	tc.Until(t, watch, func(m *onecabv1.WatchBookingResponse) bool { return m.GetBooking().GetState() == booking.Cancelled })
}
