package text

import (
	"strings"
	"testing"
)

func TestPlain(t *testing.T) {
	for in, want := range map[string]string{
		"a\tb\r\nc\rd": "a\tb\nc\nd", "\x1b[1;31mred\x1b[0m": "red", "\x1b]0;title\x07x": "]0;titlex",
		"\u009b2J\x00\x7f": "2J", "\xff": "\uFFFD", "\x1b[\nnext": "\nnext", "é 👩‍🔬": "é 👩‍🔬",
	} {
		if got := Plain(in); got != want {
			t.Errorf("Plain(%q) = %q, want %q", in, got, want)
		}
	}
	if got := Line(" ééé\n ééé ", 12); got != "ééé é…" {
		t.Errorf("Line gives %q", got)
	}
}

func TestASecretIsHiddenWhereverTheTextIsCut(t *testing.T) {
	r := NewRedactor("sk-short", "sk-short-and-longer", "on")
	whole := strings.Repeat("on sk-short-and-longer, sk-short. ", 3)
	for end := range len(whole) {
		cut := r.SafeCut([]byte(whole[:end]))
		if got := r.Redact(whole[:cut]) + r.Redact(whole[cut:]); got != strings.Repeat("on [redacted], [redacted]. ", 3) {
			t.Fatalf("with %d bytes read: %q", end, got)
		}
	}
}
