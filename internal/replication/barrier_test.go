package replication

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/peer"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/internal/testdb"
	"github.com/onecab/onecab/internal/wake"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func TestThereIsNoHorizonDuringAFetch(t *testing.T) {
	s, err := store.Open(t.Context(), testdb.Postgres(t), &ledger.Region{Name: "east"}, &wake.Hub{})
	require.NoError(t, err)
	defer s.Close()
	r := New(s, &peer.Mesh{}, &wake.Hub{}, nil)

	r.fetches.Add(1)
	_, err = r.Replay(t.Context())
	require.ErrorIs(t, err, ledger.ErrMidReplay)
	r.fetches.Add(-1)
	_, err = r.Replay(t.Context())
	require.NoError(t, err)
}
