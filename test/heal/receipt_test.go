package heal_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReceiptCountsWritesThatCameInNoLog(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	c.splitMumbai()
	c.In(india).Book("bom", "untroubled", "key")
	c.In(india).Book("bom", "two keys", "a")
	c.In(europe).Book("bom", "two keys", "b")
	c.exec(india, `DELETE FROM log`) // so that Europe must fetch everything

	c.Rejoin(india)
	c.AwaitAgreement()
	r := c.receipt()
	require.Equal(t, []int32{2, 1, 2, 1}, []int32{r.GetFormerWrote(), r.GetTakerWrote(), r.GetKept(), r.GetCancelled()})
}
