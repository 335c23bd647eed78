package production_test

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/client"
)

func TestANodeIsReadyWithoutPeersAndServesThroughItsDrainDelay(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a", "absent")
	d.addLondon("a")
	n := d.serve("a", "drain_delay=1h").awaitReady()
	_, metrics := n.get(t, "http://"+n.at.Metrics+"/metrics", "")
	require.Contains(t, metrics, `onecab_credential_expiry_seconds{credential="certificate"`)

	require.NoError(t, syscall.Kill(n.process.Pid(), syscall.SIGTERM))
	n.awaitProbe("/readyz", http.StatusServiceUnavailable)
	n.awaitProbe("/livez", http.StatusOK)
	require.Equal(t, "lon", n.caller().Book("lon", "rider", "key").GetCityId())
}

func TestSIGTERMEndsStreamsAndExitsCleanly(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a")
	n := d.serve("a", "drain_delay=10ms").awaitReady()
	ended := must(n.watch(d.token(auth.Backend, "app", time.Hour)))(t)
	require.NoError(t, n.process.Stop(syscall.SIGTERM, tc.Patience))
	require.ErrorIs(t, ended(), client.Unavailable)
}
