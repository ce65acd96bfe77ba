// Package tomlfile reads settings files strictly, and edits them without losing
// the owner's comments. Errors name a line but never quote one, since a line may
// hold a key.
package tomlfile

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

// Limit is the largest settings file.
const Limit = 1 << 20

// Read returns the text of the file at path.
func Read(path string) (string, error) {
	data, err := disk.Read(path, Limit)
	if err != nil {
		return "", err
	}
	source, ok := text.Decode(data)
	if !ok {
		return "", fmt.Errorf("%s is not text; save it as UTF-8", path)
	}
	return source, nil
}

// Decode fills the struct that v points to. name is the file's, for errors. An
// unknown key is an error, except for those in retired, which are returned.
func Decode(name, source string, v any, retired ...string) (found []string, err error) {
	err = toml.NewDecoder(strings.NewReader(source)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		for _, miss := range unknown.Errors {
			key := miss.Key()
			if slices.Contains(retired, key[0]) {
				found = append(found, key[0])
				continue
			}
			line, _ := miss.Position()
			return nil, fmt.Errorf("%s, line %d: unknown key %q; %s", name, line, strings.Join(key, "."), suggest(reflect.TypeOf(v), key))
		}
		return found, nil
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return nil, fmt.Errorf("%s, line %d: %s", name, line, explain(reflect.TypeOf(v), bad))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return nil, nil
}

// explain words a type mismatch without the names of Go types.
func explain(root reflect.Type, bad *toml.DecodeError) string {
	cause := strings.TrimPrefix(bad.Error(), "toml: ")
	t, depth := follow(root, bad.Key())
	if !strings.HasPrefix(cause, "cannot ") || depth == 0 {
		return cause
	}
	want, ok := map[reflect.Kind]string{
		reflect.String: "text in quotes", reflect.Bool: "true or false", reflect.Int: "a whole number",
		reflect.Float64: "a number", reflect.Slice: `a list such as ["a", "b"]`, reflect.Map: `a table of NAME = "text"`,
	}[t.Kind()]
	if !ok {
		return strings.Join(bad.Key(), ".") + " has the wrong kind of value"
	}
	return strings.Join(bad.Key(), ".") + " must be " + want
}

// follow walks key through t as far as it is known.
func follow(t reflect.Type, key []string) (reached reflect.Type, depth int) {
	for ; ; depth++ {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct {
			t = t.Elem()
		}
		if depth == len(key) {
			return t, depth
		}
		if t.Kind() == reflect.Map {
			t = t.Elem()
		} else if field, ok := keysOf(t)[strings.ToLower(key[depth])]; ok {
			t = field
		} else {
			return t, depth
		}
	}
}

func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(t) {
			if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" && name != "-" {
				keys[name] = field.Type
			}
		}
	}
	return keys
}

func suggest(root reflect.Type, key []string) string {
	table, depth := follow(root, key)
	wrong := strings.ToLower(key[min(depth, len(key)-1)])
	if _, atTop := keysOf(root.Elem())[wrong]; atTop && depth > 0 {
		return "move it above the first [table]"
	}
	nearest, least := "", 0
	for name := range keysOf(table) {
		if d := levenshtein.ComputeDistance(wrong, name); nearest == "" || d < least || d == least && name < nearest {
			nearest, least = name, d
		}
	}
	return fmt.Sprintf("did you mean %q?", nearest)
}
