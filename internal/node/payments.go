package node

import (
	"slices"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/payment"
	"github.com/onecab/onecab/internal/payment/stripe"
)

// loadAccounts gives the test cities the sandbox and the others Stripe, never the
// other way round: a drill must not reach a real card, nor a real ride go unpaid.
func (n *node) loadAccounts() error {
	c := n.config.Payments
	add := func(name, url, key string, test bool) {
		n.accounts = append(n.accounts, payment.Account{
			Name: name, Provider: stripe.New(url, key), CallsPerSecond: c.CallsPerSecond,
			Serves: func(id string) bool {
				city := n.Topology.City(id)
				return city != nil && city.Test == test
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
	n.TakesCards = func(city string) bool {
		return slices.ContainsFunc(n.accounts, func(a payment.Account) bool { return a.Serves(city) })
	}
	return nil
}
