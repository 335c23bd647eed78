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

func TestBisectStopsAtAnyOtherFailure(t *testing.T) {
	errBad, errDown := errors.New("bad"), errors.New("down")
	answers := []error{errBad, errDown}
	errs := Bisect(4, errBad, func(int, int) (err error) {
		err, answers = answers[0], answers[1:]
		return err
	})
	require.Equal(t, slices.Repeat([]error{errDown}, 4), errs)
}
