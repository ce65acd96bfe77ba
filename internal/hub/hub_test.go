package hub

import (
	"net/http"
	"strings"
	"testing"

	"cryochamber/internal/chamber"
	"cryochamber/internal/hub/token"
	"cryochamber/internal/text"
)

func TestASecretIsHiddenWhereverADownloadIsCut(t *testing.T) {
	const secret = "sk-0123456789"
	for before := 64<<10 - 3*len(secret); before <= 64<<10+1; before++ {
		var got strings.Builder
		padding := strings.Repeat("\xff", before)
		err := copyRedacted(&got, strings.NewReader(padding+secret+secret+padding), text.NewRedactor(secret))
		if err != nil || got.String() != padding+"[redacted][redacted]"+padding {
			t.Fatalf("after %d bytes: %q, %v", before, strings.ToValidUTF8(got.String(), ""), err)
		}
	}
}

func TestOneGuestsLimitsAreNotAnothers(t *testing.T) {
	var l limits
	ada, bo := token.Grant{ID: "ada", Role: token.Guest}, token.Grant{ID: "bo", Role: token.Guest}
	expect := func(what string, err error, allowed bool) {
		t.Helper()
		if allowed && err != nil || !allowed && (err == nil || asRefusal(err).status != http.StatusTooManyRequests) {
			t.Fatalf("%s: %v", what, err)
		}
	}
	for i := range 5 {
		expect("an upload", l.allowUpload(ada, chamber.MaxAttachment), i < 4)
	}
	expect("another's upload", l.allowUpload(bo, chamber.MaxAttachment), true)

	closeFirst, _ := l.openStream(ada)
	for i := 1; i <= maxStreams; i++ {
		_, err := l.openStream(ada)
		expect("a stream", err, i < maxStreams)
	}
	closeFirst()
	_, err := l.openStream(ada)
	expect("a stream in place of a closed one", err, true)
}
