// Package notify sends a chamber's notifications, alerts and heartbeats to servers
// on loopback, under a real service manager.
package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/rig"
	"cryochamber/internal/notify/notifytest"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent") }

const dir = "ferns"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// list is a line of cryo.toml.
func list(key string, values ...string) string {
	encoded, _ := json.Marshal(values)
	return key + " = " + string(encoded)
}

func configure(m *rig.Machine, settings ...string) {
	m.Write(dir+"/cryo.toml", "agent = \"scripted\"\n"+strings.Join(settings, "\n")+"\n")
	m.Cryo(dir, "reload")
}

func generic(web *notifytest.Web) string { return "generic+" + web.URL + "/hook/s3cret-token" }

// exactly is a check that there are as many texts as words, and each holds its word.
func exactly(texts func() []string, words ...string) func() error {
	return func() error {
		if got := texts(); !slices.EqualFunc(got, words, strings.Contains) {
			return fmt.Errorf("got %.400q, want %q", got, words)
		}
		return nil
	}
}

func each[T any](received func() []T, text func(T) string) func() []string {
	return func() (texts []string) {
		for _, item := range received() {
			texts = append(texts, text(item))
		}
		return texts
	}
}

func bodies(web *notifytest.Web) func() []string {
	return each(web.Received, func(r notifytest.Request) string { return r.Body })
}

func letters(server *notifytest.SMTP) func() []string {
	return each(server.Received, func(l notifytest.Letter) string { return l.To + " | " + l.Subject + " | " + l.Body })
}

func missed(web *notifytest.Web, n int64) func() error {
	return func() error {
		if got := web.Missed.Load(); got < n {
			return fmt.Errorf("%d tries, want %d", got, n)
		}
		return nil
	}
}

func TestMessagesGoOutWhileTheSessionRuns(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		web, mail := notifytest.NewWeb(t), notifytest.NewSMTP(t)
		m.Setenv("SOME_API_KEY", "sk-the-saved-key")
		m.Chamber(dir)
		m.Write(dir+"/1.sh", "cryo-agent send 'from before'; rest")
		m.Write(dir+"/2.sh", `
			cryo-agent send "The key is $SOME_API_KEY."
			cryo-agent send --quiet 'for the record'
			cryo-agent send --question 'Repot them?'
			hold; cryo-agent hibernate --complete --summary 'All watered.'`)
		if said := m.Run("sh", "-c", "cryo start --dir "+dir+" 2>&1"); !strings.Contains(said, "nothing can reach you") {
			t.Errorf("start said: %s", said)
		}
		m.AwaitStatus(dir, "state=sleeping", "session=1")

		configure(m, list("notify", generic(web), mail.URL("owner@host.test")))
		m.Cryo(dir, "wake")
		m.Eventually(exactly(bodies(web), "ferns\n\nThe key is [redacted].", "Repot them?"))
		m.Eventually(exactly(letters(mail), "owner@host.test | ferns | The key is", "ferns: A question for you | Repot them?"))
		must(t, m.Status(dir, "state=running"))

		m.Write(dir+"/release.2", "")
		m.Eventually(exactly(bodies(web), "The key", "Repot", "All watered."))
		m.Eventually(m.NoUnits)
		m.Eventually(m.NoProcesses)
		must(t, exactly(letters(mail), "The key", "Repot", "The job is complete")())
	})
}

func TestWhatIsUndeliveredOutlivesCompletionAndAReboot(t *testing.T) {
	t.Parallel()
	m, flaky, steady := rig.New(t, rig.Systemd), notifytest.NewWeb(t), notifytest.NewWeb(t)
	flaky.Down.Store(true)
	m.Chamber(dir, list("notify", generic(flaky), generic(steady)))
	m.Write(dir+"/1.sh", "cryo-agent send one; cryo-agent send two; cryo-agent hibernate --complete --summary three")
	m.Cryo(dir, "start")
	m.AwaitStatus(dir, "state=complete", "problems.0~3 notifications cannot be sent to entry 1 of notify .generic.: .*503")
	m.Eventually(func() error { return rig.Hold(300*time.Millisecond, m.NoProcesses) })
	status, _ := m.Try("cryo", "status", "--dir", dir)
	doctor, err := m.Try("cryo", "doctor", "--notify", "--dir", dir)
	if err == nil || !strings.Contains(doctor, "sent a test to entry 2") {
		t.Errorf("doctor said: %s", doctor)
	}
	units := m.Run("sh", "-c", `cat "$HOME"/.config/systemd/user/cryo*`)
	if all := status + doctor + units + m.Read(dir+"/cryo.log") + m.Read(m.ManagerLog()); strings.Contains(all, "s3cret") {
		t.Errorf("the URL's secret shows:\n%s", all)
	}

	m.PowerOff()
	flaky.Down.Store(false)
	m.PowerOn()
	must(t, rig.Poll(2*rig.Patience, exactly(bodies(flaky), "one", "two", "three")))
	m.Eventually(m.NoUnits)
	must(t, exactly(bodies(steady), "one", "two", "three", "A test")())
	must(t, m.Status(dir, "problems.len=0"))
}

func TestWhatWaitsFollowsAMendedURL(t *testing.T) {
	t.Parallel()
	m, wrong, right := rig.New(t, rig.Systemd), notifytest.NewWeb(t), notifytest.NewWeb(t)
	wrong.Down.Store(true)
	m.Chamber(dir, list("notify", generic(wrong)))
	m.Write(dir+"/1.sh", "cryo-agent send one; rest")
	m.Cryo(dir, "start")
	m.AwaitStatus(dir, "state=sleeping", "problems.len=1")
	configure(m, list("notify", generic(right)))
	m.Eventually(exactly(bodies(right), "one"))
	m.AwaitStatus(dir, "problems.len=0")

	m.Write(dir+"/cryo.toml", list("notify", "https://ntfy.test/s3cret"))
	if _, err := m.Try("cryo", "reload", "--dir", dir); err == nil || !strings.Contains(err.Error(), "entry 1 of notify") || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("reload said: %v", err)
	}
	m.Cryo(dir, "stop")
	m.Eventually(m.NoUnits)
}

func TestASlowServiceHoldsNothingUp(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		slow, quick := notifytest.NewWeb(t), notifytest.NewWeb(t)
		slow.Stalled.Store(true)
		m.Chamber(dir, list("notify", generic(slow), generic(quick)), fmt.Sprintf("heartbeat_url = %q", slow.URL))
		m.Write(dir+"/each.sh", `cryo-agent send "run $run"; rest`)
		m.Cryo(dir, "start")
		m.Eventually(missed(slow, 2))
		m.Cryo(dir, "wake")
		m.AwaitStatus(dir, "state=sleeping", "session=2")
		m.Eventually(exactly(bodies(quick), "run 1", "run 2"))
		if log := m.Read(dir + "/cryo.log"); strings.Contains(log, "no answer in time") {
			t.Errorf("all this took until the slow service timed out:\n%s", log)
		}
	})
}

func TestNothingIsLostOrRepeatedWhenTheAgentDeletesItsMail(t *testing.T) {
	t.Parallel()
	m, web := rig.New(t, rig.Systemd), notifytest.NewWeb(t)
	m.Chamber(dir, list("notify", generic(web)))
	m.Write(dir+"/1.sh", "cryo-agent send one; cryo-agent send two; rest")
	m.Write(dir+"/2.sh", "rm .cryo/dialog.jsonl; cryo-agent send three; rest")
	m.Write(dir+"/3.sh", "rm -r .cryo messages; cryo-agent send four; rest")
	m.Cryo(dir, "start")
	for session := range 2 {
		m.AwaitStatus(dir, "state=sleeping", fmt.Sprint("session=", session+1))
		m.Cryo(dir, "wake")
	}
	m.Eventually(exactly(bodies(web), "one", "two", "three", "four"))
}

func TestHeartbeat(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		web := notifytest.NewWeb(t)
		m.Chamber(dir, fmt.Sprintf("heartbeat_url = %q", web.URL+"/uuid"))
		m.Write(dir+"/1.sh", "exit 1")
		m.Cryo(dir, "start")
		paths := each(web.Received, func(r notifytest.Request) string { return r.URI + "." })
		m.Eventually(exactly(paths, "/uuid/start.", "/uuid/fail.", "/uuid/start.", "/uuid."))
		m.Cryo(dir, "stop")
		m.Eventually(m.NoUnits)
	})
}

func TestARealNtfyServer(t *testing.T) {
	t.Parallel()
	program, err := exec.LookPath("ntfy")
	rig.Need(t, err == nil, "ntfy is not installed")
	m, address := rig.New(t, rig.Systemd), freeAddress(t)
	m.Write("ntfy.yml", "listen-http: "+address+"\n")
	server := exec.CommandContext(t.Context(), program, "serve", "--config", m.Path("ntfy.yml"))
	server.Env = []string{}
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	var up bool
	published := func() (texts []string) {
		response, err := http.Get("http://" + address + "/garden/json?poll=1") //nolint:noctx // loopback
		if up = err == nil; !up {
			return nil
		}
		defer response.Body.Close()
		all, _ := io.ReadAll(response.Body)
		for line := range strings.Lines(string(all)) {
			var event struct {
				Title, Message string
				Priority       int
			}
			must(t, json.Unmarshal([]byte(line), &event))
			texts = append(texts, fmt.Sprintf("%s | %d | %s", event.Title, event.Priority, event.Message))
		}
		return texts
	}
	m.Eventually(func() error {
		if published(); !up {
			return fmt.Errorf("ntfy does not answer at %s", address)
		}
		return nil
	})

	m.Chamber("café", list("notify", "ntfy://"+address+"/garden?scheme=http"), "alert_grace = 1")
	m.Write("café/1.sh", `
		cryo-agent send 'Ferns 🌿 "fine"'
		yes 'a long report' | head -n 1000 | cryo-agent send --stdin
		cryo-agent alert email nobody 'Overdue.'; rest`)
	m.Cryo("café", "start")
	m.Eventually(exactly(published, `café | 3 | Ferns 🌿 "fine"`, "(cut short", "café: Dead-man switch | 4 | Overdue."))
}

func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestANoticeThatTheChamberCannotStoreStillGoesOut(t *testing.T) {
	t.Parallel()
	m, web := rig.New(t, rig.Systemd), notifytest.NewWeb(t)
	m.Chamber(dir, list("notify", generic(web)))
	m.Cryo(dir, "start")
	m.AwaitStatus(dir, "state=sleeping", "session=1")
	m.Eventually(m.NoProcesses)
	must(t, os.RemoveAll(m.Path(dir+"/.cryo")))
	m.Write(dir+"/.cryo", "a file in the place of the directory")
	m.Write(dir+"/messages/inbox/hello.md", "hello")
	m.Eventually(exactly(bodies(web), "The chamber cannot go on"))
}
