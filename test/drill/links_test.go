package drill_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestOneWayAndSlowLinksByHand(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2})
	type link struct {
		Fault     string
		Reachable bool
	}
	becomes := func(want []link, flags ...string) {
		out := c.Run(append([]string{"link", "cut", tc.India, tc.Europe, "--for", "5m", "--yes"}, flags...)...)
		require.Zero(t, out.Status, out.Stderr)
		tc.Await(t, func(t *assert.CollectT) {
			var listed struct{ Links []link }
			c.RunJSON(&listed, "link", "list")
			assert.Equal(t, want, listed.Links)
		})
	}
	becomes([]link{{"LINK_FAULT_DROP_OUTBOUND", false}, {"LINK_FAULT_DROP_INBOUND", true}}, "--one-way")
	becomes([]link{{"LINK_FAULT_DELAY", true}, {"LINK_FAULT_DELAY", true}}, "--delay", "100ms")

	_, err := c.At(tc.India).CutLink(tc.Context(t), &onecabv1.CutLinkRequest{Peer: tc.Europe, Fault: onecabv1.LinkFault_LINK_FAULT_DELAY})
	require.ErrorIs(t, err, client.InvalidRequest)
	assert.ErrorContains(t, err, "delay")
}
