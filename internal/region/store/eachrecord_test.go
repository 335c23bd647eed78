package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestEachRecordReadsOnceAndOnlyWhatASplitConcerns(t *testing.T) {
	s := node(t, testdb.Postgres(t))
	_, err := s.reads.Exec(t.Context(), `INSERT INTO log (region, incarnation, position, tag, previous_tag, written_at, stored_at, payload)
		SELECT region, 1, n, 0, 0, now(), to_timestamp(n), n::text::bytea
		FROM unnest(ARRAY['east', 'west', 'north', 'south']) AS region, generate_series(1, 6) AS n`)
	require.NoError(t, err)
	read := func(splits ...ledger.Split) (visits []string) {
		require.NoError(t, s.History.EachRecord(t.Context(), splits, func(region string, payload []byte, cities []string) {
			visits = append(visits, fmt.Sprintf("%s %s %s", region, payload, cities))
		}))
		return visits
	}

	require.Empty(t, read())
	require.ElementsMatch(t, []string{
		"west 2 [ayr]", "west 3 [ayr]", "north 3 [bath]", "south 6 [cork]",
		"east 2 [ayr]", "east 3 [ayr bath]", "east 6 [cork]",
	}, read(
		ledger.Split{City: "ayr", Former: "west", Taker: "east", Began: time.Unix(2, 0), Healed: time.Unix(3, 0)},
		ledger.Split{City: "bath", Former: "north", Taker: "east", Began: time.Unix(3, 0), Healed: time.Unix(3, 0)},
		ledger.Split{City: "cork", Former: "south", Taker: "east", Began: time.Unix(6, 0)},
	))
}
