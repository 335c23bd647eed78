package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/money"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// everyday makes a command for one call, which tries all regions unless told of one.
func (a *app) everyday(use, short string, run func(ctx context.Context, api *client.Client, args []string) error) *cobra.Command {
	var (
		region  string
		timeout time.Duration
	)
	cmd := a.client(use, short, func(ctx context.Context, c *cluster.Cluster, args []string) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if region == "" {
			return run(ctx, c.Any(), args)
		}
		if err := c.Check(region); err != nil {
			return err
		}
		return run(ctx, c.At(region), args)
	})
	cmd.Flags().StringVar(&region, "region", "", "ask this `REGION` once, and no other")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Second, "how long to keep trying")
	return cmd
}

func onPartitionFlag(cmd *cobra.Command, into *onecabv1.OnPartition) {
	parsedFlag(cmd, into, parseEnum[onecabv1.OnPartition](onecabv1.OnPartition_value, "ON_PARTITION_", "reject", "redirect", "park"),
		"on-partition", "the `CHOICE` if the owner is unreachable: reject (the default), redirect or park")
}

func (a *app) book() *cobra.Command {
	var (
		req  onecabv1.BookRideRequest
		card string
	)
	cmd := a.everyday("book", "Book a ride", func(ctx context.Context, api *client.Client, _ []string) error {
		if card != "" {
			req.Card = &onecabv1.Card{PaymentMethod: card}
		}
		res, err := api.BookRide(ctx, &req)
		if err != nil {
			return err
		}
		return a.print(message{res}, func(p page) {
			if printBooking(p, res.GetBooking(), res.GetStale()); res.GetReplayed() {
				p.line("This key had been booked before; nothing new was booked.")
			}
		})
	})
	cmd.Example = "  onecab book --rider rider-1 --pickup 19.076,72.878 --dropoff 19.099,72.874 --fare 350INR"
	cmd.Flags().StringVar(&req.RiderId, "rider", "", "the rider's `ID`")
	cmd.Flags().StringVar(&req.IdempotencyKey, "key", "", "the idempotency `KEY` (default: a new one)")
	cmd.Flags().StringVar(&req.VehicleType, "vehicle-type", "", "the `TYPE` of vehicle (default: standard)")
	cmd.Flags().StringVar(&card, "card", "", "the payment `METHOD`; without one the ride is paid elsewhere")
	parsedFlag(cmd, &req.Pickup, parsePoint, "pickup", "where the ride starts, as `LAT,LON`")
	parsedFlag(cmd, &req.Dropoff, parsePoint, "dropoff", "where it ends, as `LAT,LON`")
	parsedFlag(cmd, &req.EstimatedFare, money.Parse, "fare", "the estimated fare, an `AMOUNT` such as 12.50USD")
	onPartitionFlag(cmd, &req.OnPartition)
	return require(cmd, "rider", "pickup", "dropoff")
}

func (a *app) get() *cobra.Command {
	return a.everyday("get BOOKING", "Show a booking", func(ctx context.Context, api *client.Client, args []string) error {
		res, err := api.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: args[0]})
		if err != nil {
			return err
		}
		return a.print(message{res}, func(p page) {
			printBooking(p, res.GetBooking(), res.GetStale())
			if at := res.GetDriverPosition(); at != nil {
				p.line("Driver at\t%s, %v ago", formatPoint(at.GetLocation()), ago(at.GetRecordTime()))
			}
		})
	})
}

func (a *app) history() *cobra.Command {
	return a.everyday("history BOOKING", "Show what happened to a booking, and why", func(ctx context.Context, api *client.Client, args []string) error {
		res, err := api.GetBookingHistory(ctx, &onecabv1.GetBookingHistoryRequest{BookingId: args[0]})
		if err != nil {
			return err
		}
		return a.print(message{res}, func(p page) {
			p.line("TIME\tREGION (EPOCH)\tBY\tWHAT")
			for _, c := range res.GetChanges() {
				p.line("%s\t%s (%d)\t%s\t%s", clock(c.GetTime()), c.GetRegion(), c.GetEpoch(), plain(c.GetActor()), plain(c.GetDescription()))
				if verdict := c.GetVerdict(); verdict != nil {
					p.line("\t\t\t%s", plain(verdict.GetExplanation()))
				}
			}
			if res.GetIncomplete() {
				p.line("Other changes are older than the logs.")
			}
			if res.GetStale() {
				p.line("The owner is unreachable, so later changes may be missing.")
			}
		})
	})
}

func (a *app) cancel() *cobra.Command {
	var req onecabv1.CancelBookingRequest
	cmd := a.everyday("cancel BOOKING", "Cancel a ride that has not begun", func(ctx context.Context, api *client.Client, args []string) error {
		req.BookingId = args[0]
		res, err := api.CancelBooking(ctx, &req)
		if err != nil {
			return err
		}
		return a.print(message{res}, func(p page) { printBooking(p, res.GetBooking(), false) })
	})
	cmd.Flags().StringVar(&req.Note, "note", "", "a `TEXT` to keep with the booking")
	parsedFlag(cmd, &req.Reason, parseEnum[booking.CancelReason](onecabv1.CancelReason_value, "CANCEL_REASON_", "rider", "no-show", "operator"),
		"reason", "the `REASON`: rider (the default), no-show, or operator, which also ends a ride that has begun")
	parsedFlag(cmd, &req.Fee, money.Parse, "fee", "a cancellation fee, an `AMOUNT` such as 5USD")
	cmd.Flags().StringVar(&req.DriverId, "driver", "", "fail unless the driver with this `ID` has the ride")
	cmd.Flags().Int32Var(&req.IfRevision, "if-revision", 0, "fail unless the booking has this `REVISION`")
	onPartitionFlag(cmd, &req.OnPartition)
	return cmd
}

func printBooking(p page, b *onecabv1.Booking, stale bool) {
	text := func(label, value string) {
		if value != "" {
			p.line("%s\t%s", label, plain(value))
		}
	}
	amount := func(label string, m *onecabv1.Money) {
		if m != nil {
			text(label, money.Format(m))
		}
	}
	text("Booking", b.GetId())
	text("State", stateOf(b))
	p.line("Revision\t%d", b.GetRevision())
	text("Superseded by", b.GetSupersededBy())
	text("Rider", b.GetRiderId())
	text("Key", b.GetIdempotencyKey())
	text("Driver", b.GetDriverId())
	text("Route", formatPoint(b.GetPickup())+" to "+formatPoint(b.GetDropoff()))
	text("Booked", clock(b.GetCreateTime()))
	amount("Estimate", b.GetEstimatedFare())
	amount("Fare", b.GetFinalFare())
	amount("Fee", b.GetCancelFee())
	text("Note", b.GetCancelNote())
	if b.GetCard() != nil {
		text("Payment", strings.TrimSpace(words(b.GetPayment().GetState(), "PAYMENT_STATE_")+" "+b.GetPayment().GetDeclineCode()))
		amount("Hold", b.GetPayment().GetHeld())
		amount("Charged", b.GetPayment().GetCaptured())
		amount("Outstanding", b.GetPayment().GetOutstanding())
	}
	if stale {
		text("Stale", "the owner is unreachable; this is another region's copy")
	}
}

func stateOf(b *onecabv1.Booking) string {
	if b.GetState() == booking.Cancelled {
		return "CANCELLED (" + booking.ReasonName(b.GetCancelReason()) + ")"
	}
	return booking.StateName(b.GetState())
}
