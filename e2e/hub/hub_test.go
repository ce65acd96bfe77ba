// Package hub_test drives the real cryohub: from a shell, over HTTP and in Chromium.
package hub_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cryochamber/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent", "cryohub") }

// parrot answers each message, and sleeps for an hour.
const parrot = `#!/bin/sh
echo "thinking it over"
if grep -q . "$CRYO_CHAMBER_DIR"/messages/inbox/*.md 2>/dev/null; then
	cryo-agent reply "You said: $(sed '1,/^---$/d' "$CRYO_CHAMBER_DIR"/messages/inbox/*.md | sed 1d)"
fi
cryo-agent receive >/dev/null
cryo-agent hibernate --wake '+1 hour' --linger 0 --summary 'all quiet'
`

// hub is a machine with a started hub, and a client of it.
type hub struct {
	*rig.Machine
	t     testing.TB
	url   string
	link  string
	token string
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

var signInLink = regexp.MustCompile(`(http://\S+)/#token=(\S+)`)

func startHub(t testing.TB, m *rig.Machine, flags ...string) hub {
	t.Helper()
	m.Write(m.Bin+"/parrot", parrot)
	out := m.Run("cryohub", append([]string{"start", "--port", freePort(t), "--default-agent", "parrot"}, flags...)...)
	link := signInLink.FindStringSubmatch(out)
	if link == nil {
		t.Fatalf("no sign-in link in:\n%s", out)
	}
	return hub{Machine: m, t: t, link: link[0], url: link[1], token: link[2]}
}

func (h hub) as(token string) hub {
	h.token = token
	return h
}

// request sends body as it is if it is a string, and as JSON otherwise. headers are names and values in turn.
func (h hub) request(method, path string, body any, headers ...string) *http.Response {
	h.t.Helper()
	text, ok := body.(string)
	if !ok && body != nil {
		data, err := json.Marshal(body)
		h.check(err)
		text = string(data)
	}
	request, err := http.NewRequestWithContext(h.t.Context(), method, h.url+path, strings.NewReader(text))
	h.check(err)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+h.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Client{Timeout: 2 * rig.Patience}).Do(request)
	h.check(err)
	return response
}

// want returns the answer, which must have that status.
func (h hub) want(status int, method, path string, body any, headers ...string) string {
	h.t.Helper()
	response := h.request(method, path, body, headers...)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	h.check(err)
	if response.StatusCode != status {
		h.t.Fatalf("%s %s: got %d, want %d: %s", method, path, response.StatusCode, status, answer)
	}
	return string(answer)
}

func (h hub) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h hub) field(answer, name string) string {
	h.t.Helper()
	var object map[string]any
	h.check(json.Unmarshal([]byte(answer), &object))
	return fmt.Sprint(object[name])
}

// await waits until the JSON at path meets the conditions, which are those of rig.Match.
func (h hub) await(path string, conditions ...string) {
	h.t.Helper()
	h.Eventually(func() error { return rig.Match(h.want(http.StatusOK, "GET", path, nil), conditions...) })
}

type object = map[string]any

// create makes a chamber, waits for its first sleep, and returns its id and its path in the API.
func (h hub) create(name string) (id, path string) {
	h.t.Helper()
	id = h.field(h.want(http.StatusCreated, "POST", "/api/chambers", object{"name": name, "plan": "Answer."}), "id")
	path = "/api/chambers/" + id
	h.await(path+"/status", "state=sleeping", "session=1")
	return id, path
}

func (h hub) dir(name string) string { return h.Home + "/.cryo/chambers/" + name }

// events returns the stream's data lines, and closes the channel when the hub ends the stream.
func (h hub) events() <-chan string {
	h.t.Helper()
	response := h.request("GET", "/api/events", nil) //nolint:bodyclose // the reader below closes it
	if response.StatusCode != http.StatusOK {
		h.t.Fatalf("events: %s", response.Status)
	}
	lines := make(chan string, 10_000)
	go func() {
		defer close(lines)
		defer response.Body.Close()
		for scanner := bufio.NewScanner(response.Body); scanner.Scan(); {
			if data, ok := strings.CutPrefix(scanner.Text(), "data: "); ok {
				lines <- data
			}
		}
	}()
	return lines
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
