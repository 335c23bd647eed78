package storage_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var drivers = []string{"d1", "d2", "d3"}

// TestBothAnswerEveryReadAlike gives both implementations the same seeded history, beside a
// peer that fights them for cities, and compares all that the loops can read after each step.
func TestBothAnswerEveryReadAlike(t *testing.T) {
	now := dawn()
	memory, postgres, west := inMemory(t, "east", 1, now), onPostgres(t, now), inMemory(t, "west", 2, now)
	h := history{Rand: rand.New(rand.NewPCG(12, 0)), ctx: t.Context()}
	nonEmpty := map[string]bool{}
	for step := range 400 {
		memory.pass(time.Duration(1+h.IntN(3000)) * time.Millisecond)
		_ = west.Ledger.Commit(h.ctx, h.next(west, memory)())
		command := h.next(memory, west)
		require.Equal(t, fmt.Sprint(memory.Ledger.Commit(h.ctx, command())), fmt.Sprint(postgres.Ledger.Commit(h.ctx, command())))
		want := readAll(h.ctx, memory)
		require.Equal(t, want, readAll(h.ctx, postgres), "after step %d, a %T", step, command())
		for name, answer := range want {
			nonEmpty[name] = nonEmpty[name] || len(answer) > 0
		}
	}
	for name, was := range nonEmpty {
		assert.True(t, was, "the history never had anything for: %s", name)
	}
}

type history struct {
	*rand.Rand
	ctx context.Context
}

// next draws a region's next command. It returns a maker, as each run needs its own.
func (h history) next(db, peer backend) func() ledger.Command {
	city, driver := cities[h.IntN(len(cities))], drivers[h.IntN(len(drivers))]
	owned, far := db.Ledger.Tenures().OwnedBy(db.Ledger.Region()), db.now.Add(time.Hour)
	open := slices.Concat(must(db.Queues.Due(h.ctx, owned, far, 100)), must(db.Queues.PaymentsDue(h.ctx, allPayments(far, 100))))
	switch n := h.IntN(20); {
	case n == 0:
		return func() ledger.Command { return &ledger.TakeCity{City: city} }
	case n < 3:
		records := must(peer.Logs.Records(h.ctx, peer.Ledger.Region(), must(db.Logs.Cursor(h.ctx, peer.Ledger.Region()))))
		return func() ledger.Command { return ledger.NewApply(records) }
	case n < 5:
		ids := must(db.Queues.Unsettled(h.ctx, owned, 100))
		return func() ledger.Command { return &ledger.Judge{IDs: ids} }
	case n < 10 || len(open) == 0:
		request := &booking.Request{RiderId: fmt.Sprint("r", h.IntN(8)), IdempotencyKey: fmt.Sprint(h.IntN(20)), VehicleType: "cab"}
		if h.IntN(2) == 0 {
			request.Card = &onecabv1.Card{PaymentMethod: "card", HoldAmount: &onecabv1.Money{CurrencyCode: "EUR", AmountMinor: 900}}
		}
		return func() ledger.Command { return &ledger.Book{Order: booking.NewOrder(city, request, 0)} }
	}
	b, mishap := open[h.IntN(len(open))].Booking, h.IntN(8)
	return func() ledger.Command {
		switch offer, offered := b.StandingOffer(); {
		case mishap == 0:
			return &ledger.Expire{ID: b.ID}
		case mishap == 1:
			return &ledger.ChangeBooking{ID: b.ID, Step: ledger.Cancel(booking.Cancellation{Reason: booking.ByRider}, false)}
		case b.NeedsPayment():
			return &ledger.Pay{Asked: b, Result: &onecabv1.Payment{State: booking.Held, ProviderId: "pi", Held: b.Request.GetCard().GetHoldAmount()}}
		case offered:
			return &ledger.Accept{ID: b.ID, Driver: offer.Driver, OfferID: offer.OfferID}
		case b.Began:
			return &ledger.ChangeBooking{ID: b.ID, Step: ledger.Complete(b.Driver(), b.Request.GetCard().GetHoldAmount())}
		case b.IsCab():
			return &ledger.ChangeBooking{ID: b.ID, Step: ledger.Start(b.Driver())}
		default:
			return &ledger.Offer{ID: b.ID, Driver: driver, Cleared: 1 << 62}
		}
	}
}

func allPayments(by time.Time, limit int) storage.DuePayments {
	return storage.DuePayments{Spans: []storage.CitySpan{{City: "ayr"}, {City: "bath"}}, By: by, Waiting: limit, Others: limit}
}

// readAll puts the answer of every read into words. Where an order can tie, it compares
// the whole answer sorted, and the keys of the first few.
func readAll(ctx context.Context, db backend) map[string][]string {
	now, answers := *db.now, map[string][]string{}
	sorted := func(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

	state := must(db.Logs.State(ctx))
	answers["cursors"] = []string{fmt.Sprint(state.Cursors)}
	answers["tenures"] = each(state.Tenures.Sorted(), func(t ledger.Tenure) any { return []any{t.Wire(), t.Since.UTC()} })
	answers["splits"] = sorted(each(state.Splits, func(s ledger.Split) any { s.Began = s.Began.UTC(); return s }))

	waiting := must(db.Queues.Waiting(ctx, "ayr", "cab", nil, 100))
	answers["waiting"], answers["waiting, next"] = each(waiting, describe), nil
	if len(waiting) > 0 {
		answers["waiting, next"] = each(must(db.Queues.Waiting(ctx, "ayr", "cab", waiting[0].Booking, 1)), describe)
	}
	answers["due"] = sorted(each(must(db.Queues.Due(ctx, cities, now.Add(time.Minute), 100)), describe))
	answers["due first"] = each(must(db.Queues.Due(ctx, cities, now.Add(time.Hour), 2)), func(e ledger.Entry) any { return e.Due.UTC() })
	answers["unsettled"] = sorted(each(must(db.Queues.Unsettled(ctx, cities, 1000)), func(id booking.ID) any { return id }))
	answers["payments"] = sorted(each(must(db.Queues.PaymentsDue(ctx, allPayments(now, 100))), describe))
	some := allPayments(now, 1)
	some.Overdue, some.Spans[0].From, some.Spans[1].Before = now.Add(-10*time.Second), now.Add(-time.Minute), now.Add(-5*time.Second)
	answers["payments first"] = each(must(db.Queues.PaymentsDue(ctx, some)), func(e ledger.Entry) any { return e.PayAt.UTC() })
	answers["census"] = []string{fmt.Sprint(must(db.Queues.Census(ctx, "ayr")), must(db.Queues.Census(ctx, cities...)))}
	answers["drivers"] = each(must(db.Queues.Drivers(ctx, drivers...)), func(d storage.DriverState) any {
		return []any{encode(d.Offered), encode(d.Driving), d.Released.Reason, d.Released.Time.UTC()}
	})

	var versions, verdicts []string
	_ = must(0, db.Logs.Everything(ctx, func(page []byte) error {
		news := ledger.ReadNews(page)
		versions = append(versions, each(news.Versions, encode)...)
		verdicts = append(verdicts, each(news.Conflicts, func(c *onecabv1.Conflict) any { return c.GetId() })...)
		return nil
	}))
	answers["versions"], answers["verdicts"] = sorted(versions), sorted(verdicts)
	return answers
}

func each[T any](items []T, describe func(T) any) (lines []string) {
	for _, item := range items {
		lines = append(lines, fmt.Sprint(describe(item)))
	}
	return lines
}

func describe(e ledger.Entry) any {
	return []any{each(e.Versions(), encode), e.Admitted, e.Contested, e.Due.UTC(), e.PayAt.UTC(), e.Position, string(e.Trail)}
}

func encode(b *booking.Booking) any {
	if b == nil {
		return nil
	}
	return fmt.Sprint(b.WriteID(), b.State, b.Lineage)
}
