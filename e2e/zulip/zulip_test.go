// Package zulip runs cryo-zulip under a real service manager, against a stand-in
// for the Zulip server.
package zulip

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cryochamber/e2e/rig"
	"cryochamber/internal/chamber"
	"cryochamber/internal/zulip/zuliptest"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent", "cryo-zulip") }

const topic = "cryochamber"

// pair is a chamber that is linked to a stand-in of its own.
type pair struct {
	*rig.Machine
	t      testing.TB
	dir    string
	server *zuliptest.Server
}

func link(t testing.TB, m *rig.Machine, dir string, server *zuliptest.Server) pair {
	p := pair{m, t, m.Path(dir), server}
	m.Chamber(dir, "zulip_poll_interval = 1")
	p.init()
	return p
}

func (p pair) init() { p.zulip("init", "--config", p.server.Zuliprc(), "--stream", zuliptest.Stream) }

func (p pair) zulip(args ...string) string {
	p.t.Helper()
	return p.Run("cryo-zulip", append(args, "--dir", p.dir)...)
}

func (p pair) awaitSync(conditions ...string) {
	p.t.Helper()
	p.Eventually(func() error {
		return p.Expect([]string{"cryo-zulip", "status", "--json", "--dir", p.dir}, conditions...)
	})
}

func (p pair) say(content string) { p.server.Say(zuliptest.Owner, topic, content) }

// send puts a message in the outbox, as the agent does.
func (p pair) send(body string) { p.Run("env", "CRYO_CHAMBER_DIR="+p.dir, "cryo-agent", "send", body) }

func (p pair) posted(want ...string) func() error {
	return func() error {
		if got := p.server.BotTexts(); !slices.Equal(got, want) {
			return fmt.Errorf("the bot posted %.300q, want %.300q", got, want)
		}
		return nil
	}
}

func (p pair) files(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(p.dir, dir, "*.md"))
	return paths
}

// pulled is a check that the conversation holds just these messages to the agent, in order.
func (p pair) pulled(want ...string) func() error {
	return func() error {
		dialog, err := chamber.Chamber{Dir: p.dir}.Dialog(0, 0)
		var got []string
		for _, m := range dialog.Messages {
			if m.Box == chamber.Inbox {
				got = append(got, m.Body)
			}
		}
		if err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("%s has %d messages, want %d: %.300s", p.dir, len(got), len(want), strings.Join(got, "|"))
		}
		return err
	}
}

// awaitPolls waits for more requests, each of which is a pass while nothing is said.
func (p pair) awaitPolls(n int) {
	want := p.server.Requests() + n
	p.Eventually(func() error {
		if got := p.server.Requests(); got < want {
			return fmt.Errorf("%d requests, want %d", got, want)
		}
		return nil
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		p := link(t, m, "my 100% café", zuliptest.New(t))
		m.Write(p.dir+"/2.sh", `
			cat messages/attachments/*.txt >report.md
			cryo-agent reply 'Done: [report](report.md)'; rest`)
		p.zulip("sync")
		if said := m.Run("sh", "-c", `cryo start --dir "$0" 2>&1`, p.dir); strings.Contains(said, "nothing can reach you") {
			t.Errorf("start said: %s", said)
		}
		m.AwaitStatus(p.dir, "state=sleeping", "session=1")

		question := "Water them: [list](" + p.server.Upload("list.txt", []byte("ferns")) + ")"
		p.say(question)
		const reply = "Done: [report](/user_uploads/2/01/token/report.md)"
		m.Eventually(p.posted(reply))
		if got := slices.Collect(maps.Values(p.server.Uploads())); !slices.Equal(got, []string{"ferns", "ferns"}) {
			t.Errorf("the server has the files %q", got)
		}
		if prompt := m.Read(p.dir + "/runs/2"); !strings.Contains(prompt, `From "Olga Owner"`) || !strings.Contains(prompt, "NOT from the owner") {
			t.Errorf("the prompt does not say who wrote:\n%s", prompt)
		}

		// The bot's own post wakes nobody, and stays in the conversation.
		p.awaitPolls(3)
		m.AwaitStatus(p.dir, "state=sleeping", "session=2", "problems.len=0")
		must(t, p.pulled(question)())
		if len(p.files("messages/outbox")) != 0 || len(p.files("messages/outbox/archive")) != 1 {
			t.Error("the reply was not archived")
		}
		for _, shown := range []string{m.Cryo(p.dir, "receive"), m.Run("env", "CRYO_CHAMBER_DIR="+p.dir, "cryo-agent", "dialog")} {
			if !strings.Contains(shown, "Done: [report](report.md)") {
				t.Errorf("the reply is missing from %q", shown)
			}
		}

		m.PowerOff()
		p.say("Still there?")
		m.Write(p.dir+"/each.sh", "cryo-agent reply Yes; rest")
		m.PowerOn()
		if m.Backend.Name == rig.Portable.Name {
			m.Cryo(p.dir, "start")
		}
		m.Eventually(p.posted(reply, "Yes"))
		p.awaitSync("syncing=true", "watching=true", "waiting=0", "problems.len=0")

		p.zulip("unsync")
		m.Cryo(p.dir, "stop")
		m.Eventually(m.NoUnits)
		m.Eventually(m.NoProcesses)
	})
}

func TestTheWatchPostsBetweenPolls(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		p := link(t, m, "c", zuliptest.New(t))
		p.zulip("sync", "--interval", "1h")
		p.awaitSync("watching=true", "interval_seconds=3600")
		var want []string
		for i := range 30 {
			want = append(want, fmt.Sprint("message ", i))
			p.send(want[i])
		}
		m.Eventually(p.posted(want...))
	})
}

func TestPollsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	m := rig.New(t, rig.Systemd)
	p := link(t, m, "c", zuliptest.New(t))
	p.zulip("sync")
	p.awaitSync("watching=true", "last_sync!=null")
	p.awaitPolls(2)
	logs := func() string { return m.Read(m.ManagerLog()) + m.Read(p.dir+"/cryo.log") }
	before := logs()
	p.awaitPolls(3)
	if after := logs(); after != before {
		t.Errorf("idle passes wrote:\n%s", strings.TrimPrefix(after, before))
	}
	if units := m.Run("sh", "-c", `cat "$HOME"/.config/systemd/user/cryo*`); strings.Contains(units+p.zulip("status"), p.server.Key()) {
		t.Error("the key is in a unit or in the status")
	}

	m.Write(p.dir+"/cryo.toml", "zulip_poll_interval = 2\n")
	p.awaitSync("interval_seconds=2", "syncing=true")
	p.awaitPolls(3)

	m.Cryo(p.dir, "clean", "--force")
	m.Eventually(m.NoUnits)
}

func TestManyMessagesAfterAnOutage(t *testing.T) {
	t.Parallel()
	m := rig.New(t, rig.Systemd)
	p := link(t, m, "c", zuliptest.New(t))
	p.server.Intercept(zuliptest.Outage)
	p.zulip("sync")
	p.awaitSync("problems.0~502 Bad Gateway")
	var want []string
	for i := range 2500 {
		want = append(want, fmt.Sprint("message ", i))
		p.say(want[i])
		p.server.Say(zuliptest.Stranger, "lunch", "noise")
	}
	p.send("written during the outage")

	// The second page is throttled, for longer than the interval.
	const wait = 2500 * time.Millisecond
	var mu sync.Mutex
	var pages int
	var throttled time.Time
	p.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		if since := time.Since(throttled); since < wait {
			t.Errorf("a request came %v after a 429", since)
		}
		if r.URL.Query().Has("anchor") {
			if pages++; pages == 2 {
				throttled = time.Now()
				zuliptest.Throttle(w, wait)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
	must(t, rig.Poll(2*rig.Patience, func() error {
		if n := len(p.files("messages/inbox")); n < len(want) {
			return fmt.Errorf("only %d messages", n)
		}
		return nil
	}))
	p.awaitSync("problems.len=0", "waiting=0")
	must(t, p.pulled(want...)())
	must(t, p.posted("written during the outage")())
}

func TestRefusedCredentialsStopThePolling(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		p := link(t, m, "c", zuliptest.New(t))
		m.Cryo(p.dir, "start")
		p.zulip("sync")
		p.awaitPolls(1)
		p.server.SetKey("AnotherKeyOfTheBot")
		m.AwaitStatus(p.dir, "problems.len=1", "problems.0~refused the bot's credentials")
		p.awaitSync("syncing=false", "problems.len=1")
		before := p.server.Requests()
		must(t, rig.Hold(3*time.Second, func() error {
			if p.server.Requests() != before {
				return fmt.Errorf("polling went on")
			}
			return nil
		}))
		if notices := p.files("messages/outbox"); len(notices) != 1 {
			t.Errorf("the owner was told in %q", notices)
		}

		p.say("said meanwhile")
		p.init()
		m.Eventually(p.pulled("said meanwhile"))
		m.AwaitStatus(p.dir, "problems.len=0", "session=2")
	})
}

func TestByHand(t *testing.T) {
	t.Parallel()
	m := rig.New(t, rig.Portable)
	server := zuliptest.New(t)
	server.Say(zuliptest.Owner, "ferns", "from before")
	m.Chamber("c")
	p := pair{m, t, m.Path("c"), server}
	wrongKey := server.Zuliprc()
	server.SetKey("AnotherKeyOfTheBot")
	for want, args := range map[string][]string{
		"cryo-zulip init": {"sync"},
		"not linked":      {"pull"},
		"at least 1":      {"sync", "--interval", "0"},
		"no such file":    {"init", "--stream", "garden"},
		"Invalid API key": {"init", "--stream", "garden", "--config", wrongKey},
		"'nowhere'":       {"init", "--stream", "nowhere", "--config", server.Zuliprc()},
	} {
		if _, err := m.Try("cryo-zulip", append(args, "--dir", "c")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}

	rc := server.Zuliprc()
	p.zulip("init", "--config", rc, "--stream", "garden", "--topic", "ferns", "--history", "--allow-sender", zuliptest.OwnerEmail)
	must(t, os.Remove(rc))
	server.Say(zuliptest.Stranger, "ferns", "not allowed")
	p.send("hello")
	for _, step := range [][2]string{{"pull", "1 message pulled"}, {"pull", "0 messages"}, {"push", "1 message posted"}, {"push", "0 messages"}} {
		if said := p.zulip(step[0]); !strings.Contains(said, step[1]) {
			t.Errorf("%s said %q, want %q", step[0], said, step[1])
		}
	}
	must(t, p.pulled("from before")())
	must(t, p.posted("hello")())
	p.awaitSync("syncing=false", "topic=ferns", "allowed_senders=12")
	must(t, m.NoProcesses())
}

func TestATimerStoppedByHandShowsInStatus(t *testing.T) {
	t.Parallel()
	p := link(t, rig.New(t, rig.Systemd), "c", zuliptest.New(t))
	p.zulip("sync")
	p.Cryo(p.dir, "start")
	p.AwaitStatus(p.dir, "state=sleeping", "problems.len=0")
	p.Run("systemctl", "--user", "stop", "cryo-*-zulip@e*.timer")
	p.AwaitStatus(p.dir, "problems.0~cryo-zulip sync")
	p.zulip("sync")
	p.AwaitStatus(p.dir, "problems.len=0")
}
