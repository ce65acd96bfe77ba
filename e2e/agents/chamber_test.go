// Package agents_test runs the real agent CLIs in real chambers, under systemd. Only the
// model is a stand-in. `make test-agents` installs the CLIs and runs it.
package agents_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/agents/model"
	"cryochamber/e2e/rig"
	"cryochamber/session/agents"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent") }

// dir is awkward on purpose: it goes into each CLI's flags and rules.
const dir = "the café"

// chamber is one CLI's chamber, on a machine of its own.
type chamber struct {
	*rig.Machine
	t     *testing.T
	cli   string
	model *model.Server
	url   string
}

// each runs test for each of the CLIs. kimi and gemini take part only when
// AGENT_CLIS names them.
func each(t *testing.T, clis []string, test func(*testing.T, *chamber)) {
	t.Parallel()
	for _, cli := range clis {
		t.Run(cli, func(t *testing.T) {
			if (cli == "kimi" || cli == "gemini") && !slices.Contains(strings.Fields(os.Getenv("AGENT_CLIS")), cli) {
				t.Skip("runs with `make test-agents-all`")
			}
			t.Parallel()
			test(t, newChamber(t, cli))
		})
	}
}

var all = agents.Names()

// turns keeps the CLIs, of up to 500 MB each, from starving one another.
var turns = make(chan struct{}, 3)

func newChamber(t *testing.T, cli string) *chamber {
	t.Helper()
	installed := os.Getenv("CRYO_TEST_AGENTS")
	_, err := os.Stat(filepath.Join(installed, cli))
	rig.Need(t, installed != "" && err == nil, cli+" is not installed for tests; `make test-agents` does that")
	turns <- struct{}{}
	t.Cleanup(func() { <-turns })

	c := &chamber{Machine: rig.New(t, rig.Systemd), t: t, cli: cli, model: &model.Server{}}
	server := httptest.NewServer(c.model)
	t.Cleanup(server.Close)
	c.url = server.URL
	setup := model.SetupFor(cli, c.url)
	for path, text := range setup.Files {
		c.Write(filepath.Join(c.Home, path), text)
	}
	for _, entry := range setup.Env {
		name, value, _ := strings.Cut(entry, "=")
		c.Setenv(name, value)
	}
	c.Setenv("PATH", installed+":"+c.Getenv("PATH"))
	c.Run("cryo", "init", dir)
	c.Write(dir+"/plan.md", "Water the ferns.\n")
	c.configure()
	return c
}

func (c *chamber) configure(settings ...string) {
	c.Write(dir+"/cryo.toml", fmt.Sprintf("agent = %q\n%s\n", c.cli, strings.Join(settings, "\n")))
}

func (c *chamber) cryo(args ...string) string {
	c.t.Helper()
	return c.Cryo(dir, args...)
}

// turn scripts one run of the agent: these commands, then a last word.
func (c *chamber) turn(commands ...string) {
	for _, command := range commands {
		c.model.Add(model.Step{Run: command})
	}
	c.model.Add(model.Step{Say: "That is all."})
}

const rest = "cryo-agent hibernate --until-message --linger 0"

// settle waits until the sessions have ended so, and no process is left.
func (c *chamber) settle(outcomes ...string) {
	c.t.Helper()
	c.Eventually(func() error { return c.History(dir, "*.outcome="+strings.Join(outcomes, ",")) })
	c.Eventually(c.NoProcesses)
}

func (c *chamber) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Error(err)
	}
}

// conversation is what the model was last sent.
func (c *chamber) conversation() string {
	c.t.Helper()
	requests := c.model.Requests()
	if len(requests) == 0 {
		c.t.Fatal("the model was never asked")
	}
	return requests[len(requests)-1].Text
}

func (c *chamber) wants(what, text string, parts ...string) {
	c.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.t.Errorf("%s lacks %q:\n%s", what, part, text[max(0, len(text)-3000):])
		}
	}
}

// status is `cryo status` as text, whatever its exit code.
func (c *chamber) status() string {
	text, _ := c.Command("cryo", "--dir", dir, "status").CombinedOutput()
	return string(text)
}

func (c *chamber) wakesBetween(earliest, latest time.Time) {
	c.t.Helper()
	var status struct {
		NextWake time.Time `json:"next_wake"`
	}
	c.check(c.JSON(&status, "cryo", "--dir", dir, "status", "--json"))
	if status.NextWake.Before(earliest) || status.NextWake.After(latest) {
		c.t.Errorf("the next wake is at %v, not between %v and %v", status.NextWake, earliest, latest)
	}
}

func (c *chamber) exists(path string) bool {
	_, err := os.Stat(c.Path(path))
	return err == nil
}
