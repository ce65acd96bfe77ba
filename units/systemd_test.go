package units

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coreos/go-systemd/v22/unit"
)

// words reads a command line as systemd does: specifiers, quotes, then variables.
func words(t *testing.T, line string) (all []string) {
	for _, sign := range []string{"%", "$"} {
		if strings.Contains(strings.ReplaceAll(line, sign+sign, ""), sign) {
			t.Fatalf("%s would be expanded in %s", sign, line)
		}
		line = strings.ReplaceAll(line, sign+sign, sign)
	}
	for line != "" {
		quoted, err := strconv.QuotedPrefix(line)
		if err != nil {
			t.Fatalf("cannot read %s", line)
		}
		word, _ := strconv.Unquote(quoted)
		all, line = append(all, word), strings.TrimPrefix(line[len(quoted):], " ")
	}
	return all
}

func FuzzService(f *testing.F) {
	for _, seed := range []string{"plain", "a b", `100% "$HOME" 'x' \`, "é\n[Service]\nExecStart=/bin/false", ";", "\xff\t"} {
		f.Add(seed)
	}
	plain, _ := unit.DeserializeOptions(bytes.NewReader(Service(Job{Command: []string{"/x"}, Env: []string{"A=b"}})))
	f.Fuzz(func(t *testing.T, s string) {
		if len(s) > 150 {
			t.Skip("the parser takes short lines only")
		}
		command := []string{"/opt/" + s + "/cryo", "--dir", s}
		options, err := unit.DeserializeOptions(bytes.NewReader(Service(Job{Description: s, Command: command, Env: []string{"A=" + s}})))
		if err != nil || !slices.EqualFunc(options, plain, func(a, b *unit.UnitOption) bool { return a.Section == b.Section && a.Name == b.Name }) {
			t.Fatalf("the text changed the unit's shape: %v, %v", options, err)
		}
		start := options[slices.IndexFunc(options, func(o *unit.UnitOption) bool { return o.Name == "ExecStart" })]
		if got := words(t, start.Value); !slices.Equal(got[len(got)-3:], command) {
			t.Fatalf("it runs %q", got)
		}
	})
}
