package heal_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// Each iteration is one handover, with rides under way from every region.
func BenchmarkHandover(b *testing.B) {
	c := start(b, 3)
	rides := c.startLoad(4)
	for i := 1; b.Loop(); i++ {
		c.moveTo(c.Names[i%len(c.Names)])
		b.StopTimer()
		rides.awaitRides(24)
		b.StartTimer()
	}
	rides.stop()
	b.ReportMetric(milliseconds(rides.slowest), "slowest-call-ms")
	b.ReportMetric(float64(rides.calls), "calls")
}

// Each iteration is the time from the links' return until three regions agree,
// after a split with conflicts under every rule.
func BenchmarkAgreement(b *testing.B) {
	var slowest time.Duration
	c := start(b, 3)
	low, high := c.In(india), c.In(europe)
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		name := func(s string) string { return s + strconv.Itoa(i) }
		c.splitMumbai()
		cabs := []cab{
			assign(low, name("fork"), "key", name("amy")), assign(high, name("fork"), "key", name("ben")),
			assign(low, name("rider"), "a", name("cho")), assign(high, name("rider"), "b", name("dev")).begin(),
			assign(low, name("first"), "key", name("eva")), assign(high, name("second"), "key", name("eva")),
		}
		b.StartTimer()
		began := time.Now()
		c.Rejoin(india)
		c.AwaitAgreement()
		slowest = max(slowest, time.Since(began))

		b.StopTimer()
		require.Len(b, c.conflicts(), 3*(i+1))
		for _, ride := range cabs {
			_, err := high.API.CancelBooking(b.Context(), &onecabv1.CancelBookingRequest{BookingId: ride.GetId(), Reason: booking.ByOperator})
			require.NoError(b, err)
		}
		c.moveTo(india)
		for _, region := range c.Names { // the next split is to find no free driver
			require.NoError(b, c.Redis(region).FlushDB(b.Context()).Err())
		}
		b.StartTimer()
	}
	b.ReportMetric(milliseconds(slowest), "slowest-ms")
}

// Each iteration heals a split in which each side made so many bookings: a third
// under the other side's keys, a third for its riders and a third of its own. The
// new owner books all the while.
func BenchmarkHeal(b *testing.B) {
	for _, bookings := range []int{10_000, 100_000} {
		b.Run(strconv.Itoa(bookings), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				c := start(b, 2)
				c.splitMumbai()
				c.diverge(bookings)
				c.measureHeal(b, bookings)

				receipt := c.receipt()
				require.EqualValues(b, bookings, receipt.GetFormerWrote())
				require.EqualValues(b, (bookings+2)/3, receipt.GetMerged())
				require.EqualValues(b, (bookings+1)/3, receipt.GetCancelled())
				b.StartTimer()
			}
		})
	}
}

func (c cluster) diverge(bookings int) {
	group, ctx := errgroup.WithContext(c.t.Context())
	group.SetLimit(256)
	for n := range bookings {
		for _, side := range []string{india, europe} {
			rider, key := fmt.Sprint("rider-", n), []string{"key", side, "key"}[n%3]
			if n%3 == 2 {
				rider += side
			}
			group.Go(func() error {
				_, err := c.At(side).BookRide(ctx, tc.Request("bom", rider, key))
				return err
			})
		}
	}
	require.NoError(c.t, group.Wait())
}

// measureHeal runs the timer until Europe has judged everything, and India has the verdicts.
func (c cluster) measureHeal(b *testing.B, bookings int) {
	var (
		owner, db          = c.Node(europe), c.SQL(europe)
		booked             int
		slowest            time.Duration
		peakBytes          float64
		meanwhile          errgroup.Group
		healing, endOfHeal = context.WithCancel(b.Context())
	)
	defer endOfHeal()
	meanwhile.Go(func() error {
		for ; wake.Sleep(healing, 10*time.Millisecond) == nil; booked++ {
			began := time.Now()
			if _, err := owner.BookRide(b.Context(), tc.Request("bom", fmt.Sprint("meanwhile-", booked), "key")); err != nil {
				return err
			}
			slowest = max(slowest, time.Since(began))
		}
		return nil
	})

	b.StartTimer()
	began := time.Now()
	c.operate("link", "restore", india, europe)
	var head int64
	for healed := false; !healed; require.NoError(b, wake.Sleep(healing, 100*time.Millisecond)) {
		require.Less(b, time.Since(began), 10*tc.Patience, "the heal has stalled")
		peakBytes = max(peakBytes, owner.Metric(b, "process_resident_memory_bytes"))
		require.NoError(b, db.QueryRow(healing, `SELECT position, (SELECT healed_at IS NOT NULL FROM splits)
			AND (SELECT min(created_at) IS NULL FROM bookings WHERE city = 'bom' AND unsettled) FROM cursors WHERE own`).Scan(&head, &healed))
	}
	c.awaitSQL(india, `position >= $1 FROM cursors WHERE region = $2`, head, europe)
	took := time.Since(began)
	b.StopTimer()

	endOfHeal()
	require.NoError(b, meanwhile.Wait())
	b.ReportMetric(float64(took.Microseconds())/float64(bookings), "µs/booking")
	b.ReportMetric(peakBytes/(1<<20), "peak-MiB")
	b.ReportMetric(float64(booked), "booked-meanwhile")
	b.ReportMetric(milliseconds(slowest), "slowest-booking-ms")
}
