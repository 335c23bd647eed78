package payment_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestABurstStaysWithinStripesLimit(t *testing.T) {
	t.Parallel()
	const rides = 100
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient("ONECAB_PAYMENTS_CALLS_PER_SECOND=25"), Sandbox: sandbox.Options{CallsPerSecond: 25}})
	in := c.In(tc.India)
	ids := make([]string, rides)
	var booked sync.WaitGroup
	for i := range ids {
		booked.Go(func() {
			res, err := in.API.BookRide(tc.Context(t), byCard(fmt.Sprint("rider ", i), sandbox.CardVisa, "10 USD"))
			assert.NoError(t, err)
			ids[i] = res.GetBooking().GetId()
		})
	}
	booked.Wait()
	gone := in.Cancel(in.Send(byCard("gone", sandbox.CardVisa, "10 USD")).GetId()).GetId()
	for _, id := range ids {
		awaitPayment(in, id, booking.Held)
	}
	awaitPayment(in, gone, booking.Voided)
	require.Len(t, c.Sandbox.Intents(), rides+1)
	require.Less(t, c.Sandbox.Traffic(sandbox.Authorize).Refused, rides/4)
	require.Zero(t, c.Sandbox.Traffic(sandbox.List))
	require.NotContains(t, c.Node(tc.India).Log(), "a payment step failed")
}

func TestARideIsSettledWithItsOwnProviderWhateverBecomesOfItsCity(t *testing.T) {
	t.Parallel()
	stripe, err := sandbox.New(sandbox.Options{})
	require.NoError(t, err)
	server := httptest.NewServer(stripe)
	t.Cleanup(server.Close)
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(key, []byte("sk_live_key"), 0o600))
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient("ONECAB_PAYMENTS_STRIPE_URL="+server.URL, "ONECAB_PAYMENTS_STRIPE_KEY_FILE="+key)})
	in := c.In(tc.India)

	names := []string{"real", "test", "forgotten", "launched"}
	path, node := c.Dir.Path("topology.yaml"), c.Node(tc.India)
	original, err := os.ReadFile(path)
	require.NoError(t, err)
	restartWith := func(edit func(cities []any) []any) {
		var own map[string]any
		require.NoError(t, yaml.Unmarshal(original, &own))
		own["cities"] = edit(own["cities"].([]any))
		text, err := yaml.Marshal(own)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, text, 0o600))
		node.Stop()
		node.Start()
	}
	restartWith(func(cities []any) []any {
		for i, id := range names[:3] {
			square := fmt.Appendf(nil, `{"type": "Polygon", "coordinates": [[[%d,10],[%d,10],[%[2]d,11],[%[1]d,11]]]}`, 2*i, 2*i+1)
			require.NoError(t, os.WriteFile(c.Dir.Path(id+".geojson"), square, 0o600))
			cities = append(cities, map[string]any{"id": id, "name": id, "region": tc.India, "boundary": id + ".geojson", "test": id != "real"})
		}
		return cities
	})
	var ids []string
	for i, name := range names {
		req := byCard(name, sandbox.CardVisa, "10 USD")
		if name != "launched" {
			req.Pickup = client.Point(10.5, float64(2*i)+0.5)
		}
		ids = append(ids, awaitPayment(in, in.Send(req).GetId(), booking.Held).GetId())
	}
	// The rides end while no provider answers, so that their steps fall to the next topology.
	setFaults := func(hook func(sandbox.Call) sandbox.Fault) {
		stripe.SetFaults(hook)
		c.Sandbox.SetFaults(hook)
	}
	setFaults(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{Unavailable: true} })
	for _, id := range ids {
		_, err := in.API.CancelBooking(tc.Context(t), &onecabv1.CancelBookingRequest{BookingId: id})
		require.NoError(t, err)
	}
	_, err = c.SQL(tc.India).Exec(t.Context(), `DELETE FROM city_kinds WHERE city = 'forgotten'`)
	require.NoError(t, err)
	restartWith(func(cities []any) []any {
		cities[0].(map[string]any)["test"] = false // Mumbai goes live as the others leave
		return cities
	})
	live := in.Send(byCard("after the launch", sandbox.CardVisa, "10 USD")).GetId()

	for box, own := range map[*sandbox.Sandbox][]string{stripe: {ids[0], live}, c.Sandbox: ids[1:]} {
		box.SetFaults(func(call sandbox.Call) sandbox.Fault {
			assert.True(t, call.Op == sandbox.List || slices.Contains(own, call.BookingID), "%+v went to the wrong provider", call)
			return sandbox.Fault{}
		})
	}
	tc.Await(t, func(t *assert.CollectT) {
		var statuses []sandbox.Status
		for _, intent := range slices.Concat(c.Sandbox.Intents(), stripe.Intents()) {
			statuses = append(statuses, intent.Status)
		}
		require.Equal(t, append(slices.Repeat([]sandbox.Status{sandbox.Voided}, len(ids)), sandbox.Held), statuses)
	})
}
