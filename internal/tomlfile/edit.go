package tomlfile

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// statement is a key with its value, or a table's header, and where it stands.
type statement struct {
	kind       unstable.Kind
	key        []string
	start, end int
}

func statements(source string) ([]statement, error) {
	var all []statement
	var parser unstable.Parser
	parser.Reset([]byte(source))
	for parser.NextExpression() {
		node := parser.Expression()
		s := statement{kind: node.Kind, start: int(node.Raw.Offset), end: int(node.Raw.Offset + node.Raw.Length)}
		for parts := node.Key(); parts.Next(); {
			part := parts.Node()
			s.key = append(s.key, string(part.Data))
			if node.Kind != unstable.KeyValue {
				end := int(part.Raw.Offset + part.Raw.Length)
				s.start = strings.LastIndexByte(source[:end], '\n') + 1
				s.end = len(source) - len(strings.TrimLeft(strings.TrimLeft(source[end:], " \t"), "]"))
			}
		}
		all = append(all, s)
	}
	return all, parser.Error()
}

// Assignment writes `key = value` on one line.
func Assignment(key string, value any) (string, error) {
	var line strings.Builder
	err := toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{key: value})
	assignment := strings.TrimSuffix(line.String(), "\n")
	// The encoder prefers 'literal' strings; files here are written with "basic" ones.
	if s, ok := value.(string); ok && strings.HasSuffix(assignment, "'") && !strings.ContainsAny(s, `"\`) {
		assignment = key + ` = "` + s + `"`
	}
	return assignment, err
}

// Set gives a top-level key a value, and leaves the rest of source as it is.
func Set(source, key string, value any) (string, error) {
	assignment, err := Assignment(key, value)
	if err != nil {
		return "", err
	}
	all, err := statements(source)
	if err != nil {
		return "", err
	}
	insertAt := 0
	for _, s := range all {
		if s.kind != unstable.KeyValue {
			break
		}
		if len(s.key) == 1 && strings.EqualFold(s.key[0], key) {
			return source[:s.start] + assignment + source[s.end:], nil
		}
		rest, _, _ := strings.Cut(source[s.end:], "\n")
		insertAt = s.end + len(rest)
	}
	if insertAt == 0 {
		return assignment + "\n" + source, nil
	}
	return source[:insertAt] + "\n" + assignment + source[insertAt:], nil
}

// KeepFirst turns the first of the [[plural]] tables into [singular]. The others
// become comments, so that no key in them is lost.
func KeepFirst(source, plural, singular string) (string, error) {
	all, err := statements(source)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	copied, entry, inside := 0, 0, false
	for _, s := range all {
		if s.kind != unstable.KeyValue {
			inside = s.key[0] == plural
			if inside && len(s.key) == 1 {
				entry++
			}
		}
		if !inside {
			continue
		}
		written := source[s.start:s.end]
		switch {
		case entry > 1:
			written = "# " + strings.ReplaceAll(written, "\n", "\n# ")
		case s.kind != unstable.KeyValue:
			written = "[" + strings.Join(append([]string{singular}, s.key[1:]...), ".") + "]"
		}
		out.WriteString(source[copied:s.start] + written)
		copied = s.end
	}
	return out.String() + source[copied:], nil
}
