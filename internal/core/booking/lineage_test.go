package booking

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWritesCountedAgainAfterARestoreAreAFork(t *testing.T) {
	at := func(seconds int) Stamp { return Stamp{Time: time.Unix(1e9+int64(seconds), 0), Epoch: 101} }
	backup := NewOrder("ayr", &Request{RiderId: "r", IdempotencyKey: "k", VehicleType: "cab"}, 0).Book(at(0), DefaultLimits)
	lost := backup.Offer(at(1), DefaultLimits, "d1")
	restored := backup.Offer(at(60), DefaultLimits, "d2").Withdraw(at(61))
	require.True(t, restored.Vector.Covers(lost.Vector))

	assert.True(t, restored.Supersedes(backup))
	assert.False(t, restored.Supersedes(lost))
	assert.False(t, lost.Supersedes(restored))

	data, err := Merge(at(62), DefaultLimits, restored, lost).Result.Encode()
	require.NoError(t, err)
	merged, err := Decode(data)
	require.NoError(t, err)
	assert.True(t, merged.Supersedes(lost) && merged.Supersedes(restored) && merged.Supersedes(backup))

	stripped := *lost
	stripped.Lineage = nil // as a node of format 1 leaves it
	assert.True(t, stripped.Withdraw(at(2)).Supersedes(lost))
}
