package zulip

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestDefuse(t *testing.T) {
	for in, want := range map[string]string{
		"@**all** look":                 "@|**all** look",
		"@**Everyone**, @**topic**":     "@|**Everyone**, @|**topic**",
		"@**channel**@**stream**":       "@|**channel**@|**stream**",
		"@*role:everyone*":              "@|*role:everyone*",
		"@*x @**all**":                  "@|*x @|**all**",
		"@\x02**al\x00l**":              "@|**all**",
		"@**Olga Owner** and @_**all**": "@**Olga Owner** and @_**all**",
		"ls \"$@\" *.go\r\n":            "ls \"$@\" *.go\n",
	} {
		if got := strings.ReplaceAll(defuse(in), "\u200b", "|"); got != want {
			t.Errorf("defuse(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestSplit(t *testing.T) {
	lines := func(n int) string { return strings.Repeat(strings.Repeat("é", 99)+"\n", n) }
	words := func(n int) string { return strings.TrimSpace(strings.Repeat("sixsix ", n)) }
	for name, c := range map[string]struct {
		in   string
		want []string
	}{
		"blank":          {" \n\n", nil},
		"exactly full":   {strings.Repeat("🌱", 1000), []string{strings.Repeat("🌱", 1000)}},
		"no spaces":      {strings.Repeat("🌱", 1001), []string{strings.Repeat("🌱", 1000), "🌱"}},
		"at a word":      {words(150), []string{words(142), words(8)}},
		"at a paragraph": {lines(6) + "\n" + lines(6), []string{lines(6), lines(6)}},
		"at a line":      {lines(12), []string{lines(10), lines(2)}},
		"in code":        {"```go\n" + lines(12) + "```\nend", []string{"```go\n" + lines(9) + "```", "```go\n" + lines(3) + "```\nend"}},
		"fence in code": {
			"````md\n```\n" + lines(12) + "````",
			[]string{"````md\n```\n" + lines(9) + "````", "````md\n" + lines(3) + "````"},
		},
		"code in a quote": {
			"````quote\n~~~\n" + lines(12) + "~~~\n````",
			[]string{"````quote\n~~~\n" + lines(9) + "~~~\n````", "````quote\n~~~\n" + lines(3) + "~~~\n````"},
		},
	} {
		for i := range c.want {
			c.want[i] = trimPost(c.want[i])
		}
		if got := split(c.in, 1000); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestSplitKeepsAllTextWithinTheLimit(t *testing.T) {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"\n", "\n\n", " ", "\n```\n", "\n```go\n", "\n~~~~\n", "\n````quote\n"}),
		rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat(rapid.SampledFrom([]string{"X", "Y ", "🌱", "Z\n"}).Draw(t, "unit"), rapid.IntRange(1, 1200).Draw(t, "n"))
		}),
	)
	content := func(s string) string {
		return strings.Map(func(r rune) rune {
			if strings.ContainsRune("XYZ🌱", r) {
				return r
			}
			return -1
		}, s)
	}
	rapid.Check(t, func(t *rapid.T) {
		in := strings.Join(rapid.SliceOfN(piece, 1, 30).Draw(t, "pieces"), "")
		parts := split(in, 1000)
		for i, part := range parts {
			var open fences
			for line := range strings.Lines(part) {
				open = open.after(line)
			}
			if n := utf8.RuneCountInString(part); n > 1000 || part != trimPost(part) || part == "" || len(open) > 0 && i < len(parts)-1 {
				t.Fatalf("part %d has %d code points and leaves %d blocks open", i, n, len(open))
			}
		}
		if content(strings.Join(parts, "")) != content(in) {
			t.Fatal("text was lost")
		}
	})
}

func TestRewriteLinks(t *testing.T) {
	for in, want := range map[string]string{
		`see [a](b.md), ![c](<d e.png> "title")`: "see {a b.md}, {c d e.png}",
		"[a](plan (2).pdf) (aside)":              "{a plan (2).pdf} (aside)",
		"`[a](b)` ``[c](`d)`` [`e`](f)":          "`[a](b)` ``[c](`d)`` {`e` f}",
		"```\nf[i](x)\n```\n[a](b)":              "```\nf[i](x)\n```\n{a b}",
	} {
		if got := rewriteLinks(in, func(_, label, target string) string { return "{" + label + " " + target + "}" }); got != want {
			t.Errorf("rewriteLinks(%q) = %q, want %q", in, got, want)
		}
	}
}
