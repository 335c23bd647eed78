package resilience_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/client"
)

func TestAFloodOfBookingsIsRefusedWhileRidesGoOn(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 1})
	ctx, in := tc.Context(t), c.In(tc.India)
	underWay := in.Book("bom", "under way", "key").GetId()
	// The database takes two seconds over each commit that books, until told otherwise.
	_, err := c.SQL(tc.India).Exec(ctx, `
		CREATE TABLE slow (); INSERT INTO slow DEFAULT VALUES;
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2) FROM slow; RETURN NULL; END';
		CREATE TRIGGER dawdle AFTER INSERT ON bookings EXECUTE FUNCTION dawdle()`)
	require.NoError(t, err)

	const flood = 6000
	full, markFull := context.WithCancel(ctx)
	defer markFull()
	var callers sync.WaitGroup
	booked := make(chan struct{}, flood)
	for i := range flood {
		callers.Go(func() {
			_, err := in.API.BookRide(ctx, tc.Request("bom", fmt.Sprint(i), "key"))
			if errors.Is(err, client.Overloaded) {
				markFull()
			} else if assert.NoError(t, err) {
				booked <- struct{}{}
			}
		})
	}
	<-full.Done()
	require.NoError(t, ctx.Err(), "nothing was refused")
	other := backend(t, c, tc.India)
	for i := range 10 {
		callers.Go(func() {
			_, err := other.BookRide(ctx, tc.Request("bom", fmt.Sprint("with another token ", i), "key"))
			assert.NoError(t, err)
		})
	}
	require.Equal(t, booking.Cancelled, in.Cancel(underWay).GetState())
	_, err = c.SQL(tc.India).Exec(ctx, `DELETE FROM slow`)
	require.NoError(t, err)
	callers.Wait()

	in.Book("bom", "after the flood", "key")
	var stored int
	require.NoError(t, c.SQL(tc.India).QueryRow(ctx, `SELECT count(*) FROM bookings`).Scan(&stored))
	require.Equal(t, len(booked)+12, stored, "a refused booking was made all the same")
}
