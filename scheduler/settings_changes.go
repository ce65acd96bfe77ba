package scheduler

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"cryochamber/internal/chamber"
)

// Change is one setting that differs.
type Change struct {
	Key string `json:"key"`
	Old string `json:"old"`
	New string `json:"new"`
}

// Changes lists the settings that differ, with secrets hidden.
func Changes(old, edited chamber.Config) []Change {
	changes := []Change{}
	before, after := flatten(old), flatten(edited)
	for key := range after {
		before[key] += ""
	}
	for key, value := range before {
		if value == after[key] {
			continue
		}
		change := Change{key, value, after[key]}
		for _, side := range []*string{&change.Old, &change.New} {
			if *side == "" {
				*side = "(not set)"
			} else if strings.HasPrefix(key, "provider.env.") || slices.Contains([]string{"notify", "heartbeat_url", "alert_targets"}, key) {
				*side = "(hidden)"
			}
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Key, b.Key) })
	return changes
}

// flatten writes each setting that has a value under its dotted key.
func flatten(config chamber.Config) map[string]string {
	flat := map[string]string{}
	var walk func(key string, value reflect.Value)
	walk = func(key string, value reflect.Value) {
		switch v := value.Interface().(type) {
		case fmt.Stringer:
			if value.Kind() != reflect.Pointer || !value.IsNil() {
				flat[key] = v.String()
			}
		case string, []string:
			if value.Len() > 0 || strings.HasPrefix(key, "provider.env.") {
				flat[key] = fmt.Sprintf("%q", v)
			}
		case bool, int, float64:
			flat[key] = fmt.Sprint(v)
		case chamber.Config, chamber.Provider, chamber.Check:
			for field, inner := range value.Fields() {
				if name := field.Tag.Get("toml"); name != "-" {
					walk(strings.TrimPrefix(key+"."+name, "."), inner)
				}
			}
		default:
			for name, inner := range value.Seq2() {
				walk(key+"."+name.String(), inner)
			}
		}
	}
	walk("", reflect.ValueOf(config))
	return flat
}
