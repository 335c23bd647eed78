package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func indicator(name string) string { return row("indicators", name) + " .headline" }

// storedCuts lists each cut as "REGION>PEER", asking every region directly.
func storedCuts(t *testing.T, c *tc.Cluster) (cuts []string) {
	for _, region := range c.Names {
		status, err := c.At(region).GetStatus(tc.Context(t), &onecabv1.GetStatusRequest{})
		require.NoError(t, err)
		for _, link := range status.GetLinks() {
			if link.GetCutEndTime() != nil {
				cuts = append(cuts, region+">"+link.GetPeer())
			}
		}
	}
	return cuts
}

func TestAnAdminCutsALinkRestoresItAndMovesACity(t *testing.T) {
	c := tc.Start(t, tc.Options{Env: []string{"ONECAB_LIMITS_MATCHING=1h"}})
	c.In(tc.India).Book("bom", "rider", "key")
	p := open(t, c, tc.Europe)
	p.await(row("regions", tc.India), "live 1 ")
	const link = "ap-south-1 and eu-west-1"

	p.press("Cut " + link)
	p.await("#preview", "eu-west-1 turns away calls for Mumbai .* loses sight of ap-south-1")
	p.keys("#dismiss", kb.Escape)
	p.await("#action", "^$")
	require.Empty(t, storedCuts(t, c), "a preview changes nothing")

	p.press("Cut " + link)
	p.keys("#choice", kb.End)
	p.confirm()
	require.Equal(t, []string{"eu-west-1>ap-south-1"}, storedCuts(t, c))
	p.await(row("links", link), "cut ?until")
	p.await(row("regions", tc.India), `stale \d+ s 1 `)
	p.await("#vantage", "No answer from ap-south-1")
	p.await(row("links", "ap-south-1 and us-east-1"), "us-east-1 up")

	// The rest goes on: the page shows what happens during the cut.
	p.focus(row("cities", "bom") + " button")
	tc.Await(t, func(collect *assert.CollectT) {
		_, err := c.At(tc.Europe).BookRide(t.Context(), tc.Request("bom", "turned away", "key"))
		require.ErrorContains(collect, err, "cannot be reached")
	})
	p.await(indicator("Secondary rejects"), "100% partly stale")
	assert.Equal(t, "Move Mumbai", evaluate[string](t, p, "document.activeElement.ariaLabel"), "a refresh keeps the focus")

	p.press("Move Mumbai")
	p.await("#preview", "no handover.* onecab city failover bom --to eu-west-1")
	assert.Equal(t, 1, p.count("#confirm:disabled"))
	p.keys("#dismiss", kb.Enter)

	p.press("Restore " + link)
	p.await("#preview", "The cut in eu-west-1 ends now")
	p.confirm()
	require.Empty(t, storedCuts(t, c))
	p.await(row("regions", tc.India), "live")

	p.press("Move Mumbai")
	p.keys("#choice", kb.End)
	p.await("#preview", "hands the city over.* ap-south-1, at epoch 101 Rides with a driver 0 Still matching 1")
	p.confirm()
	p.await(row("cities", "bom"), "us-east-1 203 one owner")
	p.await(row("regions", tc.America), "live 1 ")
}

func TestASplitBrainShowsAndSoDoesItsVerdict(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 2, Env: []string{"ONECAB_LIMITS_MATCHING=1h"}})
	india, europe := c.In(tc.India), c.In(tc.Europe)
	p := open(t, c, tc.Europe)
	p.await(row("cities", "bom"), "ap-south-1 101 one owner")

	c.Isolate(tc.India)
	_, err := c.At(tc.Europe).FailoverCity(tc.Context(t), &onecabv1.FailoverCityRequest{CityId: "bom", ToRegion: tc.Europe})
	require.NoError(t, err)
	india.Book("bom", "rider", "phone")
	loser := europe.Book("bom", "rider", "tablet").GetId()
	p.await(row("cities", "bom"), `eu-west-1 202 possible split brain ap-south-1 claimed it at epoch 101, \d+ s ago`)

	c.Rejoin(tc.India)
	europe.AwaitState(loser, booking.Cancelled)
	p.await(row("cities", "bom"), "eu-west-1 202 one owner")
	p.await("#conflicts", fmt.Sprintf("rider %s cancelled", loser))
	p.keys("#conflicts button", kb.Enter)
	p.await("#timeline", "cancelled ?duplicate .* Verdict under the rider rule")
	p.keys("#booking form button", kb.Enter)
	p.keys("#open-only", " ")
	p.await("#conflicts", "No conflicts")

	p.await("#alarms", "No alarms")
	c.Reconfigure(tc.India, func(own *topology.Topology) { own.City("lon").GeoJSON = coastline("lon", 8) })
	p.await("#alarms", "eu-west-1: its topology differs")
}
