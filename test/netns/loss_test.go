//go:build netns && linux

// Package netns_test partitions regions with real packet loss, to show that
// onecab link cut is true to it. It needs root: run it with make test-netns.
package netns_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/mesh/peer"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestMain(m *testing.M) { tc.Main(m) }

func TestPacketLoss(t *testing.T) {
	wan := newRouter(t)
	regions := startRegions(t, wan)
	india, europe, america := regions[tc.India], regions[tc.Europe], regions[tc.America]
	awaitWhole := func() {
		india.awaitPeers(tc.Europe, tc.America)
		europe.awaitPeers(tc.India, tc.America)
		america.awaitPeers(tc.India, tc.Europe)
	}
	bookFromEurope := func(rider string, patience time.Duration, onPartition onecabv1.OnPartition) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		req := tc.Request("bom", rider, "key")
		req.OnPartition = onPartition
		_, err := europe.API.BookRide(ctx, req)
		return err
	}
	const reject, park = onecabv1.OnPartition_ON_PARTITION_REJECT, onecabv1.OnPartition_ON_PARTITION_PARK
	awaitWhole()

	// A loss too short to be noticed: TCP delivers the forward after all, but too late.
	wan.dropAllOf(india.ip)
	require.ErrorIs(t, bookFromEurope("late", peer.Silence/2, reject), client.OutcomeUnknown)
	wan.dropNothing()
	require.NoError(t, bookFromEurope("before", tc.Patience, park))
	before := india.Book("bom", "before", "key")
	europe.awaitCopies()
	awaitWhole()

	// A partition: the forward breaks off when the silence is noticed.
	wan.dropAllOf(india.ip)
	require.ErrorIs(t, bookFromEurope("in flight", tc.Patience, reject), client.OutcomeUnknown)
	india.awaitPeers()
	europe.awaitPeers(tc.America)
	america.awaitPeers(tc.Europe)

	parked := make(chan error, 1)
	go func() { parked <- bookFromEurope("parked", tc.Patience, park) }()
	require.ErrorIs(t, bookFromEurope("rejected", tc.Patience, reject), client.OwnerUnreachable)
	copied, err := europe.API.GetBooking(tc.Context(t), &onecabv1.GetBookingRequest{BookingId: before.GetId()})
	require.NoError(t, err)
	require.True(t, copied.GetStale())

	india.Cancel(before.GetId())
	older := india.Book("bom", "two devices", "phone")
	india.Driver("bom", "driver", 100).Take(older.GetId())
	newer := america.Book("lon", "two devices", "tablet")
	require.Empty(t, parked, "the parked call ended before the link returned")

	wan.dropNothing()
	require.NoError(t, <-parked)
	awaitWhole()
	require.Equal(t, older.GetId(), europe.AwaitState(newer.GetId(), booking.Cancelled).GetSupersededBy())
	want := map[string]booking.State{
		before.GetId(): booking.Cancelled, older.GetId(): booking.Assigned, newer.GetId(): booking.Cancelled,
		booking.NewID("bom", "parked", "key").String(): booking.Matching,
	}
	for name, r := range regions {
		require.Equal(t, want, r.awaitCopies(), "in %s", name)
	}
}
