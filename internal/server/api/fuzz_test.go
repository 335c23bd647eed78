package api

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Random text is hardly ever base64, so each input is tried as a token's contents too.
func spellings(text string) []string {
	return []string{text, base64.RawURLEncoding.EncodeToString([]byte(text))}
}

func FuzzPageToken(f *testing.F) {
	for _, seed := range []string{
		bookmark{time.Unix(1_700_000_000, 0), "bom-abc"}.token(), "1700000000000000 bom-abc", "-1 a", "9223372036854775807 a", "1 \x00", "1 \xff", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, token := range spellings(text) {
			var c check
			_, from := c.page(nil, &onecabv1.ListBookingsRequest{PageToken: token})
			if c.err() != nil || token == "" {
				continue
			}
			require.WithinRange(t, from.time, time.Unix(0, 0), store.EndOfTime)
			require.True(t, utf8.ValidString(from.id) && !strings.Contains(from.id, "\x00"), "PostgreSQL would refuse %q", from.id)
		}
	})
}

func FuzzEventCursor(f *testing.F) {
	for _, seed := range []string{
		eventCursor{"eu-west-1", ledger.Cursor{Incarnation: 1, Position: 2, Tag: -3}, 4}.String(), "a 1 2 3 4", "a 1 -2 3 4", "a 1 2 3 -4", "a 1 9223372036854775807 3 4", "a 1", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, cursor := range spellings(text) {
			if at, ok := parseEventCursor(cursor); ok {
				require.Positive(t, at.after.Position+1, "the next record's position")
				require.GreaterOrEqual(t, at.skip, 0)
				require.Equal(t, cursor, at.String())
			}
		}
	})
}
