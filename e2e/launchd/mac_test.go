package launchd

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"cryochamber/e2e/launchsim"
	"cryochamber/e2e/rig"
)

// says runs a command and matches all that it printed.
func (c chamber) says(succeeds bool, pattern string, args ...string) {
	c.t.Helper()
	out, err := c.Try("sh", append([]string{"-c", `cryo "$@" 2>&1`, "sh"}, args...)...)
	if (err == nil) != succeeds || !regexp.MustCompile("(?s)"+pattern).MatchString(out) {
		c.t.Fatalf("cryo %q should say %q: %v\n%s", args, pattern, err, out)
	}
}

func TestHeadless(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		c.LogOut()
		due := c.plan(5*time.Minute, time.Hour)
		c.says(true, "nothing will run after a reboot.*automatic login", "start")
		c.wakeAt(2, due[0], time.Second)

		// A login at the screen loads the runner a second time.
		c.LogIn()
		c.wakeAt(3, due[1], time.Second)
		c.Run("cryo", "stop")
		c.awaitNothingLeft()

		c.LogOut()
		c.Run("cryo", "start")
		c.Reboot(time.Minute)
		c.says(false, "cryo (start|doctor)", "status")
	})
}

func TestPrivacyProtection(t *testing.T) {
	t.Parallel()
	launchsim.Each(t, func(t *testing.T, mac *launchsim.Mac) {
		c := newChamber(t, mac, filepath.Join(mac.Home, "Documents", "c"))
		c.Guard(filepath.Join(c.Home, "Documents"))
		c.says(false, "privacy protection.*Documents/c.*Full Disk Access", "start")
		c.awaitNothingLeft()

		// The same folder, with access granted.
		c.must(os.Mkdir(c.Path("other"), 0o700))
		c.Guard(c.Path("other"))
		c.start()
	})
}

func TestSwitchedOffInSystemSettings(t *testing.T) {
	each(t, func(_ *testing.T, c chamber) {
		c.start(time.Hour)
		runner := fmt.Sprintf("gui/%d/%s", os.Getuid(), c.runner())
		c.Run("launchctl", "disable", runner)
		c.Run("launchctl", "bootout", runner)
		c.Advance(2 * time.Hour)
		c.woke(1)
		c.says(false, "cryo (start|doctor)", "status")
		c.Run("cryo", "start")
		c.awaitWakes(2, time.Minute)
	})
}

func TestLongSession(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		c.start()
		c.Write(c.beside("script"), "rm script; setsid sleep 1000 & sleep 1001 & sim-sleep 20m")
		c.Run("cryo", "wake")
		c.awaitWakes(2, time.Minute)
		if len(c.Find("caffeinate -i -w")) != 1 {
			t.Errorf("the Mac may fall asleep: %q", c.Processes())
		}
		c.Run("cryo", "start")
		c.Run("cryo", "send", "meanwhile")
		c.Advance(19 * time.Minute)
		c.must(c.Status(c.dir, "state=running", "session=2"))
		c.awaitMail("meanwhile", 2*time.Minute)
		c.Advance(time.Minute)
		c.must(c.Idle())
		if c.Notifications() != 1 || strings.Contains(strings.Join(c.Signalled(), " ")+" ", c.runner()+" ") {
			t.Errorf("%d notifications, signalled %q", c.Notifications(), c.Signalled())
		}
	})
}

func TestSessionCutShort(t *testing.T) {
	kill := func(pattern string) func(chamber) {
		return func(c chamber) {
			if c.Signal(syscall.SIGKILL, pattern) != 1 {
				c.t.Fatalf("no %q in %q", pattern, c.Processes())
			}
			c.Eventually(func() error {
				if len(c.Find("cryo wake")) > 0 && len(c.wakes()) == 2 {
					return fmt.Errorf("the run lives on")
				}
				return nil
			})
		}
	}
	for name, cut := range map[string]func(chamber){
		"run killed":    kill("cryo wake"),
		"runner killed": kill("_launchd run"),
		"logout":        func(c chamber) { c.LogOut(); c.LogIn() },
		"power cut":     func(c chamber) { c.Reboot(time.Minute) },
		"restart":       func(c chamber) { c.Run("cryo", "restart") },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(_ *testing.T, c chamber) {
				c.start()
				c.Write(c.beside("script"), "rm script; sim-sleep 50m")
				c.Run("cryo", "wake")
				c.awaitWakes(2, time.Minute)
				cut(c)
				c.awaitWakes(3, backstop)
				c.Advance(time.Minute)
				c.must(c.Idle())
				c.must(c.Status(c.dir, "state=sleeping", "session=3", "problems.len=0"))
			})
		})
	}
}

func TestCompletionLeavesNothing(t *testing.T) {
	each(t, func(_ *testing.T, c chamber) {
		due := c.start(time.Hour)
		c.Write(c.beside("script"), "exec cryo-agent hibernate --complete --summary done")
		c.wakeAt(2, due[0], time.Second)
		c.awaitNothingLeft()
		c.must(c.Status(c.dir, "state=complete"))

		c.must(os.Remove(c.beside("script")))
		c.Run("cryo", "start")
		c.awaitWakes(3, time.Minute)
	})
}

func TestBinaryGoneAndBack(t *testing.T) {
	each(t, func(_ *testing.T, c chamber) {
		c.start(time.Hour)
		binary := filepath.Join(c.Bin, "cryo")
		c.must(os.Rename(binary, binary+".old"))
		c.Advance(2 * time.Hour)
		c.must(os.Rename(binary+".old", binary))
		if c.SticksAfterSetupError {
			c.says(false, "cryo (start|doctor)", "status")
			c.Run("cryo", "start")
		}
		c.awaitWakes(2, backstop)
		c.Advance(time.Minute)
		c.drop("watched-again")
		c.awaitMail("watched-again", time.Minute)
	})
}

func TestDoctorSelfTest(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		c.start()
		jobs := len(c.Loaded())
		c.says(true, "launchd timer.*launchd watch.*launchd queue.*launchd socket", "doctor", "--self-test")

		c.LoseWatchEvents(true)
		c.SetZone("Asia/Kolkata")
		out, _ := c.Try("cryo", "doctor", "--self-test")
		if !strings.Contains(out, "did not start the job that watches") || strings.Contains(out, "time zone is not") != c.StaleZone {
			t.Error(out)
		}
		c.Advance(time.Minute)
		if len(c.Loaded()) > jobs || c.Notifications() != 1 {
			t.Errorf("%d notifications, jobs %q", c.Notifications(), c.Loaded())
		}
	})
}

// TestOnARealMac is a chamber's life, in real time, on Apple's launchd.
func TestOnARealMac(t *testing.T) {
	m := rig.New(t, launchsim.Real)
	m.Write(filepath.Join(m.Bin, "agent"), `#!/bin/sh
cryo-agent receive >>mail
sleep 1000 &
if grep -q finish mail; then exec cryo-agent hibernate --complete; fi
cryo-agent hibernate --linger 0 --wake '+100 seconds'
`)
	m.Run("cryo", "init", "--agent", "agent")
	m.Write("plan.md", "Wake on time.\n")
	m.Run("cryo", "start")
	m.Eventually(func() error { return m.Status(".", "state=sleeping", "session=1", "problems.len=0") })
	m.Eventually(m.NoProcesses)
	if err := rig.Poll(3*time.Minute, func() error { return m.Status(".", "state=sleeping", "session=2") }); err != nil {
		t.Fatal(err)
	}
	t.Log(m.Run("cryo", "doctor", "--self-test"))
	m.Write("messages/inbox/note.md", "finish")
	m.Eventually(func() error { return m.Status(".", "state=complete") })
	m.Eventually(m.NoUnits)
	m.Eventually(m.NoProcesses)
}

// One process then serves several rings, so the owner's commands see no new one.
func TestStartWhileARunWaits(t *testing.T) {
	each(t, func(_ *testing.T, c chamber) {
		due := c.start(3*time.Minute + 14*time.Second)
		c.AdvanceTo(due[0].Add(-time.Minute))
		for _, verb := range []string{"start", "reload"} {
			c.says(true, "", verb)
		}
		if c.Idle() == nil {
			c.t.Error("no run waits")
		}
		c.wakeAt(2, due[0], time.Second)
	})
}
