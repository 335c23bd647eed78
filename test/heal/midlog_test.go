package heal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
)

func TestNothingLosesToALogThatStopsHalfway(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	c.Isolate(india)
	far, near := c.In(india), c.In(europe)
	senior := near.Book("lon", "two devices", "a")
	junior := far.Book("bom", "two devices", "b")
	ended := far.Book("bom", "moved on", "a")
	// An unknown field of 128 KiB makes the record the last of its message.
	c.exec(india, `UPDATE log SET payload = payload || '\xfa07808008'::bytea || convert_to(repeat('x', 131072), 'UTF8')
		WHERE (region, position) = (SELECT region, position FROM cursors WHERE own)`)
	far.Cancel(ended.GetId())
	ride := near.Book("lon", "moved on", "b")

	// India answers pings, but Europe gets no further than that message.
	c.exec(europe, `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no further'; END $$;
		CREATE TRIGGER halfway BEFORE UPDATE ON bookings FOR EACH ROW WHEN (NEW.city = 'bom') EXECUTE FUNCTION refuse()`)
	c.Rejoin(india)
	c.awaitCopy(europe, junior)
	c.awaitCopy(europe, ended)
	c.awaitSQL(europe, `NOT unsettled FROM bookings WHERE digest = $1`, digest(senior)) // the reconciler has gone on
	require.Equal(t, booking.Matching, near.Get(ride.GetId()).GetState())

	c.exec(europe, `DROP TRIGGER halfway ON bookings`)
	c.AwaitAgreement()
	require.Equal(t, booking.Matching, near.Get(ride.GetId()).GetState())
	requireDuplicate(t, near.Get(junior.GetId()), senior.GetId())
}
