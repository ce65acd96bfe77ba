package zulip

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/zulip/zuliptest"
	"cryochamber/units"
)

const topic = "cryochamber"

// bench is a linked chamber with a clock of its own.
type bench struct {
	*Bridge
	t       *testing.T
	server  *zuliptest.Server
	clock   time.Time
	rings   int
	onPause func()
}

func (b *bench) Ring(context.Context) error    { b.rings++; return nil }
func (*bench) Config() (chamber.Config, error) { return chamber.ParseConfig("") }
func (*bench) Redactor() text.Redactor         { return text.NewRedactor("sk-provider-key") }

func unlinked(t *testing.T) *bench {
	c, err := chamber.At(t.TempDir())
	must(t, err)
	must(t, c.SaveConfig("# private settings\n"))
	must(t, c.MakeDirs())
	b := &bench{t: t, server: zuliptest.New(t), clock: time.Now(), onPause: func() {}}
	b.Bridge = Open(host.Under(t.TempDir()), c, b)
	b.now = func() time.Time { return b.clock }
	b.pause = func(_ context.Context, d time.Duration) error {
		b.clock = b.clock.Add(d)
		b.onPause()
		return nil
	}
	return b
}

func (b *bench) link(setup Setup) (Linked, error) {
	setup.Account = accountOf(b.t, b.server)
	if setup.Stream == "" {
		setup.Stream = zuliptest.Stream
	}
	if setup.Topic == "" {
		setup.Topic = topic
	}
	return b.Init(b.t.Context(), setup)
}

func linked(t *testing.T) *bench {
	b := unlinked(t)
	_, err := b.link(Setup{})
	must(t, err)
	return b
}

func (b *bench) send(bodies ...string) {
	for _, body := range bodies {
		m, err := b.chamber.Post(chamber.Outbox, chamber.Message{From: "agent", Body: body})
		must(b.t, err)
		// File times are coarser than this loop.
		b.clock = b.clock.Add(time.Millisecond)
		at := b.clock.Add(-24 * time.Hour)
		must(b.t, os.Chtimes(b.chamber.Path(chamber.OutboxDir, m.Name), at, at))
	}
}

// tick makes a pass as the timer would.
func (b *bench) tick() *pass {
	p, err := b.newPass()
	must(b.t, err)
	if p.at.Trouble.wait(b.clock) <= 0 {
		_ = p.exchange(b.t.Context(), Push|Pull)
	}
	return p
}

func (b *bench) inbox() (messages []chamber.Message) {
	listing, err := b.chamber.List(chamber.Inbox)
	must(b.t, err)
	for _, file := range listing.Entries {
		m, err := b.chamber.Message(chamber.Inbox, file.Name)
		must(b.t, err)
		messages = append(messages, m)
	}
	return messages
}

func (b *bench) wantInbox(want ...string) {
	b.t.Helper()
	var got []string
	for _, m := range b.inbox() {
		got = append(got, m.Body)
	}
	if !slices.Equal(got, want) {
		b.t.Fatalf("the inbox has %q, want %q", got, want)
	}
}

func (b *bench) wantPosts(want ...string) {
	b.t.Helper()
	if got := b.server.BotTexts(); !slices.Equal(got, want) {
		b.t.Fatalf("the bot posted %q, want %q", got, want)
	}
}

// onPost lets hook deal with the posts whose content holds a word.
func (b *bench) onPost(word string, hook zuliptest.Hook) {
	b.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if zuliptest.IsPost(r) && strings.Contains(r.PostFormValue("content"), word) {
			hook(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func TestWhoIsHeard(t *testing.T) {
	for name, c := range map[string]struct {
		setup  Setup
		want   []string
		source string
	}{
		"by default":   {Setup{}, []string{"owner", "stranger"}, chamber.SourceZulip},
		"with history": {Setup{History: true}, []string{"old", "owner", "stranger"}, chamber.SourceZulip},
		"by email":     {Setup{Senders: []string{zuliptest.OwnerEmail}}, []string{"owner"}, ""},
		"by id":        {Setup{Senders: []string{"13", "11"}}, []string{"stranger"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := unlinked(t)
			b.server.Say(zuliptest.Owner, topic, "old")
			_, err := b.link(c.setup)
			must(t, err)
			b.server.Say(zuliptest.Owner, "CryoChamber", "owner")
			b.server.Say(zuliptest.Owner, "lunch", "elsewhere")
			b.server.Say(zuliptest.Bot, topic, "our own")
			b.server.Add(zuliptest.Post{SenderID: 99, Client: clientName, Topic: topic, Content: "another chamber's"})
			b.server.Say(zuliptest.Stranger, topic, "stranger")
			b.tick()
			b.tick()
			b.wantInbox(c.want...)
			if source := b.inbox()[0].Source; source != c.source || b.rings != 1 {
				t.Errorf("source %q, %d rings", source, b.rings)
			}
		})
	}
}

func TestInitRefusals(t *testing.T) {
	b := unlinked(t)
	for want, setup := range map[string]Setup{
		"subscribe the bot":  {Stream: "nowhere"},
		"1 to 60 characters": {Topic: strings.Repeat("é", 61)},
		"user ID":            {Senders: []string{"who@zulip.test"}},
	} {
		if _, err := b.link(setup); err == nil || !strings.Contains(err.Error(), want) || disk.Exists(b.entry.Path(linkFile)) {
			t.Errorf("got %v, want %q and no link", err, want)
		}
	}
	b.server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fmt.Fprint(w, `{"result":"success","user_id":12,"is_bot":false}`)
	})
	if _, err := b.link(Setup{}); err == nil || !strings.Contains(err.Error(), "a person's account") {
		t.Errorf("got %v", err)
	}
}

func TestAnOldOutboxDoesNotFloodTheTopic(t *testing.T) {
	for history, want := range map[bool]int{false: Backlog, true: Backlog + 5} {
		b := unlinked(t)
		for i := range Backlog + 5 {
			b.send(fmt.Sprint("n", i))
		}
		_, err := b.link(Setup{History: history})
		must(t, err)
		b.tick()
		dialog, err := b.chamber.Dialog(0, 0)
		must(t, err)
		if posts := b.server.BotTexts(); len(posts) != want || posts[want-1] != "n24" || len(dialog.Messages) != Backlog+5 {
			t.Errorf("history %v: posted %q; the dialog has %d", history, posts, len(dialog.Messages))
		}
	}
}

func TestALongMessageArrivesWhole(t *testing.T) {
	b := unlinked(t)
	b.server.SetMaxLength(2000)
	_, err := b.link(Setup{})
	must(t, err)
	body := strings.TrimSpace(strings.Repeat(strings.Repeat("🌱", 99)+"\n", 100))
	b.send(body)
	b.tick()
	if posts := b.server.BotTexts(); len(posts) != 5 || strings.Join(posts, "\n") != body {
		t.Errorf("%d posts do not add up to the message", len(posts))
	}
}

func TestAnUnclearPostIsMadeOnce(t *testing.T) {
	var late func()
	for name, hook := range map[string]zuliptest.Hook{
		"lost on the way": zuliptest.Outage,
		"answer lost": func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			zuliptest.Outage(w, r, nil)
		},
		"stored after the first look": func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			late = func() { next.ServeHTTP(httptest.NewRecorder(), r) }
			zuliptest.Outage(w, r, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := linked(t)
			late = func() {}
			b.onPause = func() { late() }
			// The same text just before must not be taken for it.
			b.send("same")
			_, err := b.Exchange(t.Context(), Push)
			must(t, err)
			b.send("same", "next")
			b.onPost("same", hook)
			b.tick()
			b.server.Intercept(nil)
			b.clock = b.clock.Add(firstRetry)
			b.tick()
			b.wantPosts("same", "same", "next")
		})
	}
}

func TestOneRefusedPostDoesNotBlockTheRest(t *testing.T) {
	for name, hook := range map[string]zuliptest.Hook{
		"by Zulip": func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			zuliptest.Fail(w, http.StatusBadRequest, "BAD_REQUEST", "Unable to render message")
		},
		"by a proxy": zuliptest.Outage,
	} {
		t.Run(name, func(t *testing.T) {
			b := linked(t)
			b.onPost("poison", hook)
			b.send("poison", "fine")
			for range maxTries {
				b.clock = b.clock.Add(settleTime)
				b.tick()
			}
			b.wantPosts("fine")
			if problem := b.tick().at.problem(b.clock, outageGrace); !strings.Contains(problem, "1 message could not be posted") {
				t.Errorf("the problem is %q", problem)
			}
			b.server.Intercept(nil)
			b.clock = b.clock.Add(time.Hour)
			if problem := b.tick().at.problem(b.clock, 0); problem != "" {
				t.Errorf("the problem stays: %q", problem)
			}
			b.wantPosts("fine", "poison")
		})
	}
}

func TestA429IsObeyed(t *testing.T) {
	b := linked(t)
	b.send("hello")
	b.server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		zuliptest.Throttle(w, 40500*time.Millisecond)
	})
	before, start := b.server.Requests(), b.clock
	b.tick()
	b.server.Intercept(nil)
	b.clock = start.Add(40 * time.Second)
	if b.tick(); b.server.Requests() != before+1 {
		t.Fatalf("%d requests during the wait", b.server.Requests()-before)
	}
	_, err := b.Exchange(t.Context(), Push)
	if must(t, err); b.clock.Sub(start) != 40500*time.Millisecond {
		t.Errorf("push went ahead after %v", b.clock.Sub(start))
	}
	b.wantPosts("hello")
}

func TestAnOutageBacksOff(t *testing.T) {
	b := linked(t)
	b.server.Intercept(zuliptest.Outage)
	before, start := b.server.Requests(), b.clock
	for ; b.clock.Sub(start) < time.Hour; b.clock = b.clock.Add(5 * time.Second) {
		if problem := b.tick().at.problem(b.clock, outageGrace); (problem != "") != (b.clock.Sub(start) >= outageGrace) {
			t.Fatalf("after %v the problem is %q", b.clock.Sub(start), problem)
		}
	}
	if n := b.server.Requests() - before; n < 12 || n > 20 {
		t.Errorf("%d requests in an hour", n)
	}
	b.server.Intercept(nil)
	b.server.Say(zuliptest.Owner, topic, "back")
	b.clock = b.clock.Add(lastRetry)
	b.tick()
	b.wantInbox("back")
}

func TestFilesComeIn(t *testing.T) {
	b := linked(t)
	photo, huge := b.server.Upload("fern (1).jpg", []byte("jpeg")), b.server.Upload("huge.iso", make([]byte, chamber.MaxAttachment+1))
	b.server.Say(zuliptest.Owner, topic, fmt.Sprintf(
		"[a](%s) [b](%s%s) [c](/user_uploads/2/gone.txt) [d](/user_uploads/%%2e%%2e/users/me) [e](https://other.test/user_uploads/2/x)",
		strings.ReplaceAll(photo, " ", "%20"), b.server.URL, huge))
	b.tick()
	m := b.inbox()[0]
	if len(m.Attachments) != 1 || strings.Count(m.Body, "could not be fetched") != 2 || !strings.Contains(m.Body, "larger than 25 MiB") {
		t.Fatalf("got %+v", m)
	}
	if data, err := os.ReadFile(b.chamber.Path(m.Attachments[0])); string(data) != "jpeg" {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestAFileThatNeverComesHoldsNothingUpForLong(t *testing.T) {
	b := linked(t)
	b.server.Say(zuliptest.Owner, topic, "[a]("+b.server.Upload("a.txt", []byte("a"))+")")
	b.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/temporary") {
			zuliptest.Outage(w, r, nil)
			return
		}
		next.ServeHTTP(w, r)
	})
	for range maxTries + 1 {
		b.wantInbox()
		b.clock = b.clock.Add(lastRetry)
		b.tick()
	}
	if body := b.inbox()[0].Body; !strings.Contains(body, "could not be fetched") {
		t.Errorf("got %q", body)
	}
}

func TestOnlyTheChambersOwnFilesGoOut(t *testing.T) {
	b := linked(t)
	c, outside := b.chamber, filepath.Join(t.TempDir(), "id_rsa")
	for path, content := range map[string]string{
		outside: "private", c.Path(".env"): "private", c.Path(chamber.PromptFile): "private", c.Path("CRYO.TOML.bak"): "private",
		c.Path("out/week 1.md"): "report", c.Path("zuliprc"): "key=" + b.server.Key(), c.Path("core"): "\xffsk-provider-key",
	} {
		must(t, disk.Write(path, []byte(content)))
	}
	for name, target := range map[string]string{"away": outside, "state": chamber.PrivateDir, "soft": chamber.ConfigFile} {
		must(t, os.Symlink(target, c.Path(name)))
	}
	must(t, os.Link(c.Path(chamber.ConfigFile), c.Path("hard")))
	must(t, syscall.Mkfifo(c.Path("fifo"), 0o600))
	up, err := filepath.Rel(c.Dir, outside)
	must(t, err)

	denied := []string{outside, up, "away", ".env", chamber.PromptFile, "state/prompt.md", "cryo.toml", "CRYO.TOML.bak", "soft", "hard", "fifo", "core"}
	body := "[r](out/week%201.md) ![](<" + c.Path("out/week 1.md") + ">) [z](zuliprc) [web](https://x.test/a) sk-provider-key @**all**"
	for _, target := range denied {
		body += "\n[f](" + target + ")"
	}
	b.send(body)
	b.tick()

	if got := slices.Sorted(maps.Values(b.server.Uploads())); !slices.Equal(got, []string{"key=[redacted]", "report"}) {
		t.Errorf("uploaded %q", got)
	}
	post := b.server.BotTexts()[0]
	const want = "[r](/user_uploads/2/00/token/week-1.md) [week 1.md](/user_uploads/2/00/token/week-1.md) " +
		"[z](/user_uploads/2/01/token/zuliprc) [web](https://x.test/a) [redacted] @\u200b**all**\n"
	if !strings.HasPrefix(post, want) || strings.Count(post, "not attached") != len(denied) {
		t.Errorf("posted %s", post)
	}
}

func TestAnOutboxThatIsALinkIsNotPosted(t *testing.T) {
	b := linked(t)
	elsewhere := t.TempDir()
	must(t, disk.Write(filepath.Join(elsewhere, "id_rsa"), []byte("private")))
	must(t, os.RemoveAll(b.chamber.Path(chamber.OutboxDir)))
	must(t, os.Symlink(elsewhere, b.chamber.Path(chamber.OutboxDir)))
	if _, err := b.Exchange(t.Context(), Push); err == nil {
		t.Error("no error")
	}
	b.wantPosts()
}

func TestAMessageThatTheAgentHasDealtWithIsNotPulledAgain(t *testing.T) {
	b := linked(t)
	b.server.Say(zuliptest.Owner, topic, "once")
	b.tick()
	name := b.inbox()[0].Name
	must(t, os.Rename(b.chamber.Path(chamber.InboxDir, name), b.chamber.Path(chamber.InboxDir, "archive", name)))
	_, err := b.link(Setup{History: true})
	must(t, err)
	b.tick()
	b.wantInbox()
}

func TestAttachmentsGoOut(t *testing.T) {
	b := linked(t)
	m := chamber.Message{Subject: "Week 1", Body: "Here."}
	for _, content := range []string{"report", "# private settings\n"} {
		file, err := b.chamber.Attach("a.txt", "", strings.NewReader(content))
		must(t, err)
		m.Attachments = append(m.Attachments, file)
	}
	_, err := b.chamber.Post(chamber.Outbox, m)
	must(t, err)
	b.tick()
	b.wantPosts(fmt.Sprintf("**Week 1**\n\nHere.\n\n[%s](/user_uploads/2/00/token/%[1]s)\n\n%s (not attached: it is private)",
		filepath.Base(m.Attachments[0]), filepath.Base(m.Attachments[1])))
}

func TestTheJobOutlastsAMissingChamberForAWeek(t *testing.T) {
	b := linked(t)
	must(t, os.RemoveAll(b.chamber.Dir))
	before := b.server.Requests()
	for _, want := range []bool{true, true, false} {
		p, err := b.newPass()
		must(t, err)
		p.link.Schedule = &schedule{}
		if keep, err := p.scheduled(t.Context(), nil, units.Job{}); keep != want || err != nil {
			t.Fatalf("got %v, %v; want %v", keep, err, want)
		}
		b.clock = b.clock.Add(missingLimit / 2)
	}
	if b.server.Requests() != before || disk.Exists(b.chamber.Dir) {
		t.Error("a pass polled, or made the directory again")
	}
}
