package drill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/internal/drill/history"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// unless fails with err, or else unless the run's bookings have settled.
func unless(settled bool, err error) error {
	if err == nil && !settled {
		return errors.New("the run's bookings have not settled")
	}
	return err
}

// collect completes the history with the bookings, the ledger and the conflicts. It
// waits for them to settle; what has not by then is the checker's business.
func (r *run) collect(ctx context.Context) {
	healed := r.trouble == ""
	var unread error
	_ = retry(ctx, func(ctx context.Context) error {
		var settled bool
		if r.Stored, settled, unread = r.scope.sweep(ctx); r.Cards && unread == nil {
			r.Intents, unread = r.readLedger(ctx)
		}
		return unless(!healed || settled && !slices.ContainsFunc(r.Intents, history.Intent.Held), unread)
	})
	if unread != nil {
		r.note(unread)
		r.Cards = false // without its ledger, payment cannot be judged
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
// settled once all have ended, are paid for, and are the same everywhere.
func (s scope) sweep(ctx context.Context) (stored map[string][]history.Booking, settled bool, err error) {
	lists, failures, _ := cluster.Ask(ctx, s.cluster.Names, patience, s.bookings)
	stored, settled = map[string][]history.Booking{}, true
	for region, bookings := range lists {
		stored[region] = make([]history.Booking, len(bookings))
		for i, b := range bookings {
			stored[region][i] = *history.BookingOf(b)
		}
	}
	for _, region := range s.cluster.Names {
		if failures[region] != nil {
			return stored, false, fmt.Errorf("read the bookings of %s: %w", region, failures[region])
		}
		settled = settled && !s.endRides(ctx, region, lists[region]) && !slices.ContainsFunc(lists[region], unpaid) &&
			slices.Equal(stored[region], stored[s.cluster.Names[0]])
	}
	return stored, settled, nil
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
