package batch

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestBisectFailsOnlyTheBadItems(t *testing.T) {
	errBad := errors.New("bad")
	rapid.Check(t, func(t *rapid.T) {
		bad := rapid.SliceOf(rapid.Bool()).Draw(t, "bad")
		stored := make([]int, len(bad))
		errs := Bisect(len(bad), errBad, func(from, to int) error {
			if slices.Contains(bad[from:to], true) {
				return errBad
			}
			for i := from; i < to; i++ {
				stored[i]++
			}
			return nil
		})
		for i := range bad {
			require.Equal(t, bad[i], errs[i] != nil)
			require.Equal(t, !bad[i], stored[i] == 1)
		}
	})
}

func TestBisectDoesNotSplitOtherFailures(t *testing.T) {
	calls, errDown := 0, errors.New("down")
	errs := Bisect(3, errors.New("bad"), func(int, int) error { calls++; return errDown })
	require.Equal(t, []error{errDown, errDown, errDown}, errs)
	require.Equal(t, 1, calls)
}
