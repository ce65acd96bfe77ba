package notify

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"cryochamber/internal/text"
)

const (
	hidden   = "[hidden]"
	maxError = 300
	// minPiece is the length from which a part of a URL is hidden even inside a word.
	minPiece = 6
)

var anyURL = regexp.MustCompile(`[a-zA-Z][a-zA-Z0-9+]*://[^\s"]+`)

// conceal returns err as one short line without any part of rawURL. Services
// build other URLs from those parts and servers echo them, so each part is
// hidden wherever it stands. The result wraps nothing, as the causes hold the URL.
func conceal(err error, rawURL string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("no answer in time")
	case errors.Is(err, context.Canceled):
		return context.Canceled
	}
	if request := (*url.Error)(nil); errors.As(err, &request) {
		err = request.Err
	}
	// Made plain first, or dropping a control code could put a secret together again.
	said := anyURL.ReplaceAllString(text.Plain(err.Error()), hidden)
	if pieces := piecesOf(rawURL); len(pieces) > 0 {
		said = regexp.MustCompile("(?i)"+strings.Join(pieces, "|")).ReplaceAllLiteralString(said, hidden)
	}
	return errors.New(text.Line(said, maxError))
}

// piecesOf returns a pattern for each part of a URL that may be secret, longest first.
func piecesOf(rawURL string) []string {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil {
		return nil
	}
	password, _ := u.User.Password()
	parts := append(strings.Split(u.Path, "/"), u.User.Username(), password, u.Hostname(), u.Fragment, u.Opaque)
	if u.User != nil {
		parts = append(parts, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for key, values := range u.Query() {
		parts = append(parts, values...)
		if values[0] == "" {
			parts = append(parts, key)
		}
	}

	var pieces []string
	for _, part := range parts {
		pieces = append(pieces, part, url.QueryEscape(part), url.PathEscape(part))
		// A token may be taken apart and joined in another way.
		for _, run := range strings.FieldsFunc(part, func(r rune) bool { return strings.ContainsRune("-:,@/", r) }) {
			if len(run) >= minPiece {
				pieces = append(pieces, run)
			}
		}
	}
	slices.SortFunc(pieces, func(a, b string) int { return cmp.Compare(len(b), len(a)) })

	var patterns []string
	for _, piece := range pieces {
		pattern := regexp.QuoteMeta(strings.ToValidUTF8(piece, ""))
		if pattern == "" {
			continue
		}
		if len(piece) < minPiece && strings.TrimFunc(piece, isWordByte) == "" {
			pattern = `\b` + pattern + `\b`
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func isWordByte(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}
