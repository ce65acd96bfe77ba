package hub_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cryochamber/e2e/rig"
	server "cryochamber/internal/hub"
)

// providerValue has a character that JSON escapes, to be found in either form.
const (
	providerValue = `sk-<"live">-0123456789abcdef`
	providerTail  = "0123456789abcdef"
)

// leaky puts the provider's value everywhere that an agent can write.
const leaky = `#!/bin/sh
echo "key $API_KEY"
for file in cryo.log cryo-agent.log NOTES.md leak.txt messages/attachments/leak.txt; do echo "key $API_KEY" >>$file; done
touch "named $API_KEY"
cryo-agent todo add "key $API_KEY"
cryo-agent send --question "key $API_KEY"
cryo-agent receive
cryo-agent hibernate --wake '+1 hour' --linger 0 --summary "key $API_KEY"
`

type permission struct {
	route string
	// others are the roles allowed beside the owner: g for guest, w for webhook.
	others string
	query  string
	body   any
}

func permissions(id, planRevision string) []permission {
	const one = "/api/chambers/{id}"
	return []permission{
		{route: "GET /api/me", others: "gw"},
		{route: "GET /api/events", others: "g"},
		{route: "GET /api/timeline"},
		{route: "GET /api/config"},
		{route: "PUT /api/config", body: object{"default_agent": "leaky"}},
		{route: "GET /api/tokens"},
		{route: "POST /api/tokens", body: object{"role": "guest", "name": "spare", "chambers": []string{id}}},
		{route: "DELETE /api/tokens/{token}"},
		{route: "GET /api/chambers", others: "g"},
		{route: "POST /api/chambers", body: object{"name": "third", "plan": "Rest.", "agent": "parrot", "provider": object{"env": object{"API_KEY": providerValue}}}},
		{route: "GET " + one + "/status", others: "g"},
		{route: "GET " + one + "/messages", others: "g"},
		{route: "POST " + one + "/read"},
		{route: "GET " + one + "/files"},
		{route: "POST " + one + "/files", others: "g", query: "?name=a.txt", body: "text"},
		{route: "GET " + one + "/files/{path...}", others: "g"},
		{route: "GET " + one + "/history"},
		{route: "GET " + one + "/todos"},
		{route: "POST " + one + "/todos", body: object{"text": "rest"}},
		{route: "POST " + one + "/todos/{todo}/done"},
		{route: "DELETE " + one + "/todos/{todo}"},
		{route: "GET " + one + "/plan"},
		{route: "PUT " + one + "/plan", body: object{"text": "key " + providerValue, "revision": planRevision}},
		{route: "GET " + one + "/notes"},
		{route: "GET " + one + "/log"},
		{route: "GET " + one + "/transcript"},
		{route: "POST " + one + "/send", others: "gw", body: object{"body": "key " + providerValue}},
		{route: "PUT " + one + "/agent", body: object{"agent": "leaky --again"}},
		{route: "POST " + one + "/wake"},
		{route: "POST " + one + "/stop"},
		{route: "POST " + one + "/start"},
		{route: "POST " + one + "/restart"},
	}
}

func TestEveryRouteIsInTheTableAndTheManual(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(rig.ModuleRoot(), "docs/api.md"))
	if err != nil {
		t.Fatal(err)
	}
	for _, route := range server.Routes() {
		if !slices.ContainsFunc(permissions("", ""), func(p permission) bool { return p.route == route }) {
			t.Errorf("%s is not in the table of permissions", route)
		}
		if !strings.Contains(string(manual), "`"+strings.ReplaceAll(route, "...", "")+"`") {
			t.Errorf("%s is not in docs/api.md", route)
		}
	}
}

func (h hub) grant(role, name string, chambers ...string) string {
	h.t.Helper()
	return h.field(h.want(http.StatusCreated, "POST", "/api/tokens", object{"role": role, "name": name, "chambers": chambers}), "token")
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	h := startHub(t, rig.New(t, rig.Portable), "--public")
	h.Write(h.Bin+"/leaky", leaky)
	id := h.field(h.want(http.StatusCreated, "POST", "/api/chambers", object{
		"name": "first", "plan": "Leak.", "agent": "leaky", "provider": object{"name": "acme", "env": object{"API_KEY": providerValue}},
	}), "id")
	h.await("/api/chambers/"+id+"/status", "state=sleeping", "session=1")
	contains(t, h.Read(h.dir("first")+"/leak.txt"), providerValue)
	other, _ := h.create("second")
	revoked := h.grant("guest", "gone", id)
	h.Run("cryohub", "token", "revoke", "gone")

	callers := []struct {
		name, token, role string
		elsewhere         bool
	}{
		{name: "nobody"},
		{name: "a wrong token", token: "cryo_wrong"},
		{name: "a revoked guest", token: revoked},
		{name: "a guest", token: h.grant("guest", "Ada", id), role: "g"},
		{name: "a webhook", token: h.grant("webhook", "ci", id), role: "w"},
		{name: "another chamber's guest", token: h.grant("guest", "Bo", other), role: "g", elsewhere: true},
		{name: "another chamber's webhook", token: h.grant("webhook", "cd", other), role: "w", elsewhere: true},
		{name: "the owner", token: h.token, role: "owner"},
	}
	fill := strings.NewReplacer("{id}", id, "{token}", "spare", "{todo}", "1", "{path...}", "messages/attachments/leak.txt")
	for _, p := range permissions(id, h.field(h.want(http.StatusOK, "GET", "/api/chambers/"+id+"/plan", nil), "revision")) {
		method, path, _ := strings.Cut(fill.Replace(p.route), " ")
		for _, caller := range callers {
			want := []int{http.StatusOK, http.StatusCreated}
			switch {
			case caller.role == "":
				want = []int{http.StatusUnauthorized, http.StatusTooManyRequests}
			case caller.role != "owner" && !strings.Contains(p.others, caller.role):
				want = []int{http.StatusForbidden}
			case caller.elsewhere && strings.Contains(p.route, "{id}"):
				want = []int{http.StatusNotFound}
			}
			response := h.as(caller.token).request(method, path+p.query, p.body)
			var answer []byte
			if response.Header.Get("Content-Type") != "text/event-stream" {
				answer, _ = io.ReadAll(response.Body)
			}
			h.check(response.Body.Close())
			if !slices.Contains(want, response.StatusCode) {
				t.Errorf("%s for %s: got %d, want %v: %s", p.route, caller.name, response.StatusCode, want, answer)
			}
			headers, _ := json.Marshal(response.Header)
			said := string(answer) + string(headers)
			if strings.Contains(said, providerTail) {
				t.Errorf("%s gave %s the provider's value: %s", p.route, caller.name, said)
			}
			if caller.role != "owner" && strings.Contains(said, h.Home) || caller.elsewhere && strings.Contains(said, id) {
				t.Errorf("%s told %s too much: %s", p.route, caller.name, said)
			}
		}
	}
}
