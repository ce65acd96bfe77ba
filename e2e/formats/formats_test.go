// Package formats opens what earlier versions stored. A fixture is a chamber and
// its host state as one version wrote them. Never edit one: add another.
package formats

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"cryochamber/e2e/rig"
	"cryochamber/internal/host"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent", "cryohub", "cryo-zulip") }

// unpack lays a fixture out on the machine. Each name ends with the file's time.
func unpack(t *testing.T, m *rig.Machine, fixture, webhook string) {
	archive, err := txtar.ParseFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	here := strings.NewReplacer("@ROOT@", m.Root, "@ID@", host.Host{}.Entry(m.Path("plants")).ID, "@WEBHOOK@", webhook, "@NUL@", "\x00", "@NO-NEWLINE@\n", "")
	for _, file := range archive.Files {
		name, written, _ := strings.Cut(here.Replace(file.Name), " ")
		nanos, _ := strconv.ParseInt(written, 10, 64)
		path := filepath.Join(m.Root, name)
		m.Write(path, here.Replace(string(file.Data)))
		if err := os.Chtimes(path, time.Time{}, time.Unix(0, nanos)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFormat1(t *testing.T) {
	var mutex sync.Mutex
	var delivered string
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mutex.Lock()
		defer mutex.Unlock()
		delivered += string(body) + "\n"
	}))
	defer webhook.Close()
	m := rig.New(t, rig.Portable)
	unpack(t, m, "testdata/format-1.txtar", webhook.URL)
	expect := func(command string, conditions ...string) {
		t.Helper()
		if err := m.Expect(strings.Fields(command), conditions...); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
	expect("cryo ps --json", "len=1", "0.state=sleeping", "0.session=2", "0.next_wake=2099-01-01T09:00:00+01:00", "0.timezone=Europe/Berlin",
		"0.provider=acme", "0.unread=1", "0.question.body~May I repot", "0.open_todos=2", "0.summary=Asked about the basil")
	expect("cryo --dir plants history --json", "*.outcome=hibernated,hibernated", "*.trigger=start,message", "0.summary=Set up")
	expect("cryo --dir plants todo list --json", "*.id=1,2,3", "0.done=true", "1.every=1 year", "1.urgent=true", "2.text=Buy soil")
	expect("cryo --dir plants receive --all --json", "len=2", "0.body=Hello", "0.attachments.len=1", "1.question=true")
	expect("cryo-zulip --dir plants status --json", "stream=garden", "topic=cryochamber")
	expect("cryohub token list --json", "len=1", "0.name=ci", "0.role=webhook")

	// As after a reboot, with the environment that was saved then.
	m.Cryo("plants", "send", "Yes, repot it")
	m.AwaitStatus("plants", "state=sleeping", "session=3", "next_wake=2099-01-01T09:00:00+01:00", "problems.len=0")
	prompt := m.Read("plants/runs/3")
	for _, want := range []string{"Ferns like shade", "Watered once", "How is the basil?", "ended after 10m", "Yes, repot it"} {
		if !strings.Contains(prompt, want) {
			t.Errorf("the prompt lacks %q", want)
		}
	}
	if seen := m.Read("plants/seen"); seen != "saved-key provider-key\nAdded TODO 5.\n" || strings.Contains(prompt, "New or changed") || strings.Contains(prompt, `" before`) {
		t.Errorf("the session saw %q, with the prompt\n%s", seen, prompt)
	}
	m.Eventually(func() error {
		mutex.Lock()
		defer mutex.Unlock()
		if !strings.Contains(delivered, "May I repot") {
			return fmt.Errorf("what was queued has not come: %q", delivered)
		}
		return nil
	})
}
