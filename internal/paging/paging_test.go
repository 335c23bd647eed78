package paging_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/paging"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestARegionMissingFromAnyPageIsReported(t *testing.T) {
	type page = *onecabv1.ListConflictsResponse
	pages := map[string]page{
		"":  {NextPageToken: "b", UnreachableRegions: []string{"west"}},
		"b": {NextPageToken: "c", UnreachableRegions: []string{"west", "east"}},
		"c": {},
	}
	for wanted, want := range map[int][]string{1: {"west"}, 9: {"east", "west"}} {
		var seen int
		unreachable, err := paging.Walk(func(token string) (page, error) { return pages[token], nil }, func(page) bool {
			seen++
			return seen < wanted
		})
		require.NoError(t, err)
		require.Equal(t, want, unreachable)
		require.Equal(t, min(wanted, len(pages)), seen)
	}
}
