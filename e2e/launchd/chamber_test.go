package launchd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/launchsim"
)

func TestMain(m *testing.M) { launchsim.Main(m, "cryo", "cryo-agent", "cryohub") }

// agent notes the time and its mail, and runs the test's script, if any. Then it
// sleeps until the first instant of the schedule that is still ahead.
const agent = `#!/bin/sh
cd "$CRYO_CHAMBER_DIR/.."
now=$(sim-date)
echo "$now" >>wakes
cryo-agent receive >>mail
if [ -e script ]; then . ./script; fi
next=$(awk -v now="$(date -u -d "$now" +%FT%TZ)" '$0 > now { print; exit }' schedule)
if [ -n "$next" ]; then
	cryo-agent hibernate --linger 0 --wake "$next"
else
	cryo-agent hibernate --linger 0 --until-message
fi
`

// chamber is the one chamber of a simulated Mac.
type chamber struct {
	*launchsim.Mac
	t   *testing.T
	dir string
	// mayRetry lets one session be cut off: it and its retry count as one wake.
	mayRetry bool
}

func each(t *testing.T, test func(*testing.T, chamber)) {
	t.Helper()
	t.Parallel()
	launchsim.Each(t, func(t *testing.T, mac *launchsim.Mac) { test(t, newChamber(t, mac, mac.Path("my chamber"))) })
}

func newChamber(t *testing.T, mac *launchsim.Mac, dir string) chamber {
	c := chamber{Mac: mac, t: t, dir: dir}
	c.Write(filepath.Join(c.Bin, "agent"), agent)
	c.Run("cryo", "init", dir)
	c.Write(filepath.Join(dir, "cryo.toml"), "agent = \"agent\"\ntimezone = \"UTC\"\nmax_sessions_per_hour = 0\nmax_sessions_per_day = 0\n")
	c.Write(filepath.Join(dir, "plan.md"), "Wake on time.\n")
	c.Setenv("CRYO_CHAMBER_DIR", dir)
	c.Write(c.beside("schedule"), "")
	return c
}

func (c chamber) beside(name string) string { return filepath.Join(c.dir, "..", name) }

// start runs the first session. The schedule is of spans from now, and is returned as instants.
func (c chamber) start(schedule ...time.Duration) []time.Time {
	c.t.Helper()
	due := c.plan(schedule...)
	c.Run("cryo", "start")
	c.awaitWakes(1, 20*time.Second)
	return due
}

func (c chamber) plan(schedule ...time.Duration) (due []time.Time) {
	var lines string
	for _, span := range schedule {
		at := c.Now().Add(span).Truncate(time.Second)
		due, lines = append(due, at), lines+at.UTC().Format(time.RFC3339)+"\n"
	}
	c.Write(c.beside("schedule"), lines)
	return due
}

func (c chamber) wakes() (times []time.Time) {
	for _, line := range strings.Fields(c.Read(c.beside("wakes"))) {
		at, err := time.Parse(time.RFC3339Nano, line)
		c.must(err)
		if c.mayRetry && len(times) > 0 && at.Sub(times[len(times)-1]) < 30*time.Second && strings.Contains(c.Read(c.dir+"/cryo.log"), "was cut off") {
			c.mayRetry = false
			continue
		}
		times = append(times, at)
	}
	return times
}

func (c chamber) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// awaitWakes returns the time of the last of exactly count wakes.
func (c chamber) awaitWakes(count int, limit time.Duration) time.Time {
	c.t.Helper()
	c.Until(limit, func() error {
		if got := len(c.wakes()); got < count {
			return fmt.Errorf("%d wakes, not %d", got, count)
		}
		return nil
	})
	c.woke(count)
	return c.wakes()[count-1]
}

func (c chamber) woke(count int) {
	c.t.Helper()
	if wakes := c.wakes(); len(wakes) != count {
		c.t.Fatalf("want %d wakes, have %v", count, wakes)
	}
}

// wakeAt expects wake number count at due, or at most late after it.
func (c chamber) wakeAt(count int, due time.Time, late time.Duration) {
	c.t.Helper()
	if woke := c.awaitWakes(count, due.Add(late).Sub(c.Now())); woke.Before(due) || woke.After(due.Add(late)) {
		c.t.Fatalf("wake %d was due at %v and came at %v", count, due, woke)
	}
}

func (c chamber) awaitMail(text string, limit time.Duration) {
	c.t.Helper()
	c.Until(limit, func() error {
		if !strings.Contains(c.Read(c.beside("mail")), text) {
			return fmt.Errorf("the agent has not seen %q", text)
		}
		return nil
	})
}

// drop puts a message in the inbox as another program would. Its mtime is real
// time, which on the simulator's clock is long ago.
func (c chamber) drop(text string) {
	c.Write("draft", text)
	c.must(os.Rename(c.Path("draft"), filepath.Join(c.dir, "messages", "inbox", text+".md")))
}

// runner is the label of the chamber's job.
func (c chamber) runner() string {
	c.t.Helper()
	plists, _ := filepath.Glob(filepath.Join(c.Home, "Library", "LaunchAgents", "*.plist"))
	if len(plists) != 1 {
		c.t.Fatalf("want one plist, have %q", plists)
	}
	return strings.TrimSuffix(filepath.Base(plists[0]), ".plist")
}

func (c chamber) awaitNothingLeft() {
	c.t.Helper()
	c.Until(time.Minute, c.NoUnits)
	c.must(c.Idle())
	if left, _ := filepath.Glob(filepath.Join(c.Home, ".local", "state", "*", "launchd", "*")); len(left) > 0 {
		c.t.Errorf("files are left: %q", left)
	}
}
