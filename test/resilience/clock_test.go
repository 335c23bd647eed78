package resilience_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/dbfault"
	"github.com/onecab/onecab/internal/region/health"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestAStepOfTheDatabasesClockCancelsNoRide(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	shift := func(by time.Duration) { require.NoError(t, dbfault.ShiftClock(t.Context(), url, by)) }
	shift(time.Millisecond)
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient(), Postgres: inIndia(url)})
	first, in := c.Node(tc.India), c.In(tc.India)
	assigned := in.Driver("bom", "on the way", 100).Take(in.Book("bom", "assigned", "key").GetId())
	offered, driver := in.Book("bom", "offered", "key"), in.Driver("bom", "thinking", 100)
	offer, waiting := driver.AwaitOffer(), in.Book("bom", "waiting", "key")

	shift(time.Hour)
	first.AwaitAlarm(health.AlarmClock, "the database's clock has stepped")
	assert.InDelta(t, 3600, first.Metric(t, "onecab_clock_offset_seconds", "database"), 10)
	tc.Await(t, func(t *assert.CollectT) {
		var stored bool
		require.NoError(t, c.SQL(tc.India).QueryRow(context.Background(), `SELECT correction < '0' FROM clock`).Scan(&stored))
		require.True(t, stored)
	})
	// A node that starts now has only the database to go by, and applies the deadlines.
	second := c.AddNode(tc.India)
	first.Stop()
	in = tc.Caller{T: t, API: second.Client}
	driver.Caller = in
	assert.Equal(t, booking.Assigned, in.Get(assigned.GetId()).GetState())
	assert.Equal(t, booking.Matching, in.Get(waiting.GetId()).GetState())
	accepted, err := driver.TryAccept(offer)
	require.NoError(t, err)
	assert.Equal(t, offered.GetId(), accepted.GetId())

	shift(-time.Hour)
	second.AwaitAlarm(health.AlarmClock, "behind the region's")
	taken := in.Driver("bom", "late", 100).Take(waiting.GetId())
	assert.WithinRange(t, taken.GetUpdateTime().AsTime(), accepted.GetUpdateTime().AsTime(), accepted.GetUpdateTime().AsTime().Add(tc.Patience))
}

// Mumbai's database is an hour behind from the start, so the clock of its node's machine is
// an hour ahead of the region's, as is the other region's.
func TestRegionsWhoseClocksDifferForwardAndHandOver(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	require.NoError(t, dbfault.ShiftClock(t.Context(), url, -time.Hour))
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient(), Postgres: inIndia(url)})
	behind, ahead := c.Node(tc.India), c.Node(tc.Europe)

	behind.AwaitAlarm(health.AlarmClock, "its machine's clock is 1h0m0s ahead of the region's")
	ahead.AwaitAlarm(health.AlarmClock, "ap-south-1: its clock is 1h0m0s behind")
	assert.InDelta(t, -3600, ahead.Metric(t, "onecab_peer_clock_offset_seconds"), 2)
	assert.InDelta(t, 3600, behind.Metric(t, "onecab_clock_offset_seconds", "node"), 2)

	london, mumbai := c.In(tc.India).Book("lon", "in London", "key"), c.In(tc.Europe).Book("bom", "in Mumbai", "key")
	assert.WithinDuration(t, time.Now(), london.GetCreateTime().AsTime(), tc.Patience)
	assert.WithinDuration(t, time.Now().Add(-time.Hour), mumbai.GetCreateTime().AsTime(), tc.Patience)

	_, err := behind.MoveCity(tc.Context(t), &onecabv1.MoveCityRequest{CityId: "bom", ToRegion: tc.Europe})
	require.NoError(t, err)
	c.AwaitAgreement()
	require.Equal(t, booking.Matching, c.In(tc.Europe).Get(mumbai.GetId()).GetState())
	c.In(tc.India).Driver("bom", "driver", 100).Take(mumbai.GetId())
}
