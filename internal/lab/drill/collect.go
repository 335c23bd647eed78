package drill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// collect completes the history with the bookings, the ledger and the conflicts. It
// waits for a healthy cluster to settle them, and notes it if they do not.
func (r *run) collect(ctx context.Context) {
	var unsettled, unread error
	_ = retry(ctx, func(ctx context.Context) error { // both of its errors are noted below
		if r.Stored, unsettled, unread = r.scope.sweep(ctx); r.Cards && unread == nil {
			r.Intents, unread = r.readLedger(ctx)
		}
		if i := slices.IndexFunc(r.Intents, history.Intent.Held); i >= 0 && unsettled == nil {
			unsettled = fmt.Errorf("the provider still holds %s", r.Intents[i].ID)
		}
		if r.trouble != "" {
			return unread
		}
		return cmp.Or(unread, unsettled)
	})
	if unread != nil {
		r.note(unread)
		r.Cards = false // without its ledger, payment cannot be judged
	} else if unsettled != nil {
		r.note(fmt.Errorf("the run's bookings have not settled: %w", unsettled))
	}

	conflicts, err := r.scope.closeConflicts(ctx)
	r.note(err)
	for _, c := range conflicts {
		r.Conflicts = append(r.Conflicts, history.Conflict{
			ID: c.GetId(), At: c.GetDecideTime().AsTime().Sub(r.Began), Explanation: c.GetExplanation(), Region: c.GetRegion(), Epoch: c.GetEpoch(),
			Rule:    strings.TrimPrefix(c.GetRule().String(), "CONFLICT_RULE_"),
			Outcome: strings.TrimPrefix(c.GetOutcome().String(), "CONFLICT_OUTCOME_"),
			Winner:  *history.BookingOf(c.GetWinner()), Loser: *history.BookingOf(c.GetLoser()),
		})
	}
}

// sweep reads the run's bookings in every region, and ends the open ones. They are
// unsettled until all have ended, are paid for, and are the same everywhere.
func (s scope) sweep(ctx context.Context) (stored map[string][]history.Booking, unsettled, unread error) {
	lists, failures, _ := cluster.Ask(ctx, s.cluster.Names, waitLimit, s.bookings)
	stored = map[string][]history.Booking{}
	for region, bookings := range lists {
		stored[region] = make([]history.Booking, len(bookings))
		for i, b := range bookings {
			stored[region][i] = *history.BookingOf(b)
		}
	}
	for _, region := range s.cluster.Names {
		if failures[region] != nil {
			return stored, nil, fmt.Errorf("read the bookings of %s: %w", region, failures[region])
		}
		if unsettled == nil {
			unsettled = cmp.Or(s.endRides(ctx, region, lists[region]), findUnpaid(lists[region]))
		}
		if first := s.cluster.Names[0]; unsettled == nil && !slices.Equal(stored[region], stored[first]) {
			unsettled = fmt.Errorf("%s and %s have different versions", first, region)
		}
	}
	return stored, unsettled, nil
}

func findUnpaid(bookings []*onecabv1.Booking) error {
	if i := slices.IndexFunc(bookings, unpaid); i >= 0 {
		return fmt.Errorf("the payment of %s is still open", bookings[i].GetId())
	}
	return nil
}

func unpaid(b *onecabv1.Booking) bool {
	switch b.GetPayment().GetState() {
	case onecabv1.PaymentState_PAYMENT_STATE_HOLD_REQUESTED, onecabv1.PaymentState_PAYMENT_STATE_HELD:
		return true
	case onecabv1.PaymentState_PAYMENT_STATE_VOIDED:
		return b.GetState() == onecabv1.BookingState_BOOKING_STATE_COMPLETED
	default:
		return false
	}
}

// readLedger asks the provider itself, so as not to take the regions' word for it.
func (r *run) readLedger(ctx context.Context) (all []history.Intent, err error) {
	for query := (url.Values{"customer": {r.Run}, "limit": {"100"}}); ; {
		var page struct {
			Data    []history.Intent `json:"data"`
			HasMore bool             `json:"has_more"`
		}
		if err := getJSON(ctx, strings.TrimSuffix(r.drill.Cluster.Payments, "/")+"/v1/payment_intents?"+query.Encode(), &page); err != nil {
			return nil, fmt.Errorf("read the provider's ledger: %w", err)
		}
		if all = append(all, page.Data...); !page.HasMore || len(page.Data) == 0 {
			return all, nil
		}
		query.Set("starting_after", all[len(all)-1].ID)
	}
}

func getJSON(ctx context.Context, address string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer drill") // the sandbox takes any key
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = res.Body.Close() }()
	if res.StatusCode != http.StatusOK {
		return errors.New(res.Status)
	}
	return json.NewDecoder(res.Body).Decode(into)
}
