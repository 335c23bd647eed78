package batch

import "errors"

// Bisect processes n items together and returns an error for each. A range that fails
// with badItem is tried again in halves, so that one bad item fails alone. Any other
// error is also that of all later items, which are not processed.
func Bisect(n int, badItem error, process func(from, to int) error) []error {
	var (
		errs = make([]error, n)
		try  func(from, to int) (goOn bool)
	)
	try = func(from, to int) bool {
		switch err, middle := process(from, to), (from+to)/2; {
		case errors.Is(err, badItem) && middle > from:
			return try(from, middle) && try(middle, to)
		case errors.Is(err, badItem):
			errs[from] = err
		case err != nil:
			for i := from; i < n; i++ {
				errs[i] = err
			}
			return false
		}
		return true
	}
	if n > 0 {
		try(0, n)
	}
	return errs
}
