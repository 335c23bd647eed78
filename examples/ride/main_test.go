package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

func TestTheRideIsPaidOnce(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 2})
	addresses := []string{c.Regions[tc.Europe].GRPC, c.Regions[tc.India].GRPC}
	var out strings.Builder
	require.NoError(t, run(t.Context(), addresses, c.Tokens.Backend, sandbox.CardVisa, &out))
	intents := c.Sandbox.Intents()
	require.Len(t, intents, 1)
	require.EqualValues(t, 27000, intents[0].AmountReceived)
	require.Equal(t, "booked "+intents[0].BookingID+"\nheld 30000 paise\ncharged 27000 paise\n", out.String())

	require.EqualError(t, run(t.Context(), addresses, c.Tokens.Backend, sandbox.CardDeclined, &out), "the card was declined: generic_decline")
}
