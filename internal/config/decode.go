package config

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
)

// Decode fills a struct from YAML. It refuses unknown keys, and the values that
// viper would silently misread. Fields that are not mentioned keep their values.
// Its error is Mistakes.
func Decode(yaml []byte, into any) error { return decode(viper.New(), yaml, into).In("") }

func decode(v *viper.Viper, yaml []byte, into any) (m Mistakes) {
	if len(yaml) > MaxTextBytes {
		return Mistakes{{Problem: tooLarge(MaxTextBytes)}}
	}
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(yaml)); err != nil {
		m.Note("", errors.Unwrap(err))
		return m
	}
	m.noteDecoding(v.UnmarshalExact(into, viper.DecodeHook(mapstructure.ComposeDecodeHookFunc(
		refuseAmbiguous, mapstructure.StringToTimeDurationHookFunc(), mapstructure.StringToSliceHookFunc(",")))))
	return m
}

// noteDecoding notes a mistake for each key in mapstructure's tree of errors.
func (m *Mistakes) noteDecoding(err error) {
	switch err := err.(type) { //nolint:errorlint // this is the walk of the tree
	case *mapstructure.DecodeError:
		unknown, ok := strings.CutPrefix(err.Unwrap().Error(), "has invalid keys: ")
		if !ok {
			m.Note(err.Name(), err.Unwrap())
			return
		}
		for key := range strings.SplitSeq(unknown, ", ") {
			m.add(Mistake{Key: strings.TrimPrefix(err.Name()+"."+key, "."), Problem: "unknown key"})
		}
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			m.noteDecoding(part)
		}
	case interface{ Unwrap() error }:
		m.noteDecoding(err.Unwrap())
	default:
		m.Note("", err)
	}
}

func refuseAmbiguous(from, to reflect.Type, value any) (any, error) {
	switch {
	case to == reflect.TypeFor[time.Duration]():
		text := fmt.Sprint(value)
		if _, err := time.ParseDuration(text); err != nil {
			return nil, fmt.Errorf("%q needs a unit of ms, s, m or h, as in 30s or 1h30m", text)
		}
	case from.Kind() == reflect.Float64 && reflect.Zero(to).CanInt():
		return nil, fmt.Errorf("%v must be a whole number", value)
	case to.Kind() == reflect.Bool && from.Kind() == reflect.String && value != "true" && value != "false":
		return nil, fmt.Errorf("%q must be true or false", value)
	}
	return value, nil
}

// Beside resolves a path that was read in a file.
func Beside(file, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
