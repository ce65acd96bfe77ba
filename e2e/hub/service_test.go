package hub_test

import (
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cryochamber/e2e/rig"
)

func (h hub) hubProcesses() []rig.Process { return h.Find(`cryohub serve`) }

func (h hub) noHubProcess() error {
	if len(h.hubProcesses()) > 0 {
		return errors.New("the hub is running")
	}
	return nil
}

func TestScripts(t *testing.T) {
	rig.Scripts(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("PORT", freePort(t))
		return nil
	}})
}

func TestHubComesAndGoes(t *testing.T) {
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		m.Setenv("GREETING", "from the shell")
		h := startHub(t, m, "--idle", "1s")
		h.check(h.noHubProcess())
		h.Setenv("GREETING", "too late")
		h.Write(h.Bin+"/greeter", "#!/bin/sh\ncryo-agent receive\ncryo-agent hibernate --until-message --linger 0 --summary \"$GREETING\"\n")

		// An edit by hand waits for a restart, also across the hub's comings and goings.
		file := h.Home + "/.config/cryo/cryohub.toml"
		h.Write(file, "# mine\nowner_name = \"Ann\"\n"+h.Read(file))
		h.want(http.StatusOK, "PUT", "/api/config", object{"default_agent": "greeter"})
		contains(t, h.Read(file), "# mine", "greeter")
		h.Eventually(h.noHubProcess)
		h.await("/api/config", "default_agent=greeter", "owner_name=human")
		_, path := h.create("one")
		h.await(path+"/status", "summary=from the shell")

		// The chamber does not depend on the hub that started it.
		h.Run("cryohub", "stop")
		h.Run("cryo", "--dir", h.dir("one"), "send", "--wait", "still there?")
		h.Run("cryohub", "restart")
		h.await("/api/me", "name=Ann")

		if m.Backend.Name == rig.Systemd.Name {
			h.Eventually(h.NoProcesses)
			h.PowerOff()
			h.PowerOn()
			h.Eventually(func() error { return h.Expect([]string{"cryohub", "status", "--json"}, "state=listening") })
			h.await(path+"/status", "state=sleeping")
		}
		if found, _ := h.Try("grep", "-rlF", h.token, h.Root); strings.TrimSpace(found) != h.Home+"/.local/state/cryo/hub/tokens.json" {
			t.Errorf("the owner's token is in: %s", found)
		}
		h.want(http.StatusOK, "POST", path+"/stop", nil)
		h.Run("cryohub", "stop")
		h.Eventually(h.NoProcesses)
	})
}

// A hub that leaves after a millisecond is leaving all the time.
func TestNoRequestIsLostAsTheHubLeaves(t *testing.T) {
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		h := startHub(t, m, "--idle", "1ms")
		for range 60 {
			h.want(http.StatusOK, "GET", "/api/me", nil)
		}
	})
}

func TestStartFromTheConsoleKeepsAChambersEnvironment(t *testing.T) {
	h := portableHub(t)
	h.Write(h.Bin+"/greeter", "#!/bin/sh\ncryo-agent hibernate --until-message --linger 0 --summary \"[$GREETING]\"\n")
	h.Setenv("GREETING", "hello")
	h.Run("cryo", "init", "mine", "--agent", "greeter")
	h.Run("cryo", "--dir", "mine", "start")
	h.await("/api/chambers", "0.state=sleeping", "0.session=1")
	path := "/api/chambers/" + h.field(h.Run("cryo", "--dir", "mine", "status", "--json"), "id")
	for _, verb := range []string{"restart", "stop", "start", "wake"} {
		h.want(http.StatusOK, "POST", path+"/"+verb, nil)
	}
	h.await(path+"/history", "-1.session>1", "-1.summary=[hello]")
}

func TestAHubOnSystemdDoesNotAdoptAWaiter(t *testing.T) {
	t.Parallel()
	h := startHub(t, rig.New(t, rig.Systemd))
	h.Setenv("CRYO_NO_SERVICE", "1")
	h.Run("cryo", "init", "mine", "--agent", "parrot")
	h.Run("cryo", "--dir", "mine", "start")
	id := h.field(h.Run("cryo", "--dir", "mine", "status", "--json"), "id")
	contains(t, h.want(http.StatusUnprocessableEntity, "POST", "/api/chambers/"+id+"/restart", nil), "cryo start")

	h.AwaitStatus("mine", "state=sleeping", "session=1")
	h.Eventually(h.noWakes)
	h.Signal(syscall.SIGKILL, "_waiter")
	h.AwaitStatus("mine", "problems~no timer")
	contains(t, h.want(http.StatusOK, "POST", "/api/chambers/"+id+"/send", object{"body": "hello"}), "waiter is not running", "doctor --fix")
	if waiters := h.Find("_waiter"); len(waiters) > 0 {
		t.Errorf("the hub started %q", waiters)
	}
	_, _ = h.Try("cryo", "--dir", "mine", "doctor", "--fix")
	h.AwaitStatus("mine", "state=sleeping", "session=2")
}

func TestATakenPortLeavesTheOldHub(t *testing.T) {
	h := portableHub(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	h.check(err)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	if _, err := h.Try("cryohub", "start", "--port", port); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Fatalf("got %v", err)
	}
	h.want(http.StatusOK, "GET", "/api/me", nil)
}

func TestForeground(t *testing.T) {
	t.Parallel()
	m := rig.New(t, rig.Portable)
	port := freePort(t)
	cmd := m.Command("cryohub", "start", "--foreground", "--port", port)
	output, err := os.Create(m.Path("output"))
	h := hub{Machine: m, t: t, url: "http://127.0.0.1:" + port}
	h.check(err)
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	h.check(cmd.Start())
	m.Eventually(func() error { return m.Expect([]string{"cryohub", "status", "--json"}, "state=foreground") })
	h.token = strings.TrimSpace(m.Run("cryohub", "token", "owner"))
	h.await("/api/chambers", "len=0")
	events := h.events()
	h.check(cmd.Process.Signal(syscall.SIGTERM))
	h.check(cmd.Wait())
	next(t, events, "")
	if strings.Contains(m.Read("output"), h.token) {
		t.Error("the token went to a log")
	}
}

func TestConsoleDir(t *testing.T) {
	h := portableHub(t)
	file := h.Home + "/.config/cryo/cryohub.toml"
	h.Write(file, h.Read(file)+"console_dir = '"+h.Path("dist")+"'\n")
	h.Run("cryohub", "restart")
	contains(t, h.Run("cryohub", "status"), h.Path("dist"), "index.html")
	h.want(http.StatusServiceUnavailable, "GET", "/", nil)
	h.want(http.StatusOK, "GET", "/api/chambers", nil)
	h.Write("dist/index.html", "my build")
	contains(t, h.as("").want(http.StatusOK, "GET", "/settings", nil), "my build")
	h.want(http.StatusNotFound, "GET", "/../dist/index.html", nil)
}
