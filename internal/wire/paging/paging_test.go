package paging_test

import (
	"math"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/paging"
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

func TestAPageThatIsShedIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type page = *onecabv1.ListConflictsResponse
		walk := func(sheds int) (seen int, err error) {
			_, err = paging.Walk(func(token string) (page, error) {
				if token == "" {
					return &onecabv1.ListConflictsResponse{NextPageToken: "b"}, nil
				}
				if sheds--; sheds >= 0 {
					return nil, apierror.New(apierror.Overloaded, "shed")
				}
				return &onecabv1.ListConflictsResponse{}, nil
			}, func(page) bool {
				seen++
				return true
			})
			return seen, err
		}
		seen, err := walk(20)
		require.NoError(t, err)
		require.Equal(t, 2, seen)
		_, err = walk(math.MaxInt)
		require.Equal(t, apierror.Overloaded, apierror.ReasonOf(err))
	})
}
