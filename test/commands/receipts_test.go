package commands_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestEachReceiptCountsItsOwnSplit(t *testing.T) {
	c := tc.Start(t, tc.Options{})
	book := func(region, city string, n int) {
		for i := range n {
			c.In(region).Book(city, fmt.Sprint(region, city, i), "key")
		}
	}
	failOver := func(city, from string) {
		c.Isolate(from)
		out := c.Run("city", "failover", city, "--to", tc.Europe, "--no-fence", "--yes")
		require.Zero(t, out.Status, out.Stderr)
	}
	book(tc.Europe, "lon", 1)
	failOver("bom", tc.India)
	book(tc.America, "nyc", 5) // within Mumbai's split, but before New York's
	tc.Await(t, func(t *assert.CollectT) {
		require.Len(t, c.HTTP(tc.Europe, "GET /v1/bookings?cityId=nyc", "").Get("bookings"), 5)
	})
	failOver("nyc", tc.America)
	for i := range 3 {
		c.In(tc.America).Book("nyc", fmt.Sprint("late", i), "key")
	}
	book(tc.India, "bom", 1)
	book(tc.Europe, "bom", 2)
	book(tc.Europe, "nyc", 4)
	c.Rejoin(tc.India)
	c.Rejoin(tc.America)
	c.AwaitAgreement()

	var r tc.Reply
	c.RunJSON(&r.Body, "conflicts")
	for i, want := range [][]any{{"bom", 1.0, 2.0, 3.0}, {"nyc", 3.0, 4.0, 7.0}} {
		field := func(name string) any { return r.Get("receipts", i, name) }
		assert.Equal(t, want, []any{field("cityId"), field("formerWrote"), field("takerWrote"), field("kept")})
	}
}
