// Package launchd runs chambers on the launchd simulator.
package launchd

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"cryochamber/e2e/launchsim"
	"cryochamber/units"
)

// backstop is how late a wake may be when launchd has dropped its trigger.
const backstop = units.LaunchdTick + 2*units.LaunchdThrottle

func TestHundredHibernates(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		// Spans on both sides of the shortest that a timer can serve.
		random := rand.New(rand.NewPCG(4, 100))
		schedule := []time.Duration{time.Minute}
		for len(schedule) < 100 {
			longest := []int{10, 100, 100, 600, 7200}[random.IntN(5)]
			schedule = append(schedule, schedule[len(schedule)-1]+time.Duration(1+random.IntN(longest))*time.Second)
		}
		due := c.start(schedule...)
		for i, at := range due {
			c.AdvanceTo(at.Add(-time.Millisecond))
			c.woke(i + 1)
			c.AdvanceTo(at)
			c.wakeAt(i+2, at, time.Second)
			if timers := c.Timers(); len(timers) > 1 {
				t.Fatalf("timers pile up: %q", timers)
			}
		}
		c.Advance(24 * time.Hour)
		c.woke(101)
		c.must(c.Idle())
		c.must(c.History(c.dir, "len=101", "-1.outcome=hibernated"))
		if c.Notifications() != 1 || len(c.Loaded()) > 3 {
			t.Errorf("%d notifications, jobs %q", c.Notifications(), c.Loaded())
		}
		for _, label := range c.Signalled() {
			if label == c.runner() {
				t.Error("a launchctl call signalled the runner")
			}
		}
		c.Run("cryo", "stop")
		c.awaitNothingLeft()
	})
}

func TestAsleepItIsOnlyFilesAndTimers(t *testing.T) {
	each(t, func(t *testing.T, c chamber) {
		due := c.start(400 * 24 * time.Hour)
		c.Advance(5 * time.Minute)
		starts := c.Starts(c.runner())
		c.Advance(6 * time.Hour)
		c.must(c.Idle())
		c.must(c.Status(c.dir, "state=sleeping", "backend=launchd", "problems.len=0", "next_wake="+due[0].Format(time.RFC3339)))
		if idle := c.Starts(c.runner()) - starts; idle != 24 {
			t.Errorf("%d idle runs in six hours", idle)
		}

		// A calendar entry has no year.
		c.SetClock(due[0].AddDate(-1, 0, 0).Add(-5 * time.Minute))
		c.Advance(time.Hour)
		c.woke(1)
		c.SetClock(due[0].Add(-time.Hour))
		c.wakeAt(2, due[0], time.Second)
	})
}

func TestExactlyOneWake(t *testing.T) {
	// Each happens between a hibernate and its wake, three hours later. It returns how late that may be.
	for name, event := range map[string]func(c chamber) time.Duration{
		"sleep before it": func(c chamber) time.Duration { c.Sleep(time.Hour); return time.Second },
		"sleep through it": func(c chamber) time.Duration {
			c.Sleep(50 * time.Hour)
			if c.SleepLosesCalendar {
				return 47*time.Hour + backstop
			}
			return 47*time.Hour + 30*time.Second
		},
		"sleep in its last seconds": func(c chamber) time.Duration {
			c.Advance(3*time.Hour - 10*time.Second - c.Now().Sub(c.wakes()[0].Truncate(time.Minute)))
			if c.Idle() == nil {
				c.t.Error("no run waits")
			}
			c.Sleep(time.Hour)
			return time.Hour
		},
		"power off before it": func(c chamber) time.Duration { c.Reboot(time.Hour); return time.Second },
		"power off through it": func(c chamber) time.Duration {
			c.Reboot(50 * time.Hour)
			if c.WithholdsRunAtLoad {
				return 47*time.Hour + backstop
			}
			return 47*time.Hour + 30*time.Second
		},
		"logout": func(c chamber) time.Duration {
			c.LogOut()
			c.Advance(time.Hour)
			c.LogIn()
			return time.Second
		},
		"zone to the west":      func(c chamber) time.Duration { c.SetZone("America/Los_Angeles"); return time.Second },
		"zone off by 5:30":      func(c chamber) time.Duration { c.SetZone("Asia/Kolkata"); return time.Second },
		"zone off by 5:45":      func(c chamber) time.Duration { c.SetZone("Asia/Kathmandu"); return time.Second },
		"clock set back":        func(c chamber) time.Duration { c.SetClock(c.Now().Add(-2 * time.Hour)); return time.Second },
		"timer removed by hand": func(c chamber) time.Duration { c.Run("launchctl", "bootout", c.Timers()[0]); return time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(_ *testing.T, c chamber) {
				due := c.start(3 * time.Hour)
				c.wakeAt(2, due[0], event(c))
				c.Advance(3 * time.Hour)
				c.woke(2)
				c.must(c.Status(c.dir, "state=sleeping", "problems.len=0"))
			})
		})
	}
}

func TestDaylightSaving(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]time.Time{
		"skipped":  time.Date(2060, 3, 14, 7, 0, 0, 0, time.UTC),
		"repeated": time.Date(2060, 11, 7, 6, 0, 0, 0, time.UTC),
	} {
		for firings := range 3 {
			t.Run(fmt.Sprint(name, firings), func(t *testing.T) {
				t.Parallel()
				mac := launchsim.New(t, launchsim.Switches{DSTFirings: firings})
				mac.SetZone("America/New_York")
				mac.SetClock(change.Add(-2 * time.Hour))
				c := newChamber(t, mac, mac.Path("c"))
				late := time.Second
				if name == "repeated" && firings < 2 {
					late = backstop
				}
				for i, due := range c.start(80*time.Minute, 140*time.Minute, 200*time.Minute) {
					c.wakeAt(i+2, due, late)
				}
				c.Advance(2 * time.Hour)
				c.woke(4)
			})
		}
	}
}

func TestEveryMessageArrives(t *testing.T) {
	each(t, func(_ *testing.T, c chamber) {
		due := c.start(time.Hour)
		random := rand.New(rand.NewPCG(3, 3))
		for i := range 20 {
			text := fmt.Sprintf("message-%d-end", i)
			if i%2 == 0 {
				c.drop(text)
			} else {
				c.Run("cryo", "send", text)
			}
			c.awaitMail(text, 2*units.LaunchdThrottle+time.Second)
			c.Advance(time.Duration(random.Int64N(int64(12 * time.Second))))
		}

		c.LoseWatchEvents(true)
		c.drop("unannounced")
		c.awaitMail("unannounced", backstop)
		c.Run("cryo", "send", "rung")
		c.awaitMail("rung", units.LaunchdThrottle+time.Second)

		// A run that waits out its last seconds needs no event.
		c.AdvanceTo(due[0].Add(-10 * time.Second))
		c.drop("at-the-last")
		c.awaitMail("at-the-last", 2*time.Second)
		c.wakeAt(len(c.wakes())+1, due[0], time.Second)
		c.must(c.Status(c.dir, "waiting=0", "problems.len=0"))
	})
}
