package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Regions on different releases must mint the same ID.
const goldenID = "new-york-arqnm6gnz1jqe3v611tmp4s76m"

func TestIDIsStable(t *testing.T) {
	id := NewID("new-york", "rider", "key")
	assert.Equal(t, goldenID, id.String())
	parsed, ok := ParseID(goldenID)
	assert.True(t, ok)
	assert.Equal(t, id, parsed)
}

func TestDigestIsOfRiderAndKeyAlone(t *testing.T) {
	assert.Equal(t, NewID("ayr", "ab", "c").Digest, NewID("bath", "ab", "c").Digest)
	assert.NotEqual(t, NewID("ayr", "ab", "c"), NewID("ayr", "a", "bc"))
}

func TestParseIDRefusesOtherSpellings(t *testing.T) {
	const digest = "00000000000000000000000000"
	_, ok := ParseID("ayr-" + digest)
	require.True(t, ok)
	for _, text := range []string{
		"", "ayr", "ayr-", digest, "-" + digest, "ayr-" + digest[1:], "ayr-" + digest + "0",
		"ayr-" + digest[1:] + "1", "ayr-A" + digest[1:], "ayr-" + digest + "\n",
	} {
		_, ok := ParseID(text)
		assert.False(t, ok, "%q", text)
	}
}

func FuzzParseID(f *testing.F) {
	f.Add(goldenID)
	f.Add("a-b")
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := ParseID(text); ok {
			require.Equal(t, text, id.String())
		}
		minted := NewID("c"+text, "rider", text)
		parsed, ok := ParseID(minted.String())
		require.True(t, ok)
		require.Equal(t, minted, parsed)
	})
}
