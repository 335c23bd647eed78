package testcluster

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/devcluster"
)

// StartDev runs a cluster as onecab dev does. It ends with its test, if not before.
func StartDev(t testing.TB, o devcluster.Options) *devcluster.Cluster {
	t.Helper()
	// Its nodes are this binary, with this environment. Main has read it already.
	require.NoError(t, os.Setenv(asCommand, "1")) //nolint:usetesting // t.Setenv would forbid t.Parallel
	c, err := devcluster.Start(t.Context(), o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Stop()) })
	return c
}
