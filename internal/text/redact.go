package text

import (
	"slices"
	"strings"
)

// minSecret keeps a value such as "1" or "true" from blanking ordinary words.
const minSecret = 6

// Redactor hides secrets in text. The zero value hides nothing.
type Redactor struct{ secrets []string }

// NewRedactor hides each of the values, and each line of one that has several.
func NewRedactor(values ...string) Redactor {
	var secrets []string
	for _, value := range values {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minSecret {
				secrets = append(secrets, line)
			}
		}
	}
	// Longest first, for a secret that holds another.
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return Redactor{secrets}
}

// Redact returns s without the secrets.
func (r Redactor) Redact(s string) string {
	for _, secret := range r.secrets {
		s = strings.ReplaceAll(s, secret, "[redacted]")
	}
	return s
}

// SafeCut says how much of an unfinished text can be redacted by itself: the
// rest may be the start of a secret.
func (r Redactor) SafeCut(data []byte) int {
	if len(r.secrets) == 0 {
		return len(data)
	}
	longest := len(r.secrets[0])
	cut := max(len(data)-longest, 0)
	from := max(cut-longest, 0)
	tail := string(data[from:])
	for _, secret := range r.secrets {
		if i := strings.Index(tail[max(cut-from-len(secret)+1, 0):], secret); i >= 0 {
			cut = min(cut, max(cut-len(secret)+1, from)+i)
		}
	}
	return cut
}
