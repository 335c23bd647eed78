package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/money"
	"github.com/onecab/onecab/internal/wire/paging"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// receiptTimeout allows for reading the logs of a long split.
const receiptTimeout = time.Minute

// readPages gathers up to limit items of a list; 0 means all.
func readPages[P paging.Page, T any](a *app, limit int, read func(token string, size int32) (P, error), items func(P) []T) (all []T, missing []string, err error) {
	if limit < 0 {
		return nil, nil, errors.New("--limit must not be negative")
	}
	missing, err = paging.Walk(func(token string) (P, error) {
		if limit > 0 {
			return read(token, int32(min(paging.Size, limit-len(all))))
		}
		return read(token, paging.Size)
	}, func(page P) bool {
		all = append(all, items(page)...)
		enough := limit > 0 && len(all) >= limit
		if enough && page.GetNextPageToken() != "" {
			a.notef("These are the latest %d; --limit 0 shows all.", limit)
		}
		return !enough
	})
	a.noteMissing(missing)
	return all, append([]string{}, missing...), err
}

func listFlags(cmd *cobra.Command, city *string, limit *int) {
	cmd.Flags().StringVar(city, "city", "", "only this `CITY`")
	cmd.Flags().IntVar(limit, "limit", 100, "show the latest `N`; 0 shows all")
}

func (a *app) conflicts() *cobra.Command {
	var (
		req   onecabv1.ListConflictsRequest
		limit int
	)
	cmd := a.client("conflicts", "Show the reconciler's verdicts, and the receipts of failovers", func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		conflicts, missing, err := readPages(a, limit, func(token string, size int32) (*onecabv1.ListConflictsResponse, error) {
			req.PageToken, req.PageSize = token, size
			return c.Any().ListConflicts(ctx, &req)
		}, (*onecabv1.ListConflictsResponse).GetConflicts)
		if err != nil {
			return err
		}
		var receipts []*onecabv1.Receipt
		if !req.GetNeedsOperatorOnly() {
			receipts = a.receipts(ctx, c, req.GetCityId())
		}
		return a.print(object{"conflicts": messages(conflicts), "receipts": messages(receipts), "unreachableRegions": missing}, func(p page) {
			for _, conflict := range conflicts {
				printConflict(p, conflict)
			}
			if len(conflicts) == 0 && req.GetNeedsOperatorOnly() {
				p.line("No conflict needs an operator.")
			} else if len(conflicts) == 0 {
				p.line("No conflicts.\n")
			}
			for _, r := range receipts {
				printReceipt(p, r)
			}
		})
	})
	listFlags(cmd, &req.CityId, &limit)
	cmd.Flags().BoolVar(&req.NeedsOperatorOnly, "open", false, "only those that need an operator")

	var note string
	closeOne := a.everyday("close CONFLICT", "Record that a conflict has been dealt with", func(ctx context.Context, api *client.Client, args []string) error {
		res, err := api.CloseConflict(ctx, &onecabv1.CloseConflictRequest{ConflictId: args[0], Note: note})
		if err != nil {
			return err
		}
		return a.print(message{res}, func(p page) { printConflict(p, res.GetConflict()) })
	})
	closeOne.Flags().StringVar(&note, "note", "", "a `TEXT` that says what was done")
	cmd.AddCommand(closeOne)
	return cmd
}

// receipts asks the regions that answer for the receipts of their own failovers.
// One that cannot be had must not keep the verdicts from the operator.
func (a *app) receipts(ctx context.Context, c *cluster.Cluster, city string) (receipts []*onecabv1.Receipt) {
	up, _, _ := c.Status(ctx)
	ctx, cancel := context.WithTimeout(ctx, receiptTimeout)
	defer cancel()
	for _, region := range c.Names {
		if up[region] == nil {
			a.notef("%s did not answer, so its receipts are missing.", region)
			continue
		}
		res, err := c.At(region).ListReceipts(ctx, &onecabv1.ListReceiptsRequest{CityId: city})
		if err != nil {
			a.notef("The receipts of %s are missing: %v", region, err)
		}
		receipts = append(receipts, res.GetReceipts()...)
	}
	return receipts
}

func printConflict(p page, c *onecabv1.Conflict) {
	p.line("%s  %s rule, decided by %s at %s", c.GetId(), words(c.GetRule(), "CONFLICT_RULE_"), c.GetRegion(), clock(c.GetDecideTime()))
	p.line("  %s", plain(c.GetExplanation()))
	version := func(label string, b *onecabv1.Booking, fate string) {
		p.line("  %s\t%s\t%s\trider %s\tdriver %s\t%s", label, b.GetId(), stateOf(b), plain(b.GetRiderId()), plain(cmp.Or(b.GetDriverId(), "none")), fate)
	}
	version("Winner", c.GetWinner(), "")
	version("Loser", c.GetLoser(), "→ "+words(c.GetOutcome(), "CONFLICT_OUTCOME_"))
	if c.GetNeedsOperator() {
		p.line("  NEEDS AN OPERATOR. Find out what happened, then:")
		if c.GetOutcome() == onecabv1.ConflictOutcome_CONFLICT_OUTCOME_UNDER_REVIEW {
			p.line("    onecab review close %s --complete (or --cancel)", c.GetLoser().GetId())
		}
		p.line("    onecab conflicts close %s --note TEXT", c.GetId())
	} else if c.GetCloseTime() != nil {
		p.line("  Closed by %s at %s. %s", plain(c.GetClosedBy()), clock(c.GetCloseTime()), plain(c.GetCloseNote()))
	}
	p.line("")
}

func printReceipt(p page, r *onecabv1.Receipt) {
	p.line("Receipt for %s, taken by %s from %s at %s (epoch %d)", r.GetCityId(), r.GetTakingRegion(), r.GetFormerRegion(), clock(r.GetFailoverTime()), r.GetEpoch())
	switch {
	case r.GetHealTime() == nil:
		p.line("  NOT HEALED: %s may have written more.", r.GetFormerRegion())
	case r.GetUnjudged() > 0:
		p.line("  HEALING: %d bookings await the reconciler.", r.GetUnjudged())
	default:
		p.line("  Healed at %s.", clock(r.GetHealTime()))
	}
	p.line("  Bookings written: %d by %s, %d by %s.", r.GetFormerWrote(), r.GetFormerRegion(), r.GetTakerWrote(), r.GetTakingRegion())
	p.line("  Kept %d, merged %d, back to matching %d, cancelled %d, under review %d.\n",
		r.GetKept(), r.GetMerged(), r.GetRematched(), r.GetCancelled(), r.GetUnderReview())
}

func (a *app) review() *cobra.Command {
	var (
		city  string
		limit int
	)
	listAll := a.client("list", "Show the rides under review", func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		bookings, missing, err := readPages(a, limit, func(token string, size int32) (*onecabv1.ListReviewsResponse, error) {
			return c.Any().ListReviews(ctx, &onecabv1.ListReviewsRequest{CityId: city, PageToken: token, PageSize: size})
		}, (*onecabv1.ListReviewsResponse).GetBookings)
		if err != nil {
			return err
		}
		return a.print(object{"bookings": messages(bookings), "unreachableRegions": missing}, func(p page) {
			if len(bookings) == 0 {
				p.line("No ride is under review.")
				return
			}
			p.line("BOOKING\tRIDER\tDRIVER\tSINCE")
			for _, b := range bookings {
				p.line("%s\t%s\t%s\t%s", b.GetId(), plain(b.GetRiderId()), plain(b.GetDriverId()), clock(b.GetUpdateTime()))
			}
		})
	})
	listFlags(listAll, &city, &limit)

	var (
		req              onecabv1.CloseReviewRequest
		complete, cancel bool
	)
	closeOne := a.client("close BOOKING", "End a ride that is under review or in a trip", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if req.BookingId, req.State = args[0], booking.Cancelled; complete {
			req.State = booking.Completed
		}
		if err := a.confirm(ctx, "End %s as %s? That is final.", plain(args[0]), booking.StateName(req.GetState())); err != nil {
			return err
		}
		res, err := c.Any().CloseReview(ctx, &req)
		if err != nil {
			return err
		}
		return a.print(message{res}, func(p page) { printBooking(p, res.GetBooking(), false) })
	})
	closeOne.Flags().BoolVar(&complete, "complete", false, "the ride took place")
	closeOne.Flags().BoolVar(&cancel, "cancel", false, "it did not, or is not to be paid")
	closeOne.Flags().StringVar(&req.Note, "note", "", "with --cancel, a `TEXT` to keep with the booking")
	parsedFlag(closeOne, &req.FinalFare, money.Parse, "fare", "with --complete, the `AMOUNT` to pay (default: the estimate)")
	closeOne.MarkFlagsOneRequired("complete", "cancel")
	closeOne.MarkFlagsMutuallyExclusive("complete", "cancel")
	closeOne.MarkFlagsMutuallyExclusive("complete", "note")
	closeOne.MarkFlagsMutuallyExclusive("cancel", "fare")
	return group("review", "List and end the rides that need an operator", listAll, closeOne)
}
