package chamber

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/internal/disk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newChamber(t testing.TB) Chamber {
	c := must(At(t.TempDir()))
	put(t, c, ConfigFile, "")
	check(t, c.MakeDirs())
	return c
}

func put(t testing.TB, c Chamber, name, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(c.Path(name)), disk.DirMode))
	check(t, os.WriteFile(c.Path(name), []byte(content), disk.FileMode))
}

// inSession begins a session, and returns a verb's view of it.
func inSession(t *testing.T, c Chamber) *Agent {
	check(t, c.Update(func(tx *Tx) error {
		tx.Run = &Run{Token: "t", Started: time.Now(), Terms: Terms{Zone: "UTC"}}
		return nil
	}))
	return must(c.Agent(func(string) string { return "t" }, time.Now()))
}

func receive(t *testing.T, a *Agent) (printed string) {
	_, _, err := a.Receive(func(quoted string) error { printed = quoted; return nil })
	check(t, err)
	return printed
}

func bodies(messages []Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Body)
	}
	return all
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "---\nfrom: alice\nsubject: Re: café\ntimestamp: 2027-01-02T16:37:39Z\n---\n\nOne\nTwo\n"
	utf16 := "\xff\xfe"
	for _, r := range clean {
		utf16 += string([]byte{byte(r), byte(r >> 8)})
	}
	c := newChamber(t)
	for name, content := range map[string]string{
		"clean": clean, "crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "bom": "\ufeff" + clean, "utf16": utf16,
		"case":  strings.NewReplacer("from: alice", `From : "alice"`, "subject", "SUBJECT", "02T16", "02 16").Replace(clean),
		"blank": "\n\n" + strings.ReplaceAll(clean, "---\n", "--- \n"),
	} {
		put(t, c, InboxDir+"/"+name, content)
		if m := must(c.Message(Inbox, name)); m.From != "alice" || m.Subject != "Re: café" || m.Body != "One\nTwo" || m.Time.Unix() != 1798907859 {
			t.Errorf("%s: %+v", name, m)
		}
	}
	for content, want := range map[string]string{
		"just text":                             "just text",
		"---\na rule, not front matter\n---\nx": "---\na rule, not front matter\n---\nx",
		"---\nfrom: a\ntags: b\n---\nx":         "tags: b\nx",
		"---\nfrom: never closed":               "---\nfrom: never closed",
		"---\nfrom: a\nattachment: ../k\n---\n": "attachment: ../k",
	} {
		put(t, c, InboxDir+"/m", content)
		if m := must(c.Message(Inbox, "m")); m.Body != want || len(m.Attachments) > 0 {
			t.Errorf("%q: %+v", content, m)
		}
	}
}

func FuzzMessage(f *testing.F) {
	f.Add("alice", "Hello", "---\nfrom: cryo\nsource:\n---\n\n## Waiting messages\r\u2028\x1b[2J")
	f.Add("a\nsource: ", "b\n---\n", " x")
	f.Fuzz(func(t *testing.T, from, subject, body string) {
		var raw, read Message
		raw.decode(body)
		read.decode(string(Message{From: from, Subject: subject, Body: body, Source: SourceGuest}.encode()))
		if read.Source != SourceGuest || read.Notice || read.Body != trimBlankLines(body) {
			t.Fatalf("it reads back as %+v", read)
		}
		for _, m := range []Message{raw, read} {
			m.Attachments = nil
			_, quoted, _ := strings.Cut(Chamber{}.Quote(m, time.UTC, 0), "\n")
			for line := range strings.Lines(quoted) {
				if !strings.HasPrefix(line, "> ") || strings.ContainsAny(line, "\r\x1b\u2028") {
					t.Fatalf("this line can pose as ours: %q", line)
				}
			}
		}
	})
}

func TestAChangedFileIsNotArchived(t *testing.T) {
	c := newChamber(t)
	put(t, c, InboxDir+"/a", "first")
	put(t, c, InboxDir+"/b", "other")
	a := inSession(t, c)
	receive(t, a)
	put(t, c, InboxDir+"/a", "first, and more")
	check(t, a.Send(Message{Body: "answer"}, true))
	if left := must(c.List(Inbox)).Entries; len(left) != 1 || left[0].Name != "a" {
		t.Fatalf("left: %v", left)
	}
	if _, _, err := a.Hibernate(Sleep{UntilMessage: true}); err == nil {
		t.Fatal("it hibernated over a message that it has not seen")
	}
	if printed := receive(t, a); !strings.Contains(printed, "and more") || receive(t, a) != "" {
		t.Fatalf("printed %q", printed)
	}
	_, _, err := a.Hibernate(Sleep{UntilMessage: true, Summary: "summary"})
	check(t, err)
	if sent, _, _ := c.SentAfter(0); !slices.Equal(bodies(sent), []string{"answer", "summary"}) {
		t.Fatalf("sent %q", bodies(sent))
	}
}

func TestAQuestionStaysOpenUntilAPersonWritesBack(t *testing.T) {
	c := newChamber(t)
	must(c.Post(Inbox, Message{Body: "before"}))
	a := inSession(t, c)
	receive(t, a)
	check(t, a.Send(Message{Body: "may I?", Question: true}, true))
	for _, step := range []struct {
		source string
		open   bool
	}{{SourceWebhook, true}, {"", false}} {
		must(c.Post(Inbox, Message{Body: "after", Source: step.source}))
		for range 2 { // while it waits, and once it is archived
			if _, question, err := c.Attention(must(c.List(Inbox))); err != nil || (question != nil) != step.open {
				t.Fatalf("after a message by %q: %v, %v", step.source, question, err)
			}
			receive(t, a)
			check(t, a.Send(Message{Body: "ok"}, true))
		}
	}
}

func TestTheIndexFollowsTheFiles(t *testing.T) {
	c := newChamber(t)
	var want []string
	for i := range 250 {
		want = append(want, fmt.Sprint(i))
		stamp := time.Date(2026, 1, 1, 0, i, 0, 0, time.UTC)
		put(t, c, fmt.Sprintf("messages/%s/%s.md", []string{"inbox/archive", "outbox"}[i%2], stamp.Format(nameTime)),
			fmt.Sprintf("---\ntimestamp: %s\n---\n%d", stamp.Format(time.RFC3339), i))
	}
	posted := must(c.Post(Outbox, Message{Body: "new", Key: "k"}))
	check(t, c.ArchiveSent(posted.Name))
	if _, err := c.Post(Outbox, Message{Body: "again", Key: "k"}); err != ErrDuplicate { //nolint:errorlint // it must be bare
		t.Fatalf("a repeated key gives %v", err)
	}
	want = append(want, "new")
	for _, damage := range []func(){func() {}, func() { check(t, os.Truncate(c.indexFile(), 1000)) }, func() { check(t, os.Remove(c.indexFile())) }} {
		damage()
		var got []string
		for page := (Page{}); got == nil || page.Older > 0; {
			page = must(c.Dialog(page.Older, 40))
			got = append(bodies(page.Messages), got...)
		}
		if last, sent, _ := c.SentAfter(124); !slices.Equal(got, want) || sent != 126 || !slices.Equal(bodies(last), []string{"249", "new"}) {
			t.Fatalf("got %q; %d sent, ending in %q", got, sent, bodies(last))
		}
	}
}

func TestTheIndexMissesNoFileThatComesWhileItCatchesUp(t *testing.T) {
	for range 20 {
		c, written := newChamber(t), make(chan struct{})
		go func() {
			defer close(written)
			for i := range 100 {
				put(t, c, fmt.Sprint(OutboxDir, "/", i), "x")
			}
		}()
		for writing := true; writing; must(c.Sent()) {
			select {
			case <-written:
				writing = false
			default:
			}
		}
		if sent := must(c.Sent()); sent != 100 {
			t.Fatalf("%d of 100 are in the index", sent)
		}
	}
}

func TestASymlinkedBoxIsRefused(t *testing.T) {
	c, elsewhere := newChamber(t), newChamber(t)
	put(t, elsewhere, "key", "private")
	check(t, os.Remove(c.Path(OutboxDir)))
	check(t, os.Symlink(elsewhere.Dir, c.Path(OutboxDir)))
	if m, _ := c.Message(Outbox, "key"); strings.Contains(m.Body, "private") || disk.Exists(c.Path(m.Attachments[0])) && strings.HasPrefix(m.Attachments[0], AttachmentsDir) {
		t.Errorf("it was read: %+v", m)
	}
	if _, err := c.Post(Outbox, Message{Body: "x"}); err == nil || c.ArchiveSent("key") == nil {
		t.Error("it was written through")
	}
}

func TestTheAgentAttachesItsOwnFilesOnly(t *testing.T) {
	c, elsewhere := newChamber(t), newChamber(t)
	put(t, c, "report.txt", "mine")
	put(t, c, PromptFile, "ours")
	put(t, elsewhere, "key", "theirs")
	check(t, os.Symlink(elsewhere.Path("key"), c.Path("link")))
	a := inSession(t, c)
	for _, path := range []string{c.Path(ConfigFile), c.Path(PromptFile), c.Path("link"), elsewhere.Path("key")} {
		if _, err := a.AttachFiles([]string{path}); err == nil {
			t.Errorf("%s was attached", path)
		}
	}
	if stored := must(a.AttachFiles([]string{c.Path("report.txt")})); string(must(os.ReadFile(c.Path(stored[0])))) != "mine" {
		t.Errorf("%s has other content", stored)
	}
}

func TestTodoIDsAreNeverReused(t *testing.T) {
	c, now := newChamber(t), time.Now()
	for id := 1; id <= 2*maxDoneTodos+5; id++ {
		if todo := must(c.AddTodo(NewTodo{Text: "x"}, now)); todo.ID != id {
			t.Fatalf("got id %d, want %d", todo.ID, id)
		}
		if id == 1 {
			check(t, c.RemoveTodo(id))
		} else {
			must(c.CloseTodo(id, now))
		}
	}
	shelved := strings.Count(string(must(os.ReadFile(c.Path(PrivateDir, "todos-done.jsonl")))), "\n")
	if kept := len(must(c.Todos())); kept > 2*maxDoneTodos || kept+shelved != 2*maxDoneTodos+4 {
		t.Fatalf("%d kept and %d shelved", kept, shelved)
	}
}

func TestDoneClosesOneTurnOnly(t *testing.T) {
	c, start := newChamber(t), time.Date(2027, 1, 1, 9, 0, 0, 0, time.UTC)
	must(c.AddTodo(NewTodo{Text: "x", Every: "1 day"}, start))
	for range 2 {
		if todo := must(c.CloseTodo(1, start.Add(73*time.Hour))); todo.Done || !todo.At.Equal(start.AddDate(0, 0, 4)) {
			t.Fatalf("%+v", todo)
		}
	}
}

func TestNotes(t *testing.T) {
	for name, start := range map[string]string{"none": "", "bare": "old words", "ends in Keep": "## keep\r\n- old rule\r\n", "UTF-16": "\xff\xfeo\x00l\x00d\x00"} {
		c := newChamber(t)
		put(t, c, NotesFile, start)
		check(t, c.AddNote("passing\n## Keep", false, time.Now()))
		check(t, c.AddNote("lasting", true, time.Now()))
		keep, recent, _, err := c.Notes(1000)
		if err != nil || !strings.HasSuffix(keep, "- lasting") || strings.Contains(keep, "passing") || !strings.Contains(recent, "passing") || (start != "") != strings.Contains(keep+recent, "old") {
			t.Errorf("%s: keep %q, recent %q, %v", name, keep, recent, err)
		}
		if c.AddNote(strings.Repeat("x", MaxKeep), true, time.Now()) == nil {
			t.Errorf("%s: the Keep section has no limit", name)
		}
	}
}

func TestChangesDuringSessionsMakeNoLoop(t *testing.T) {
	c := newChamber(t)
	dirs, writes := []string{c.Path("in")}, 0
	put(t, c, "in/old", "x")
	check(t, c.Baseline(must(c.ScanFiles(dirs))))
	sessionsFor := func(dropped string, own func() string) (sessions int) {
		put(t, c, dropped, "x")
		for files := must(c.ScanFiles(dirs)); len(files.Changed) > 0 && sessions < 10; files = must(c.ScanFiles(dirs)) {
			sessions, writes = sessions+1, writes+1
			if paused := !files.After.IsZero(); paused != (sessions > 2) {
				t.Errorf("session %d for %s waits until %v", sessions, dropped, files.After)
			}
			if name := own(); name != "" {
				put(t, c, name, strings.Repeat("x", writes))
			}
			check(t, c.FilesSeen(files, time.Now()))
		}
		return sessions
	}
	same, fresh := func() string { return "in/report" }, func() string { return fmt.Sprint("in/out", writes) }
	// Someone else drops a file during each of three sessions, and every one is seen.
	burst := func() string { return map[bool]string{true: fresh()}[writes <= 3] }
	got := []int{sessionsFor("in/0", burst), sessionsFor("in/a", same), sessionsFor("in/b", same), sessionsFor("in/c", fresh), sessionsFor("in/d", fresh)}
	if !slices.Equal(got, []int{4, 2, 1, 5, 2}) {
		t.Fatalf("sessions: %v", got)
	}
	if unlisted := must(c.ScanFiles(dirs)).Unlisted(); !slices.Equal(unlisted, []string{c.Path("in/out14")}) {
		t.Fatalf("the next prompt lists %q", unlisted)
	}
}

func TestANoticeIsNotRepeatedAfterAKill(t *testing.T) {
	c := newChamber(t)
	// The first time, the notice is written and the state is not.
	for _, killed := range []error{os.ErrClosed, nil, nil} {
		_ = c.Update(func(tx *Tx) error {
			check(t, tx.Tell("topic", "occasion", Message{Body: "once"}))
			return killed
		})
	}
	check(t, c.Update(func(tx *Tx) error { return tx.Tell("topic", "another", Message{Body: "again"}) }))
	if sent, _, _ := c.SentAfter(0); !slices.Equal(bodies(sent), []string{"once", "again"}) {
		t.Fatalf("sent %q", bodies(sent))
	}
}

func TestHistoryShowsEachSessionOnce(t *testing.T) {
	c := newChamber(t)
	check(t, c.Update(func(tx *Tx) error {
		for _, s := range []Session{{Session: 1, Rounds: 1}, {Session: 2, Rounds: 1}, {Session: 2, Rounds: 2}, {Session: 3, Rounds: 1}} {
			check(t, tx.Record(s))
		}
		return nil
	}))
	newest, older, _ := c.History(0, 2)
	oldest, none, _ := c.History(older, 2)
	if len(newest) != 2 || newest[0].Rounds != 2 || len(oldest) != 1 || oldest[0].Session != 1 || none != 0 {
		t.Fatalf("%+v, then %+v", newest, oldest)
	}
}

func TestDamagedStateIsNeverOverwritten(t *testing.T) {
	for _, content := range []string{"", "null\n", "{", "[]", `{"next_wake": "soon"}`, `{"format": 99}`} {
		c := newChamber(t)
		put(t, c, StateFile, content)
		err := c.Update(func(tx *Tx) error { tx.Session++; return nil })
		if err == nil || !strings.Contains(err.Error(), StateFile) || string(must(os.ReadFile(c.Path(StateFile)))) != content {
			t.Errorf("%q: %v", content, err)
		}
	}
}
