package batch

import "errors"

// Bisect processes n items together and returns an error for each. A range that fails
// with badItem is tried again in halves, so that one bad item fails alone.
func Bisect(n int, badItem error, process func(from, to int) error) []error {
	errs := make([]error, n)
	var try func(from, to int)
	try = func(from, to int) {
		switch err, middle := process(from, to), (from+to)/2; {
		case errors.Is(err, badItem) && middle > from:
			try(from, middle)
			try(middle, to)
		case err != nil:
			for i := from; i < to; i++ {
				errs[i] = err
			}
		}
	}
	if n > 0 {
		try(0, n)
	}
	return errs
}
