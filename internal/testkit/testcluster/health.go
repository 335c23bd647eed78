package testcluster

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// UseDatabase restarts the node with another way to its region's database.
func (n *Node) UseDatabase(url string) {
	n.c.t.Helper()
	n.Stop()
	n.Env = append(n.Env, "ONECAB_POSTGRES_URL="+url)
	n.Start()
}

// AwaitStatus returns the node's status, once check finds nothing to fail in it.
func (n *Node) AwaitStatus(check func(*assert.CollectT, *onecabv1.GetStatusResponse)) (status *onecabv1.GetStatusResponse) {
	n.c.t.Helper()
	Await(n.c.t, func(t *assert.CollectT) {
		var err error
		status, err = n.GetStatus(n.c.t.Context(), &onecabv1.GetStatusRequest{})
		require.NoError(t, err)
		check(t, status)
	})
	return status
}

// AwaitAlarm returns once the node shows an alarm of a kind whose message has some text.
func (n *Node) AwaitAlarm(kind, text string) {
	n.c.t.Helper()
	n.AwaitStatus(func(t *assert.CollectT, status *onecabv1.GetStatusResponse) {
		var messages string
		for _, a := range status.GetAlarms() {
			if a.GetKind() == kind {
				messages += a.GetSubject() + ": " + a.GetMessage() + "\n"
			}
		}
		require.NotEmpty(t, messages)
		require.Contains(t, messages, text)
	})
}

// AwaitWell returns once onecab status --check succeeds.
func (c *Cluster) AwaitWell() {
	c.t.Helper()
	Await(c.t, func(t *assert.CollectT) {
		out := c.Run("status", "--check")
		require.Zero(t, out.Status, out.Stdout)
	})
}
