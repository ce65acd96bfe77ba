package launchsim

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"howett.net/plist"
)

// These tests show that each of launchd's traps is set, so that passing on the
// simulator means something.

func TestMain(m *testing.M) { Main(m) }

type keys = map[string]any

// define writes the plist of a job that notes its start and then runs script.
func define(m *Mac, dir, label, script string, extra keys) string {
	all := keys{
		"Label":                label,
		"ProgramArguments":     []string{"/bin/sh", "-c", "sim-date >>" + m.Path(label) + "\n" + script},
		"EnvironmentVariables": keys{"PATH": m.Bin + ":/usr/bin:/bin"},
	}
	for key, value := range extra {
		all[key] = value
	}
	data, err := plist.Marshal(all, plist.XMLFormat)
	if err != nil {
		m.t.Fatal(err)
	}
	path := m.Path(filepath.Join(dir, label+".plist"))
	m.Write(path, string(data))
	return path
}

func exits(m *Mac, want int, args ...string) {
	m.t.Helper()
	cmd := m.Command("launchctl", args...)
	_ = cmd.Run()
	if got := cmd.ProcessState.ExitCode(); got != want {
		m.t.Fatalf("launchctl %q exits %d, not %d", args, got, want)
	}
}

func loaded(m *Mac, label, script string, extra keys) {
	m.t.Helper()
	exits(m, 0, "bootstrap", gui, define(m, "", label, script, extra))
}

func started(m *Mac, label string, want int) {
	m.t.Helper()
	if got := strings.Count(m.Read(label), "\n"); got != want {
		m.t.Fatalf("%s has started %d times, not %d", label, got, want)
	}
}

func either[T any](on bool, yes, no T) T {
	if on {
		return yes
	}
	return no
}

func calendar(t time.Time) keys {
	return keys{"StartCalendarInterval": []keys{{"Month": int(t.Month()), "Day": t.Day(), "Hour": t.Hour(), "Minute": t.Minute()}}}
}

func TestRefusals(t *testing.T) {
	Each(t, func(t *testing.T, m *Mac) {
		for _, bad := range []keys{
			{"RunAtload": true}, {"RunAtLoad": "yes"}, {"WatchPaths": []string{"inbox"}},
			{"StartCalendarInterval": []keys{{"Minute": 60}}}, {"StartCalendarInterval": []keys{{"Year": 2030}}},
			{"LimitLoadToSessionType": []string{"Background"}},
		} {
			exits(m, 5, "bootstrap", gui, define(m, "", "a", "", bad))
		}
		path := define(m, m.agentsDir(), "a", "", nil)
		exits(m, 5, "bootstrap", user, path)
		exits(m, 113, "print", gui+"/a")
		exits(m, either(m.OtherCodes, 113, 3), "bootout", gui+"/a")
		exits(m, 0, "disable", gui+"/a")
		m.Reboot(0)
		exits(m, 5, "bootstrap", gui, path)
		exits(m, 0, "enable", gui+"/a")
		_ = os.Chmod(path, 0o664)
		exits(m, 5, "bootstrap", gui, path)
		_ = os.Chmod(path, 0o644)
		exits(m, 0, "bootstrap", gui, path)
		exits(m, 5, "bootstrap", gui, path)
		m.LogOut()
		exits(m, either(m.OtherCodes, 5, 125), "bootstrap", gui, path)
	})
}

func TestAJobCannotReloadItself(t *testing.T) {
	Each(t, func(t *testing.T, m *Mac) {
		loaded(m, "a", fmt.Sprintf("launchctl bootout %s/a; launchctl bootstrap %[1]s %s", gui, m.Path("a.plist")), nil)
		exits(m, 0, "kickstart", gui+"/a")
		m.Advance(0)
		exits(m, 0, "print", gui+"/a")
		m.Advance(maxRemoval)
		if len(m.Loaded()) > 0 || !slices.Equal(m.Signalled(), []string{"a"}) {
			t.Errorf("loaded %q, signalled %q", m.Loaded(), m.Signalled())
		}
	})
}

func TestCalendar(t *testing.T) {
	Each(t, func(t *testing.T, m *Mac) {
		now := m.Now()
		loaded(m, "this", "", calendar(now))
		loaded(m, "next", "", calendar(now.Add(time.Minute)))
		loaded(m, "asleep", "", calendar(now.Add(time.Hour)))
		exits(m, 0, "bootstrap", gui, define(m, m.agentsDir(), "off", "", calendar(now.Add(5*time.Hour))))
		m.Advance(time.Minute - time.Millisecond)
		started(m, "next", 0)
		m.Advance(maxJitter + time.Millisecond)
		started(m, "next", 1)
		started(m, "this", 0)
		m.Sleep(2 * time.Hour)
		m.Advance(time.Minute)
		started(m, "asleep", either(m.SleepLosesCalendar, 0, 1))
		m.Reboot(5 * time.Hour)
		m.Advance(time.Hour)
		started(m, "off", 0)
		if !slices.Equal(m.Loaded(), []string{gui + "/off"}) {
			t.Errorf("a login loaded %q", m.Loaded())
		}
		m.AdvanceTo(now.AddDate(4, 0, 1))
		if m.Starts("off") == 0 {
			t.Error("the date never came round again")
		}
	})
}

func TestZones(t *testing.T) {
	Each(t, func(_ *testing.T, m *Mac) {
		loaded(m, "a", "", calendar(m.Now().Add(6*time.Hour)))
		m.SetZone("Asia/Kathmandu")
		m.Advance(16 * time.Minute)
		started(m, "a", either(m.StaleZone, 0, 1))
	})
	for firings := range 3 {
		m := New(t, Switches{DSTFirings: firings})
		m.SetZone("America/New_York")
		m.SetClock(time.Date(2060, 11, 7, 4, 0, 0, 0, time.UTC))
		loaded(m, "a", "", keys{"StartCalendarInterval": []keys{{"Hour": 1, "Minute": 30}}})
		m.Advance(4 * time.Hour)
		started(m, "a", firings)
	}
}

func TestThrottleQueueAndRestart(t *testing.T) {
	Each(t, func(_ *testing.T, m *Mac) {
		m.Write("queue/file", "")
		m.Write("hidden/.DS_Store", "")
		loaded(m, "queued", "", keys{"QueueDirectories": []string{m.Path("queue")}})
		loaded(m, "dotted", "", keys{"QueueDirectories": []string{m.Path("hidden")}})
		loaded(m, "failing", "exit 1", keys{"KeepAlive": keys{"SuccessfulExit": false}})
		loaded(m, "slow", "sim-sleep 15s", keys{"StartInterval": 10})
		m.Advance(35 * time.Second)
		started(m, "queued", 4)
		started(m, "dotted", either(m.HiddenFilesQueue, 4, 0))
		started(m, "failing", either(m.WithholdsRunAtLoad, 0, 4))
		started(m, "slow", 2)
	})
}

func TestWatchDuringARun(t *testing.T) {
	Each(t, func(t *testing.T, m *Mac) {
		m.Write("dir/old", "")
		loaded(m, "a", "sim-sleep 5s", keys{"WatchPaths": []string{m.Path("dir")}})
		loaded(m, "missing", "", keys{"WatchPaths": []string{m.Path("later")}})
		m.Advance(time.Second)
		started(m, "a", 0)
		m.Write("dir/one", "")
		m.Write("later/one", "")
		m.Advance(time.Second)
		m.Write("dir/two", "")
		m.Advance(30 * time.Second)
		started(m, "a", either(m.RunLosesEvents, 1, 2))
		started(m, "missing", either(m.MissingPathIsDead, 0, 1))
	})
}

func TestNotifications(t *testing.T) {
	m := New(t, Kind)
	for want := 1; want <= 3; want++ {
		loaded(m, fmt.Sprint("elsewhere", want), "", nil)
		if err := errors.Join(os.MkdirAll(m.agentsDir(), 0o755), os.Rename(define(m, "", "a", "", nil), m.agentsDir()+"/a.plist")); err != nil {
			t.Fatal(err)
		}
		if got := m.Notifications(); got != want {
			t.Errorf("%d notifications after %d writes", got, want)
		}
	}
}
