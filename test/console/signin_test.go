package console_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/server/console"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
)

func TestATokenOpensAsMuchAsItsRoleAllows(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 2})
	address := c.Regions[tc.India].HTTP
	p := visit(t, address)
	p.await("body", "Paste a support or admin token")

	foreign, err := devcluster.Dir(t.TempDir()).Token(auth.Admin, "stranger")
	require.NoError(t, err)
	for token, refusal := range map[string]string{
		"sésame":         "not a onecab token",
		foreign:          "another cluster's",
		c.Tokens.Backend: "A backend token cannot open the console",
	} {
		p.submit("#token", token)
		p.await("#refusal", refusal)
		assert.Empty(t, p.text(t, "#console"))
		assert.Zero(t, evaluate[int](t, p, "sessionStorage.length"))
	}

	p.submit("#token", c.Token(auth.Support))
	p.await("#viewer", "test-support · read only")
	p.do(chromedp.Reload())
	p.await(row("cities", "lon"), "London .* eu-west-1 102 one owner")
	p.await("#links", "ap-south-1 ↔ eu-west-1 up")
	assert.Zero(t, p.count("#links button, #cities button"))

	evaluate[string](t, p, "location.href = %q", console.Link(address, c.Tokens.Admin))
	p.await("#links button, #cities button", "^Cut Move Move")
	assert.Equal(t, address+"/console/", evaluate[string](t, p, "location.href"))

	p.keys("#sign-out", kb.Enter)
	p.await("body", "Paste a support or admin token")
	assert.Zero(t, evaluate[int](t, p, "sessionStorage.length + localStorage.length + document.cookie.length"))
}

func TestDevPrintsALinkThatOpensTheConsole(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	cmd, cache := tc.Command(t, "dev", "--dir", t.TempDir(), "--base-port", strconv.Itoa(tc.ReservePorts(t)), "--regions", "1"), t.TempDir()
	cmd.Stdout, cmd.Stderr, cmd.Env = out, out, append(cmd.Env, "XDG_CACHE_HOME="+cache, "HOME="+cache)
	dev, err := child.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	require.NoError(t, out.Close())
	t.Cleanup(func() { _ = dev.Stop(syscall.SIGINT, tc.Patience) })
	var printed []byte
	tc.Await(t, func(t *assert.CollectT) {
		printed, _ = os.ReadFile(out.Name())
		require.Contains(t, string(printed), "Ready.")
	})

	p := visit(t, string(regexp.MustCompile(`http\S+#\S+`).Find(printed)))
	p.await("#viewer", "dev-admin · admin")
	p.await("#regions", "ap-south-1 live")

	require.NoError(t, dev.Stop(syscall.SIGINT, tc.Patience))
	p.await("#vantage", "last known values: the console's node does not answer")
	p.await("#cities", `Mumbai .* ap-south-1 101 stale \d+ s`)
}
