package node

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/internal/region/payment/stripe"
	"github.com/onecab/onecab/internal/region/storage"
)

// kindSample is how many bookings of each sort are read to tell a forgotten city's kind.
const kindSample = 1000

// loadAccounts gives the test cities the sandbox and the others Stripe, never the
// other way round: a drill must not reach a real card, nor a real ride go unpaid.
func (n *node) loadAccounts() error {
	c, started := n.config.Payments, time.Now()
	hasProvider := map[bool]bool{}
	add := func(name, url, key string, test bool) {
		hasProvider[test] = true
		n.accounts = append(n.accounts, payment.Account{
			Name: name, Provider: stripe.New(url, key, c.CallsPerSecond), CallsPerSecond: c.CallsPerSecond,
			Bookings: func(ctx context.Context) ([]storage.CitySpan, error) {
				if err := n.noteCityKinds(ctx, n.store.Now().Add(-time.Since(started))); err != nil {
					return nil, err
				}
				return n.store.CityKinds.Spans(ctx, test)
			},
		})
	}
	if c.SandboxURL != "" {
		add("sandbox", c.SandboxURL, "sk_test_sandbox", true)
	}
	if c.StripeKeyFile != "" {
		key, err := config.ReadText(c.StripeKeyFile)
		if err != nil {
			return err
		}
		add("stripe", c.StripeURL, key, false)
	}
	n.takesCards = func(id string) bool {
		city := n.topology.City(id)
		return city != nil && hasProvider[city.Test]
	}
	return nil
}

// noteCityKinds stores which cities are tests, as the topology has had it since a time.
// A city that left the topology unrecorded is known by the intents of its bookings.
func (n *node) noteCityKinds(ctx context.Context, since time.Time) error {
	listed := map[string]bool{}
	for _, city := range n.topology.Cities {
		listed[city.ID] = city.Test
	}
	if err := n.store.CityKinds.Note(ctx, listed, since); err != nil {
		return err
	}
	sample, err := n.store.CityKinds.SampleUnknown(ctx, kindSample)
	if err != nil {
		return err
	}
	forgotten := map[string]bool{}
	for _, e := range sample {
		if intent := e.Booking.Payment.GetProviderId(); intent != "" {
			forgotten[e.Booking.ID.City] = provider.FromSandbox(intent)
		}
	}
	return n.store.CityKinds.Note(ctx, forgotten, since)
}
