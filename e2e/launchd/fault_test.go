package launchd

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cryochamber/e2e/launchsim"
)

// life is a chamber's start, a timed wake, a message and a stop. Only a command
// that is killed may need to be typed again, and only a wake that is killed beside its
// agent may need a retry.
func life(c chamber, killed bool) {
	c.t.Helper()
	c.mayRetry = killed
	typed := func(args ...string) {
		if _, err := c.Try("cryo", args...); err != nil && !killed {
			c.t.Fatal(err)
		} else if err != nil {
			c.Run("cryo", args...)
		}
	}
	due := c.plan(3*time.Minute + 16*time.Second) // the shortest wait after a timer
	typed("start")
	c.awaitWakes(1, time.Minute)
	c.wakeAt(2, due[0], time.Minute)
	c.Advance(time.Minute)
	c.drop("hello")
	c.awaitMail("hello", time.Minute)
	c.Advance(time.Minute)
	c.woke(3)
	typed("stop")
	c.awaitNothingLeft()
}

// faultsFor gives each call a failure or a hang, and every fifth a crash too.
// `make test-launchd` gives each call all six.
func faultsFor(call int) []launchsim.Fault {
	all := []launchsim.Fault{
		{Kind: launchsim.Fail}, {Kind: launchsim.Hang}, {Kind: launchsim.Fail, After: true}, {Kind: launchsim.Hang, After: true},
		{Kind: launchsim.Crash}, {Kind: launchsim.Crash, After: true},
	}
	switch {
	case os.Getenv("CRYO_TEST_ALL_FAULTS") == "1":
		return all
	case call%5 == 0:
		return []launchsim.Fault{all[call%4], all[4+call%2]}
	}
	return []launchsim.Fault{all[call%4]}
}

func TestFaultInEachCall(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	mac := launchsim.New(t, launchsim.Harsh)
	mac.Inject(func(launchsim.Call) launchsim.Fault { calls.Add(1); return launchsim.Fault{} })
	life(newChamber(t, mac, mac.Path("c")), false)
	t.Logf("a life makes %d calls", calls.Load())

	// A hang costs real seconds and no work, so several run at once.
	var group sync.WaitGroup
	slots := make(chan struct{}, 8)
	for target := range int(calls.Load()) {
		for _, fault := range faultsFor(target) {
			slots <- struct{}{}
			group.Go(func() {
				defer func() { <-slots }()
				t.Run(fmt.Sprintf("%s,after=%v,call=%d", fault.Kind, fault.After, target), func(t *testing.T) {
					mac, seen := launchsim.New(t, launchsim.Harsh), -1
					mac.Inject(func(launchsim.Call) launchsim.Fault {
						if seen++; seen == target {
							return fault
						}
						return launchsim.Fault{}
					})
					life(newChamber(t, mac, mac.Path("c")), fault.Kind == launchsim.Crash)
				})
			})
		}
	}
	group.Wait()
}

func TestLaunchctlOutOfOrderForAnHour(t *testing.T) {
	each(t, func(_ *testing.T, c chamber) {
		due := c.start(10*time.Minute, 40*time.Minute, 2*time.Hour)
		c.Inject(func(launchsim.Call) launchsim.Fault { return launchsim.Fault{Kind: launchsim.Fail} })
		c.wakeAt(2, due[0], time.Minute)
		c.wakeAt(3, due[1], backstop)
		c.AdvanceTo(due[0].Add(time.Hour))
		c.Inject(nil)
		c.wakeAt(4, due[2], time.Second)
		c.must(c.Status(c.dir, "state=sleeping", "problems.len=0"))
	})
}
