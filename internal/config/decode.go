package config

import (
	"bytes"
	"fmt"
	"reflect"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
)

// Decode fills a struct from YAML. It refuses unknown keys, and the values that
// viper would silently misread. Fields that are not mentioned keep their values.
func Decode(yaml []byte, into any) error { return decode(viper.New(), yaml, into) }

func decode(v *viper.Viper, yaml []byte, into any) error {
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(yaml)); err != nil {
		return err
	}
	return v.UnmarshalExact(into, viper.DecodeHook(mapstructure.ComposeDecodeHookFunc(
		refuseAmbiguous, mapstructure.StringToTimeDurationHookFunc(), mapstructure.StringToSliceHookFunc(","))))
}

func refuseAmbiguous(from, to reflect.Type, value any) (any, error) {
	switch {
	case to == reflect.TypeFor[time.Duration]() && from.Kind() != reflect.String:
		return nil, fmt.Errorf("%v needs a unit, as in %vs", value, value)
	case from.Kind() == reflect.Float64 && reflect.Zero(to).CanInt():
		return nil, fmt.Errorf("%v must be a whole number", value)
	case to.Kind() == reflect.Bool && from.Kind() == reflect.String && value != "true" && value != "false":
		return nil, fmt.Errorf("%q must be true or false", value)
	}
	return value, nil
}
