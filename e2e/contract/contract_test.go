// Package contract holds every back end to the promises of package platform.
package contract

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"cryochamber/units"
)

func TestCommandAndEnvironmentArriveWhole(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		args, note := []string{"", "a b", `"'\`, "$HOME ${x} %h %%", "; é <&>"}, `x="$y" %i \n`
		h.job.Command, h.job.Env = append(h.job.Command, args...), append(h.job.Env, "NOTE="+note)
		h.start()
		h.await(0, fmt.Sprintf("start %q %q", args, note), 1)
	})
}

func TestAtAnInstant(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.start()
		spans := []time.Duration{-time.Second, 30 * time.Millisecond, 2500 * time.Millisecond}
		if h.m.Backend.Name == "launchd" { // where a near instant and a far one take different paths
			spans = append(spans, 100*time.Second)
		}
		for i, span := range spans {
			due := h.Now().Add(span)
			h.setDue(due)
			h.do("kick")
			if woke := h.await(span+soon, "due", i+1)[i]; woke.Before(due) {
				t.Errorf("woke at %v, before %v", woke, due)
			}
			h.awaitStatus(units.Status{Installed: true})
		}
	})
}

func TestOneTimerThatMovesAndClears(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.start()
		base := h.Now().Truncate(time.Minute)
		for _, span := range []time.Duration{time.Hour + 20*time.Second, time.Hour + 21*time.Second, 99 * 365 * 24 * time.Hour, 30 * time.Minute} {
			h.setDue(base.Add(span))
			h.do("kick")
			h.awaitStatus(units.Status{Installed: true, Armed: base.Add(span)})
			h.timers(1)
		}
		h.write("due", "")
		h.do("kick")
		h.awaitStatus(units.Status{Installed: true})
		h.timers(0)
		if len(h.events("due")) > 0 {
			t.Error("woke early")
		}
	})
}

func (h *host) timers(want int) {
	h.t.Helper()
	if h.m.Backend.Timers != nil {
		if timers, err := h.m.Backend.Timers(h.m); err != nil || len(timers) != want {
			h.t.Errorf("want %d timers, have %q (%v)", want, timers, err)
		}
	}
}

func TestWatch(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.watch("in", "also in")
		h.start()
		h.awaitStatus(units.Status{Installed: true, Watching: true})
		for i := range 8 { // more than systemd's default start limit
			h.write(fmt.Sprint([]string{"in", "also in"}[i%2], "/file", i), "")
			h.await(soon, "took file", i+1)
		}

		h.watch("new")
		h.order("rewatch")
		h.rest()
		h.write("new/fresh", "")
		h.await(soon, "took fresh", 1)
		if h.m.Backend.Name == "launchd" {
			h.Advance(3 * time.Minute) // for starts that the throttle put off, and idle ones
		}
		h.rest()
		starts := len(h.events("start"))
		h.write("in/unwatched", "")
		h.Advance(2 * time.Second)
		if len(h.events("start")) > starts {
			t.Error("a directory that is no longer watched started a run")
		}

		h.watch()
		h.order("unwatch")
		h.awaitStatus(units.Status{Installed: true})
	})
}

func TestWatchOfADirectoryMadeAnew(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.watch("in")
		h.start()
		h.must(os.Remove(h.path("in")))
		h.Advance(time.Second)
		h.must(os.Mkdir(h.path("in"), 0o700))
		h.order("look")
		h.rest()
		h.write("in/file", "")
		h.await(soon, "took file", 1)
	})
}

// A run that has had its last look is the one that could swallow a trigger.
func TestTriggerAsARunEnds(t *testing.T) {
	for _, point := range []string{"looked", "settled"} {
		for name, trigger := range map[string]func(h *host) (event string){
			"kick": func(h *host) string { h.write("orders/late", ""); h.do("kick"); return "took late" },
			"file": func(h *host) string { h.write("in/late", ""); return "took late" },
		} {
			t.Run(name+" when "+point, func(t *testing.T) {
				each(t, func(t *testing.T, h *host) {
					h.watch("in")
					h.start()
					h.write("gate-"+point, "")
					h.write("in/early", "")
					h.await(soon, "at "+point, 1)
					if !h.status().Running {
						t.Error("a run is not reported")
					}
					event := trigger(h)
					h.Advance(time.Second)
					h.must(os.Remove(h.path("gate-" + point)))
					h.await(soon, event, 1)
				})
			})
		}
	}
}

func TestTimerDuringARun(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.start()
		h.write("gate-looked", "")
		h.setDue(h.Now().Add(12 * time.Second))
		h.do("kick")
		h.await(soon, "at looked", 1)
		h.Advance(13 * time.Second)
		h.must(os.Remove(h.path("gate-looked")))
		h.await(soon, "due", 1)
	})
}

func TestInterval(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.job.Every = 2 * time.Second
		h.save()
		h.do("install")
		starts := h.await(2*soon, "start", 4)
		if span := starts[3].Sub(starts[1]); span < h.job.Every {
			t.Errorf("three runs within %v", span)
		}
		if !h.status().Serving {
			t.Error("the interval is not reported")
		}
		if h.comesBack() {
			h.Reboot(0)
			h.await(soon, "start", len(h.events("start"))+2)
		}
		h.do("remove")
		h.awaitNothingLeft()
	})
}

// comesBack is false where there is nothing to reboot into, or no way to reboot.
func (h *host) comesBack() bool {
	return h.m.Backend.Name != "portable" && !strings.HasSuffix(h.t.Name(), "/mac")
}

func (h *host) listenAnew() {
	ip := "127.0.0.1"
	if runtime.GOOS == "linux" { // an address of its own, so that no other test takes the port
		ip = fmt.Sprintf("127.%d.%d.1", 1+rand.IntN(250), rand.IntN(250))
	}
	listener, err := net.Listen("tcp", ip+":0")
	h.must(err)
	h.job.Listen = listener.Addr().String()
	h.must(listener.Close())
	h.save()
	h.do("install")
}

func (h *host) greeted() {
	h.t.Helper()
	var conn net.Conn
	h.Until(soon, func() (err error) {
		conn, err = net.Dial("tcp", h.job.Listen)
		return err
	})
	defer conn.Close()
	h.must(conn.SetDeadline(time.Now().Add(time.Minute)))
	if said, err := io.ReadAll(conn); string(said) != "hello" {
		h.t.Fatalf("the server said %q (%v)", said, err)
	}
}

func (h *host) refused(address string) {
	h.t.Helper()
	if conn, err := net.Dial("tcp", address); err == nil {
		_ = conn.Close()
		h.t.Errorf("%s still listens", address)
	}
}

func TestListen(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.listenAnew()
		h.awaitStatus(units.Status{Installed: true, Serving: true})
		if len(h.events("start")) > 0 {
			t.Error("it ran before any connection")
		}
		for range 3 {
			h.greeted()
		}
		h.awaitStatus(units.Status{Installed: true, Serving: true})

		old := h.job.Listen
		h.listenAnew()
		h.greeted()
		h.refused(old)
		if h.comesBack() {
			h.Reboot(0)
			h.greeted()
		}
		h.do("remove")
		h.awaitNothingLeft()
		h.refused(h.job.Listen)
	})
}

func TestListenOnAPortInUse(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		h.must(err)
		defer taken.Close()
		h.job.Listen = taken.Addr().String()
		h.save()
		if _, err := h.m.Try("subject", "install", h.dir); err == nil {
			t.Error("no error")
		}
		h.do("remove")
		h.awaitNothingLeft()
	})
}

func TestRestartAfterFailure(t *testing.T) {
	for _, ending := range []string{"fail", "die"} {
		t.Run(ending, func(t *testing.T) {
			each(t, func(t *testing.T, h *host) {
				h.start()
				h.write("gate-settled", "")
				h.do("kick")
				h.await(soon, "at settled", 1)
				before := len(h.events("start"))
				h.write(ending, "")
				h.must(os.Remove(h.path("gate-settled")))
				starts := h.await(soon, "start", before+1)
				if gap := starts[before].Sub(starts[before-1]); gap < 5*time.Second {
					t.Errorf("started again after only %v", gap)
				}
			})
		})
	}
}

func TestBoot(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.job.AtBoot = true
		h.watch("in")
		h.start()
		var findings []units.Finding
		h.must(json.Unmarshal([]byte(h.do("examine")), &findings))
		warned := false
		for _, finding := range findings {
			warned = warned || strings.Contains(finding.Problem, "reboot")
			if finding.Fatal || finding.Problem != "" && finding.Remedy == "" {
				t.Errorf("finding: %+v", finding)
			}
		}
		if !h.comesBack() {
			if h.m.Backend.Name == "portable" && !warned {
				t.Error("nothing says that a reboot ends the job")
			}
			return
		}

		// Written behind the job's back, so that only the boot can find it.
		due := h.Now().Add(time.Hour).Truncate(time.Second)
		h.setDue(due)
		starts := len(h.events("start"))
		h.Reboot(time.Second)
		h.await(units.LaunchdTick, "start", starts+1)
		h.awaitStatus(units.Status{Installed: true, Watching: true, Armed: due})
		h.write("in/file", "")
		h.await(soon, "took file", 1)
	})
}

func TestInstallLeavesARunAlone(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.start()
		h.write("gate-looked", "")
		h.do("kick")
		h.await(soon, "at looked", 1)
		h.do("install")
		h.job.Command, h.job.Every = append(h.job.Command, "changed"), 3*time.Second
		h.save()
		h.do("install")
		h.Advance(time.Second)
		if len(h.events("terminated")) > 0 || !h.status().Running {
			t.Fatal("the run did not survive")
		}
		h.must(os.Remove(h.path("gate-looked")))
		h.await(2*soon, `start ["changed"]`, 3)
		h.do("remove")
		h.awaitNothingLeft()
	})
}

func TestRemoveFromOutside(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.do("remove")
		h.job.AtBoot = true
		h.watch("in")
		h.setDue(h.Now().Add(time.Hour))
		h.start()
		h.write("gate-looked", "")
		h.do("kick")
		h.await(soon, "at looked", 1)
		h.do("remove")
		if len(h.events("terminated")) == 0 {
			t.Error("Remove returned before the run had ended on SIGTERM")
		}
		h.awaitNothingLeft()
		h.do("remove")
		if _, err := h.m.Try("subject", "kick", h.dir); err == nil {
			t.Error("a job that is gone took a kick")
		}
		if h.comesBack() {
			h.Reboot(0)
		}
		h.awaitNothingLeft()

		h.must(os.Remove(h.path("gate-looked")))
		h.start()
	})
}

func TestRemoveFromInside(t *testing.T) {
	each(t, func(t *testing.T, h *host) {
		h.job.AtBoot = true
		h.watch("in")
		h.setDue(h.Now().Add(time.Hour))
		h.start()
		h.order("remove")
		h.await(soon, "removed <nil>", 1)
		h.awaitNothingLeft()
		h.start()
	})
}
