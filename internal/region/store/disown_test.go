package store

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// inEveryState stores rides in ayr: one in each state, and an ended one with a payment due.
func inEveryState(t *testing.T, s *Store) {
	assign := func(name string, steps ...ledger.Transition) booking.ID {
		c := book("ayr", name, "1")
		id := c.Order.ID
		do(t, s, c, &ledger.Offer{ID: id, Driver: name, Cleared: 1 << 62})
		offered, err := s.Bookings.List(t.Context(), Filter{Rider: name}, 1)
		require.NoError(t, err)
		offer, _ := offered[0].Booking.StandingOffer()
		do(t, s, &ledger.Accept{ID: id, Driver: name, OfferID: offer.OfferID})
		for _, step := range steps {
			do(t, s, &ledger.ChangeBooking{ID: id, Step: step})
		}
		return id
	}
	do(t, s, book("ayr", "ann", "1"))
	assign("bob")
	assign("cy", ledger.Arrive("cy"))
	assign("di", ledger.Arrive("di"), ledger.Start("di"))
	assign("ed", ledger.Arrive("ed"), ledger.Start("ed"), ledger.Complete("ed", nil))
	assign("flo", callOff)
	silent := assign("gus", ledger.Arrive("gus"), ledger.Start("gus"))
	s.region.Now = func() time.Time { return time.Now().Add(time.Hour) }
	card := &ledger.Book{Order: booking.NewOrder("ayr", &booking.Request{
		RiderId: "hal", IdempotencyKey: "1", VehicleType: "cab",
		Card: &onecabv1.Card{PaymentMethod: "visa", HoldAmount: &onecabv1.Money{CurrencyCode: "EUR", AmountMinor: 1200}},
	}, 0)}
	do(t, s, &ledger.Expire{ID: silent}, card, &ledger.ChangeBooking{ID: card.Order.ID, Step: callOff})
}

func TestGivingACityUpStoresWhatTheLedgerWouldInEveryState(t *testing.T) {
	s := node(t, testdb.Postgres(t))
	do(t, s, addCities, book("bath", "bystander", "1"))
	inEveryState(t, s)
	exec(t, s, `UPDATE bookings SET (contested, unsettled) = (true, true) WHERE rider = 'bob'`)
	entries, err := s.Bookings.List(t.Context(), Filter{City: "ayr"}, 100)
	require.NoError(t, err)
	states := map[booking.State]bool{}
	for _, e := range entries {
		states[e.Booking.State] = true
	}
	require.Len(t, states, len(onecabv1.BookingState_name)-1)

	rowsAfter := func(queue func(*pgx.Batch)) (rows []string) {
		var b pgx.Batch
		b.Queue(postgres.Begin)
		queue(&b)
		b.Queue(`SELECT array_agg(b::text ORDER BY rider) FROM bookings b`).QueryRow(func(row pgx.Row) error { return row.Scan(&rows) })
		b.Queue(`ROLLBACK`)
		require.NoError(t, s.writes.Send(t.Context(), &b))
		return rows
	}
	updates, err := entryRows(&ledger.Changes{Updates: ledger.Disown(entries)})
	require.NoError(t, err)
	require.Len(t, updates, len(entries)-2, "all but the two that have ended and are paid elsewhere")
	require.Equal(t, rowsAfter(func(b *pgx.Batch) { queueUpdates(b, updates) }), rowsAfter(func(b *pgx.Batch) { queueDisown(b, "ayr") }))
}
