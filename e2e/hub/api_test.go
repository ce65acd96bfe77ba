package hub_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"cryochamber/e2e/rig"
)

func portableHub(t *testing.T, flags ...string) hub {
	t.Helper()
	t.Parallel()
	return startHub(t, rig.New(t, rig.Portable), flags...)
}

func (h hub) match(answer string, conditions ...string) {
	h.t.Helper()
	h.check(rig.Match(answer, conditions...))
}

func TestHostCheckAndProxyRecipes(t *testing.T) {
	h := portableHub(t)
	for _, path := range []string{"/", "/api/chambers"} {
		contains(t, h.want(http.StatusForbidden, "GET", path, nil, "Host", "agents.example.com"), "public_hosts")
		// A proxy that rewrites the name.
		for _, name := range []string{"127.0.0.1", "localhost:1", "[::1]:8765"} {
			h.want(http.StatusOK, "GET", path, nil, "Host", name, "X-Forwarded-Host", "agents.example.com")
		}
	}
	// A proxy that keeps it.
	file := h.Home + "/.config/cryo/cryohub.toml"
	h.Write(file, h.Read(file)+`public_hosts = ["agents.example.com"]`+"\n")
	contains(t, h.Run("cryohub", "restart"), "https://agents.example.com/#token="+h.token)
	for name, status := range map[string]int{
		"agents.example.com": http.StatusOK, "Agents.Example.com:443": http.StatusOK,
		"agents.example.com.other.test": http.StatusForbidden, "localhost.other.test": http.StatusForbidden,
	} {
		h.want(status, "GET", "/api/chambers", nil, "Host", name)
	}
	h.as("").want(http.StatusUnauthorized, "GET", "/api/chambers?token="+h.token, nil)
	h.as("").want(http.StatusUnauthorized, "GET", "/api/nothing", nil)
	h.want(http.StatusNotFound, "GET", "/api/nothing", nil)
}

func TestWebhookPostsOnceUnderItsOwnName(t *testing.T) {
	h := portableHub(t)
	_, path := h.create("builds")
	hook := h.as(strings.TrimSpace(h.Run("cryohub", "token", "create", "--webhook", "--name", "ci", "--chamber", "builds")))
	body := object{"body": "build 7 failed", "from": "human"}
	h.match(hook.want(http.StatusOK, "POST", path+"/send", body, "Idempotency-Key", "run/7"), "duplicate=false")
	h.await(path+"/messages", "messages.*.from=ci,agent", "messages.0.source=webhook")
	h.await(path+"/status", "waiting=0")
	h.Run("cryohub", "restart")
	h.match(hook.want(http.StatusOK, "POST", path+"/send", body, "Idempotency-Key", "run/7"), "duplicate=true")
	// Another sender's key is another message.
	h.match(h.want(http.StatusOK, "POST", path+"/send", object{"body": "seen"}, "Idempotency-Key", "run/7"), "duplicate=false")

	h.want(http.StatusOK, "POST", path+"/stop", nil)
	for sent := 0; ; sent++ {
		response := hook.request("POST", path+"/send", body)
		h.check(response.Body.Close())
		if response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" {
			break
		} else if sent > 100 {
			t.Fatal("there is no limit on a webhook's rate")
		}
	}
	h.want(http.StatusOK, "POST", path+"/send", body)
}

func TestBadInputIsRefusedAndLeavesNothing(t *testing.T) {
	h := portableHub(t)
	id, path := h.create("one")
	for _, c := range []struct {
		status        int
		method, route string
		body          any
		says          string
	}{
		{400, "POST", path + "/send", "{", "JSON"},
		{400, "POST", path + "/send", object{"text": "hi"}, "text"},
		{400, "POST", path + "/send", object{"body": " \n"}, "empty"},
		{400, "POST", path + "/send", object{"body": "hi", "attachments": []string{"plan.md"}}, "upload"},
		{413, "POST", path + "/send", object{"body": strings.Repeat("x", 1<<20+1)}, "1 MiB"},
		{400, "GET", path + "/messages?limit=0", nil, "limit"},
		{404, "GET", "/api/chambers/none/status", nil, "no such chamber"},
		{404, "POST", path + "/todos/9/done", nil, "no TODO"},
		{422, "POST", path + "/todos", object{"text": "x", "at": "03/05/2030"}, "03/05/2030"},
		{409, "PUT", path + "/plan", object{"text": "x", "revision": "old"}, "changed"},
		{422, "PUT", path + "/agent", object{"agent": "no-such-agent"}, "no-such-agent"},
		{422, "PUT", "/api/config", object{"default_agent": "no-such-agent"}, "no-such-agent"},
		{422, "POST", "/api/tokens", object{"role": "guest", "name": "Ada", "chambers": []string{id}}, "--public"},
		{422, "POST", "/api/tokens", object{"role": "owner", "name": "Ada", "chambers": []string{id}}, "role"},
		{409, "POST", "/api/chambers", object{"name": "one", "plan": "x"}, "already"},
		{422, "POST", "/api/chambers", object{"name": "../up", "plan": "x"}, "name"},
		{422, "POST", "/api/chambers", object{"name": "two"}, "plan"},
		{422, "POST", "/api/chambers", object{"name": "two", "plan": "x", "agent": "no-such-agent"}, "no-such-agent"},
		{422, "POST", "/api/chambers", object{"name": "two", "plan": "x", "timezone": "Mars/Olympus"}, "Mars/Olympus"},
		{422, "POST", "/api/chambers", object{"name": "two", "plan": "x", "provider": object{"env": object{"A=B": "c"}}}, "provider"},
	} {
		contains(t, h.want(c.status, c.method, c.route, c.body), c.says)
	}
	// Go's client does not send a body that has been refused.
	contains(t, h.want(413, "POST", path+"/files?name=big", strings.Repeat("x", 25<<20+1), "Expect", "100-continue"), "25 MiB")
	if left := h.Run("ls", "-A", h.dir("")); left != "one\n" {
		t.Errorf("the chamber root holds %q", left)
	}
	h.await("/api/chambers", "len=1", "0.agent=parrot", "0.session=1")
	h.await(path+"/messages", "messages.len=0")
}

func TestFilesStayInsideTheChamber(t *testing.T) {
	h := portableHub(t, "--public")
	id, path := h.create("one")
	dir := h.dir("one")
	h.Write("outside.txt", "outside")
	h.Write(dir+"/page.html", "<script>1</script>")
	for _, err := range []error{
		os.Symlink(h.Path("outside.txt"), dir+"/messages/attachments/out"),
		os.Symlink("../../cryo.toml", dir+"/messages/attachments/settings"),
		os.Symlink("../..", dir+"/messages/attachments/up"),
		os.Link(dir+"/cryo.toml", dir+"/twin"),
		syscall.Mkfifo(dir+"/pipe", 0o600),
		os.Remove(dir + "/plan.md"),
		os.Symlink(h.Path("outside.txt"), dir+"/plan.md"),
	} {
		h.check(err)
	}
	for _, name := range []string{
		"cryo.toml", "CRYO.TOML", ".cryo/prompt.md", "twin", "pipe", "messages", "..%2f..%2f..%2f..%2fwork%2foutside.txt",
		"messages/attachments/out", "messages/attachments/settings", "messages/attachments/up/page.html",
	} {
		h.want(http.StatusNotFound, "GET", path+"/files/"+name, nil)
	}
	if listing := h.want(http.StatusOK, "GET", path+"/files", nil); strings.Contains(listing, "cryo.toml") || !strings.Contains(listing, "page.html") {
		t.Errorf("the listing is %s", listing)
	}
	h.match(h.want(http.StatusOK, "GET", path+"/plan", nil), "text=", "read_only~link")
	guest := h.as(h.grant("guest", "Ada", id))
	guest.want(http.StatusNotFound, "GET", path+"/files/page.html", nil)
	guest.want(http.StatusNotFound, "GET", path+"/files/messages/attachments/..%2f..%2fpage.html", nil)

	content := strings.Repeat("\x00\xff<script>", 30_000)
	stored := h.field(guest.want(http.StatusCreated, "POST", path+"/files?name=../page.html", content), "path")
	if guest.want(http.StatusOK, "GET", path+"/files/"+stored, nil) != content {
		t.Error("the file came back changed")
	}
	response := guest.request("GET", path+"/files/"+stored, nil)
	h.check(response.Body.Close())
	contains(t, fmt.Sprint(response.Header), "application/octet-stream", "attachment;", "nosniff", "sandbox")
}

func TestPlanAsPeopleSaveIt(t *testing.T) {
	h := portableHub(t)
	_, path := h.create("one")
	for _, saved := range []string{"é\nb\n", "\ufeffé\r\nb\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"} {
		h.Write(h.dir("one")+"/plan.md", saved)
		if got := h.field(h.want(http.StatusOK, "GET", path+"/plan", nil), "text"); got != "é\nb\n" {
			t.Errorf("%q was read as %q", saved, got)
		}
	}
	// A save of what could not be shown whole would lose the rest.
	h.Write(h.dir("one")+"/plan.md", "caf\xe9")
	revision := h.field(h.want(http.StatusOK, "GET", path+"/plan", nil), "revision")
	h.want(http.StatusConflict, "PUT", path+"/plan", object{"text": "caf?", "revision": revision})
}

func TestLogIsFollowedByOffset(t *testing.T) {
	h := portableHub(t)
	_, path := h.create("one")
	log := h.dir("one") + "/cryo-agent.log"
	h.Write(log, "one\ntw")
	h.match(h.want(http.StatusOK, "GET", path+"/transcript", nil), "text=one\n", "offset=4")
	h.Write(log, "one\ntwo\n")
	h.match(h.want(http.StatusOK, "GET", path+"/transcript?offset=4", nil), "text=two\n", "offset=8", "reset=false")
	h.Write(log, "new\n")
	h.match(h.want(http.StatusOK, "GET", path+"/transcript?offset=8", nil), "text=new\n", "reset=true")
}

// next returns the next event that holds all the parts; false if the stream ends first.
func next(t testing.TB, events <-chan string, never string, parts ...string) bool {
	t.Helper()
	for deadline := time.After(rig.Patience); ; {
		select {
		case event, open := <-events:
			if never != "" && strings.Contains(event, never) {
				t.Errorf("an event names %s: %s", never, event)
			}
			found := len(parts) > 0
			for _, part := range parts {
				found = found && strings.Contains(event, part)
			}
			if found || !open {
				return open
			}
		case <-deadline:
			t.Fatalf("no event with %q came, and the stream stayed open", parts)
		}
	}
}

func TestStreamsFollowChambersAndEndOnRevocation(t *testing.T) {
	h := portableHub(t, "--public")
	owner := h.events()
	shared, _ := h.create("shared")
	private, _ := h.create("private")
	guest := h.as(h.grant("guest", "Ada", shared)).events()

	h.Run("cryo", "--dir", h.dir("private"), "send", "--wait", "one")
	h.Run("cryo", "--dir", h.dir("shared"), "send", "--wait", "two")
	if !next(t, owner, "", private, "messages") || !next(t, guest, private, shared, "messages") {
		t.Fatal("a stream ended early")
	}
	if hubs := h.hubProcesses(); len(hubs) == 1 {
		descriptors, _ := h.Try("ls", "-l", fmt.Sprintf("/proc/%d/fd", hubs[0].PID))
		if n := strings.Count(descriptors, "inotify"); n > 1 {
			t.Errorf("the hub has %d watchers", n)
		}
	}

	revoked := time.Now()
	h.Run("cryohub", "token", "revoke", "Ada")
	next(t, guest, private)
	h.Run("cryohub", "token", "owner", "--rotate")
	next(t, owner, "")
	if waited := time.Since(revoked); waited > 18*time.Second {
		t.Errorf("the streams lasted %v, which is until a heartbeat", waited)
	}
	h.want(http.StatusUnauthorized, "GET", "/api/me", nil)
}

func TestInvitesEndWhenTheHubIsNoLongerPublic(t *testing.T) {
	h := portableHub(t, "--public")
	id, _ := h.create("one")
	guest := h.as(h.grant("guest", "Ada", id))
	guest.want(http.StatusOK, "GET", "/api/chambers", nil)
	h.Run("cryohub", "start", "--no-public")
	guest.want(http.StatusUnauthorized, "GET", "/api/chambers", nil)
}
