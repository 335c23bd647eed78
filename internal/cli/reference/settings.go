package main

import (
	_ "embed"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
)

//go:embed settings.md.tmpl
var settingsTemplate string

// settingsPage fills in the template, which must describe each key that exists and
// no other.
func settingsPage() (string, error) {
	undescribed := map[string]reflect.Value{}
	collect(undescribed, "", reflect.ValueOf(config.Default()))
	collect(undescribed, "", reflect.ValueOf(topology.Topology{}))
	take := func(key string) (reflect.Value, error) {
		value, ok := undescribed[key]
		if delete(undescribed, key); !ok {
			return value, fmt.Errorf("%s is no key, or is described twice", key)
		}
		return value, nil
	}
	page, err := template.New("settings.md.tmpl").Funcs(template.FuncMap{
		"setting": func(key string) (string, error) {
			value, err := take(key)
			return fmt.Sprintf("| `%s` | `%s` | %s |", key, config.Variable(key), formatDefault(value)), err
		},
		"key": func(key string) (string, error) {
			_, err := take(key)
			return fmt.Sprintf("| `%s` |", key), err
		},
	}).Parse(settingsTemplate)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	if err = page.Execute(&text, nil); err == nil && len(undescribed) > 0 {
		err = fmt.Errorf("internal/cli/reference/%s lacks %v", page.Name(), slices.Sorted(maps.Keys(undescribed)))
	}
	return text.String(), err
}

// collect finds the keys that the decoder would fill.
func collect(keys map[string]reflect.Value, key string, v reflect.Value) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Pointer:
		collect(keys, key, reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		collect(keys, key+"[]", reflect.Zero(t.Elem()))
	case t.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if name := field.Tag.Get("mapstructure"); name != "" && name != "-" {
				collect(keys, strings.TrimPrefix(key+"."+name, "."), value)
			}
		}
	default:
		keys[key] = v
	}
}

func formatDefault(v reflect.Value) string {
	if !v.IsValid() || v.IsZero() && (v.Kind() == reflect.String || v.Kind() == reflect.Slice) {
		return ""
	}
	text := fmt.Sprint(v)
	if v.Type() == reflect.TypeFor[time.Duration]() {
		text = strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
	}
	return "`" + text + "`"
}
