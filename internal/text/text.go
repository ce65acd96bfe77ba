// Package text turns bytes into text, and keeps other people's text from acting
// as anything but text.
package text

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	unicodes "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// UTF8 decodes data by its byte order mark. Data without one is left as it is.
func UTF8(data []byte) []byte {
	decoded, _, err := transform.Bytes(unicodes.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return data
	}
	return decoded
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// Decode returns a file's text with plain line breaks, and whether it is text.
func Decode(data []byte) (string, bool) {
	data = UTF8(data)
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", false
	}
	return lineBreaks.Replace(string(data)), true
}

// Plain drops what a terminal would obey. Line breaks and tabs stay.
func Plain(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	inSequence := false
	s = lineBreaks.Replace(s)
	for i, r := range s {
		switch {
		case inSequence && r != '\n':
			inSequence = r < '@' || s[i-1] == '\x1b'
		case r == '\x1b':
			// Colours and cursor moves go whole, so that no "[31m" is left behind.
			inSequence = strings.HasPrefix(s[i+1:], "[")
		case r == '\n' || r == '\t' || !unicode.IsControl(r) && !isBidiOverride(r):
			inSequence = false
			out.WriteRune(r)
		}
	}
	return out.String()
}

func isBidiOverride(r rune) bool { return r == '\u202d' || r == '\u202e' }

// Line makes s one plain line of at most limit bytes.
func Line(s string, limit int) string {
	return Clip(strings.Join(strings.Fields(Plain(s)), " "), limit)
}

// Clip cuts s to at most limit bytes, between characters, and marks the cut.
func Clip(s string, limit int) string { return ClipWith(s, limit, "…") }

// ClipWith is Clip with another mark, which counts towards the limit.
func ClipWith(s string, limit int, mark string) string {
	if len(s) <= limit {
		return s
	}
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Prefix puts prefix before each line of s, made plain, and ends the last line.
func Prefix(prefix, s string) string {
	return prefix + strings.ReplaceAll(strings.TrimRight(Plain(s), "\n"), "\n", "\n"+prefix) + "\n"
}

// Slug reduces s to lower-case ASCII words joined by '-', for use in a name.
func Slug(s string, limit int) string {
	words := strings.FieldsFunc(strings.ToLower(s), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	slug := strings.Join(words, "-")
	return strings.TrimRight(slug[:min(len(slug), limit)], "-")
}

// Count writes "1 message" or "2 messages".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Size writes a number of bytes in the largest unit that it fills.
func Size(n int64) string {
	switch {
	case n >= 1<<20:
		return fmt.Sprintf("%.4g MiB", float64(n)/(1<<20))
	case n >= 1<<10:
		return fmt.Sprintf("%.4g KiB", float64(n)/(1<<10))
	}
	return Count(int(n), "byte")
}
