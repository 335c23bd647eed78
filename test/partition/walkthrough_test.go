// Package partition_test cuts regions off from each other while cities stay put.
package partition_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/demo"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

// The demo checks each step of the walkthrough itself.
func TestWalkthrough(t *testing.T) {
	c := tc.Start(t, tc.Options{})
	var narration strings.Builder
	require.NoError(t, demo.Run(t.Context(), c.Cluster, &narration), narration.String())

	c.AwaitAgreement()
	europe := c.Node(tc.Europe)
	require.GreaterOrEqual(t, europe.Metric(t, "onecab_book_requests_total", `city="bom"`, `role="secondary"`, `outcome="owner_unreachable"`), 2.0)
	require.Zero(t, europe.Metric(t, "onecab_duplicate_active_trips"))
}
