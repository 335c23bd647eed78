package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// parsedFlag adds a flag whose text parse turns into a value.
func parsedFlag[T any](cmd *cobra.Command, into *T, parse func(string) (T, error), name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

func parsePoint(text string) (*onecabv1.Point, error) {
	first, second, _ := strings.Cut(text, ",")
	latitude, err1 := strconv.ParseFloat(strings.TrimSpace(first), 64)
	longitude, err2 := strconv.ParseFloat(strings.TrimSpace(second), 64)
	if err1 != nil || err2 != nil {
		return nil, errors.New("a point is LATITUDE,LONGITUDE, such as 19.076,72.878")
	}
	return client.Point(latitude, longitude), nil
}

func formatPoint(p *onecabv1.Point) string {
	return fmt.Sprintf("%.5f,%.5f", p.GetLatitude(), p.GetLongitude())
}

// parseEnum reads a value of a protobuf enum by its short name, in any case.
func parseEnum[E ~int32](values map[string]int32, prefix string, allowed ...string) func(string) (E, error) {
	return func(text string) (E, error) {
		if name := strings.ToLower(strings.ReplaceAll(text, "_", "-")); slices.Contains(allowed, name) {
			return E(values[prefix+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))]), nil
		}
		return 0, fmt.Errorf("it must be one of %s", strings.Join(allowed, ", "))
	}
}

// words turns the name of an enum's value into words.
func words(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}
