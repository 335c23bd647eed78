package booking_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/client"
)

func TestARegionHearsThatItsDriverHasLeft(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	for name, leave := range map[string]func(phone){
		"for-london":        func(p phone) { p.send(p.fix("lon", 0)) },
		"offline-in-london": func(p phone) { p.goOffline("lon") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPhone(t, c, name)
			p.send(p.fix("bom", 0))
			spare, id := p.spare("bom"), p.book("bom")
			p.AwaitOffer()
			leave(p)
			spare.Take(id) // long before the first offer would lapse
		})
	}
}

func TestACabWithNoFixIsShownNowhere(t *testing.T) {
	c, in := mumbai(t)
	p, id := phone{in.Driver("bom", "driver", 0)}, in.Book("bom", "rider", "key").GetId()
	p.Take(id)
	require.NoError(t, c.Redis(tc.India).FlushAll(t.Context()).Err())
	p.At = client.Point(0, 0)
	p.Beat()
	require.Nil(t, p.position(id))
}
