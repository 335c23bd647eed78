package replication

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

type fetchStream struct {
	grpc.ServerStream
	ctx  context.Context
	sent func(*peerv1.FetchResponse)
}

func (s fetchStream) Context() context.Context { return s.ctx }

func (s fetchStream) Send(m *peerv1.FetchResponse) error {
	s.sent(m)
	return nil
}

// A former owner that held its successor's version, and did not know of the successor,
// would write on top of it, with a revision that is not the highest.
func TestAPageFollowsTheTenureThatItWasWrittenUnder(t *testing.T) {
	ctx, hub := t.Context(), &wake.Hub{}
	west := &ledger.Region{Name: "west", Number: 2, Limits: booking.DefaultLimits, Now: time.Now, Random: rand.Int64}
	db := memstore.NewNode(memstore.NewDB(), west, hub)
	db.PageSize = func() int { return 1 }
	riders := 0
	bookUnderNewEpoch := func() {
		riders++
		order := booking.NewOrder("ayr", &booking.Request{RiderId: fmt.Sprint(riders), IdempotencyKey: "k", VehicleType: "cab"}, 0)
		require.Equal(t, make([]error, 3), db.CommitAll(ctx, []ledger.Command{&ledger.TakeCity{City: "ayr"}, &ledger.RenewEpochs{}, &ledger.Book{Order: order}}))
	}
	bookUnderNewEpoch()

	var known booking.Epoch
	versions := 0
	stream := fetchStream{ctx: ctx, sent: func(m *peerv1.FetchResponse) {
		news := ledger.ReadNews(m.GetPage())
		for _, tenure := range news.Tenures {
			known = max(known, tenure.Epoch)
		}
		for _, b := range news.Versions {
			require.LessOrEqual(t, b.Change.Epoch, known)
			if versions++; versions < 3 {
				bookUnderNewEpoch()
			}
		}
	}}
	require.NoError(t, New(db.Database(), nil, hub, nil).ServeFetch(&peerv1.FetchRequest{Everything: true}, stream))
	require.Equal(t, 3, versions)
}
