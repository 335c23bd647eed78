package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/ledger"
)

func TestAnAbandonedFetchAsksThePeersForOneAndNoMore(t *testing.T) {
	east, west, _ := regions(t)
	east.absorb(west)
	east.do(&ledger.AbandonFetch{From: "west"})
	west.hear(east)
	require.False(t, west.Fetching.IsDue("east", noon), "the fetch was still under way")

	east.clock += time.Minute
	east.do(&ledger.AbandonFetch{From: "west"})
	require.False(t, east.Fetching.IsDue("west", east.Now()))
	west.hear(east)
	require.True(t, west.Fetching.IsDue("east", noon))

	head := west.Cursors["west"]
	west.clock += time.Minute
	west.do(&ledger.AbandonFetch{From: "east"})
	require.Equal(t, head, west.Cursors["west"], "west got no page, so it has nothing to pass on")
	require.True(t, west.Fetching.IsDue("east", west.Now()))
}

func TestARecordThatArrivesDuringARecoveryIsFetchedAfterIt(t *testing.T) {
	east, west, _ := regions(t)
	west.hear(east)
	backup := east.Backup()
	east.do(&ledger.TakeCity{City: "cork"})
	late, err := east.Records("east", west.Cursors["east"], 1)
	require.NoError(t, err)

	east.DB = backup
	east.do(east.absorb(west))
	west.do(ledger.NewApply(late))
	east.do(&ledger.RenewLog{})
	west.do(west.absorb(east))
	east.hear(west)
	require.True(t, east.Fetching.IsDue("west", noon))
}
