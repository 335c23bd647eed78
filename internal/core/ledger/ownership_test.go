package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

func (r *region) freeze(city string) (toWest *ledger.CedeCity) {
	c := &ledger.FreezeCity{City: city}
	r.do(c)
	return &ledger.CedeCity{Frozen: c.Frozen, To: "west", ToNumber: 2}
}

func TestHandover(t *testing.T) {
	east, west, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	cede := east.freeze("ayr")
	assert.True(t, is[*ledger.FrozenError](east.try(&ledger.ChangeBooking{ID: id, Step: callOff})))
	assert.Empty(t, east.Tenures.Writable("east", east.Now()))

	west.hear(east)
	east.do(cede)
	east.do(cede) // as after a commit that was not confirmed
	assert.Equal(t, ledger.Tenure{City: "ayr", Epoch: 202, Owner: "west"}, cede.Result)
	assert.True(t, is[*ledger.NotOwnerError](east.try(&ledger.ChangeBooking{ID: id, Step: callOff})))
	assert.False(t, east.Entry(id).Admitted)

	settle(east, west)
	west.assign(id, "d1")
	assert.Equal(t, booking.Vector{{Epoch: 101, Count: 1}, {Epoch: 202, Count: 2}}, west.get(id).Vector)
	assert.Empty(t, west.Splits)
}

func TestALapsedFreezeCedesNothing(t *testing.T) {
	for name, meanwhile := range map[string]func(*region, *ledger.CedeCity){
		"time ran out":  func(east *region, _ *ledger.CedeCity) { east.clock = ledger.MaxFreeze },
		"it was thawed": func(east *region, c *ledger.CedeCity) { east.do(&ledger.ThawCity{Frozen: c.Frozen}) },
		"a node with a faster clock wrote": func(east *region, _ *ledger.CedeCity) {
			east.clock = ledger.MaxFreeze
			east.book("ayr", "r1", "k")
			east.clock = time.Second
		},
		"a node with a faster clock froze it anew": func(east *region, _ *ledger.CedeCity) {
			east.clock = ledger.MaxFreeze
			east.freeze("ayr")
			east.clock = time.Second
		},
	} {
		t.Run(name, func(t *testing.T) {
			east, _, _ := regions(t)
			cede := east.freeze("ayr")
			meanwhile(east, cede)
			assert.Equal(t, ledger.ErrFreezeLapsed, east.try(cede))
			east.clock = 2 * ledger.MaxFreeze
			assert.EqualValues(t, 101, east.get(east.book("ayr", "r2", "k")).CreatedEpoch)
		})
	}
}

func TestTheFenceHoldsWithinABatch(t *testing.T) {
	east, _, _ := regions(t)
	before := &ledger.Book{Order: order("ayr", "r1", "k")}
	errs := east.batch(before,
		&ledger.LearnTenures{Tenures: []ledger.Tenure{{City: "ayr", Epoch: 202, Owner: "west"}}},
		&ledger.Book{Order: order("ayr", "r2", "k")})
	require.NoError(t, errs[0])
	assert.True(t, ledger.Fenced(errs[2]))
	assert.False(t, east.Entry(before.Order.ID).Admitted)
}

func TestTheDatabaseKnowsBetterThanTheConfiguration(t *testing.T) {
	east, _, _ := regions(t)
	east.do(&ledger.AddCities{Tenures: []ledger.Tenure{{City: "ayr", Epoch: 103, Owner: "north"}, {City: "deal", Epoch: 101, Owner: "east"}}})
	assert.Equal(t, []string{"ayr", "deal"}, east.Tenures.OwnedBy("east"))
}

func TestAFailoverReachesTheOldOwnerThroughAThirdRegion(t *testing.T) {
	east, west, north := regions(t)
	west.do(&ledger.TakeCity{City: "ayr"})
	north.hear(west)
	east.hear(north)
	assert.True(t, ledger.Fenced(east.try(&ledger.Book{Order: order("ayr", "r1", "k")})))

	assert.Equal(t, []ledger.Split{{City: "ayr", Epoch: 202, Former: "east", Taker: "west", Began: noon}}, west.Splits)
	west.hear(north)
	assert.Len(t, west.Splits, 1, "only east's own log shows that it has stopped")
	west.hear(east)
	assert.Empty(t, west.Splits)
}
