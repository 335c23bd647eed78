package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// fold normalizes a name's case and the separators between its words.
func fold(name, joint string) string {
	between := func(r rune) bool { return r == '-' || r == '_' || unicode.IsSpace(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), between), joint)
}

// scalar reads a single value, with each run of white space as one space.
func scalar(read func(string) error) field {
	return func(n *yaml.Node) error {
		value := strings.Join(strings.Fields(n.Value), " ")
		if n.Kind != yaml.ScalarNode || value == "" {
			return errors.New("needs a single value")
		}
		return read(value)
	}
}

func text(into *string) field {
	return scalar(func(value string) error {
		if *into = value; strings.ContainsFunc(value, unicode.IsControl) {
			return errors.New("must not hold control characters")
		}
		return nil
	})
}

func word(into *string) field {
	return scalar(func(value string) error {
		*into = strings.ToLower(value)
		return nil
	})
}

func alarm(into *string) field {
	return scalar(func(value string) error {
		*into = strings.ToUpper(fold(value, "_"))
		return nil
	})
}

// optional reads a value whose absence differs from its zero.
func optional[T any](into **T, read func(*T) field) field {
	return func(n *yaml.Node) error {
		*into = new(T)
		return read(*into)(n)
	}
}

func action(into *Action) field {
	return scalar(func(value string) error {
		a := Action(fold(value, "-"))
		if arguments[a] == nil {
			return fmt.Errorf("must be one of %v, not %q", slices.Sorted(maps.Keys(arguments)), value)
		}
		*into = a
		return nil
	})
}

func duration(into *time.Duration, least, most time.Duration) field {
	return scalar(func(value string) error {
		d, err := time.ParseDuration(fold(value, ""))
		switch {
		case err != nil:
			return fmt.Errorf("must be a time with its unit, such as 500ms, 5s or 1m, not %q", value)
		case d < least || d > most || strings.ContainsAny(value, "-_"):
			return fmt.Errorf("must be from %v to %v, not %s", least, most, value)
		}
		*into = d
		return nil
	})
}

func count(into *int, least, most int) field {
	return scalar(func(value string) (err error) {
		if *into, err = strconv.Atoi(value); err != nil || *into < least || *into > most {
			return fmt.Errorf("must be a whole number from %d to %d, not %q", least, most, value)
		}
		return nil
	})
}

func anyCount(into *int) field { return count(into, 0, maxCount) }

// share insists on the percent sign: a bare 1 could mean a hundredth, or all.
func share(into *float64) field {
	return scalar(func(value string) error {
		digits, marked := strings.CutSuffix(value, "%")
		percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		if inRange := percent >= 0 && percent <= 100; err != nil || !inRange || !marked && percent != 0 {
			return fmt.Errorf("must be from 0%% to 100%%, with the sign, not %q", value)
		}
		*into = percent / 100
		return nil
	})
}
