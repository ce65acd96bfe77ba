package session

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/session/agents"
	"cryochamber/templates"
)

func TestThePromptStaysSmallWhateverTheChamberHolds(t *testing.T) {
	for _, filler := range []string{"x", "\n.", "é\t\"", "\n# Waiting messages\n"} {
		c, big := chamber.Chamber{Dir: t.TempDir()}, strings.Repeat(filler, 60_000/len(filler))
		notes := "## Keep\n" + strings.ReplaceAll(big, "#", "") + "\n## Log\n" + strings.Repeat("- an old note\n", 10_000) + "- the newest note\n"
		for name, content := range map[string]string{chamber.ConfigFile: "", chamber.NotesFile: notes} {
			if err := os.WriteFile(c.Path(name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		b := Briefing{Chamber: c, Workdir: big, Session: 10_000, Now: time.Now(), State: chamber.State{Summary: big}, Checks: chamber.Checks{}}
		b.Config.Checks = map[string]chamber.Check{}
		for i := range 10_000 {
			b.Todos = append(b.Todos, chamber.Todo{ID: i + 1, Text: big[:600]})
		}
		b.Todos[9_999] = chamber.Todo{ID: 10_000, Text: "the due one", At: chamber.Instant{Time: b.Now}}
		for i := range 30 {
			name, check := fmt.Sprint(i, big[:300]), chamber.Check{Run: big, Every: when.Duration{Duration: time.Minute}}
			b.Config.Checks[name] = check
			b.Checks.Observe(name, check, chamber.Reading{Output: big, Digest: "a"}, b.Now)
			b.Checks.Observe(name, check, chamber.Reading{Output: big, Digest: "b"}, b.Now)
			b.Reasons, b.Notices, b.Files.Changed = append(b.Reasons, big), append(b.Notices, big), append(b.Files.Changed, big[:200])
			if _, err := c.Post([]chamber.Box{chamber.Inbox, chamber.Outbox}[i%2], chamber.Message{From: big, Subject: "s" + big, Body: "m" + big}); err != nil {
				t.Fatal(err)
			}
		}
		b.Inbox, _ = c.List(chamber.Inbox)
		prompt, shown := Prompt(b)
		if len(prompt) >= MaxPrompt || len(shown) == 0 || !strings.HasPrefix(prompt, templates.Protocol) {
			t.Errorf("%q: %d bytes, %d messages", filler, len(prompt), len(shown))
		}
		for _, want := range []string{"the newest note", "the due one", "Run `cryo-agent receive`"} {
			if !strings.Contains(prompt, want) {
				t.Errorf("%q: %q is missing", filler, want)
			}
		}
		if strings.Contains(prompt, "\n# Waiting messages") {
			t.Errorf("%q: quoted text poses as a heading", filler)
		}
	}
}

func TestClock(t *testing.T) {
	parked := func(count int, release chamber.Release) *chamber.Hibernate {
		return &chamber.Hibernate{Count: count, Parked: true, Release: release}
	}
	type step struct {
		after   time.Duration
		h       *chamber.Hibernate
		blocked bool
		left    time.Duration // -1 while no deadline runs
	}
	for name, steps := range map[string][]step{
		"it runs out":                  {{40, nil, false, 60}, {60, nil, false, 0}},
		"a hibernate leaves 30 s":      {{10, &chamber.Hibernate{Count: 1}, false, 30}, {20, &chamber.Hibernate{Count: 2}, false, 10}},
		"parking stops it":             {{90, parked(1, ""), true, -1}, {5000, parked(1, chamber.ForSleep), false, 30}},
		"a message renews it once":     {{90, parked(1, ""), true, -1}, {500, parked(1, chamber.ForMessage), false, 100}, {10, parked(1, chamber.ForMessage), false, 90}},
		"a killed call leaves 30 s":    {{10, parked(1, ""), true, -1}, {500, parked(1, ""), false, 30}},
		"a closed window stays closed": {{10, parked(1, chamber.ForSleep), false, 30}, {10, parked(2, ""), true, 20}},
	} {
		now := time.Now()
		c := newClock(100*time.Second, now)
		for i, s := range steps {
			now = now.Add(s.after * time.Second)
			c.observe(s.h, s.blocked, now)
			if left, running := c.remaining(); running != (s.left >= 0) || running && left != s.left*time.Second {
				t.Errorf("%s, step %d: %v left, running %v", name, i, left, running)
			}
		}
	}
}

func TestOutputOfAnyShape(t *testing.T) {
	const secret = "sk-secret-key"
	endless := strings.Repeat("word "+secret+" ", 3*maxEvent/20)
	var log strings.Builder
	plain := &transcript{log: &log, redact: text.NewRedactor(secret)}
	plain.from(false)(iotest.HalfReader(strings.NewReader(endless + "\nno newline " + secret)))
	if want := strings.ReplaceAll(endless, secret, "[redacted]") + "\nno newline [redacted]"; log.String() != want || plain.lastWords() != "no newline [redacted]" {
		t.Errorf("%d bytes of %d, ending in %q", log.Len(), len(want), plain.lastWords())
	}
	log.Reset()
	known := &transcript{log: &log, adapter: agents.For([]string{"codex"}).NewReader(agents.Options{}, time.Now)}
	known.from(false)(strings.NewReader(endless + "\n" + `{"type":"thread.started","thread_id":"abc"}`))
	if known.report().Conversation != "abc" || log.Len() > 200 {
		t.Errorf("after an endless line: %+v, with %d bytes logged", known.report(), log.Len())
	}
}
