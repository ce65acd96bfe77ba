package contract

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/launchsim"
	"cryochamber/e2e/rig"
	"cryochamber/units"
)

func TestMain(m *testing.M) { launchsim.Main(m, "./e2e/contract/subject") }

// world is what differs between a machine in real time and a simulated one.
type world interface {
	Now() time.Time
	Advance(time.Duration)
	Until(time.Duration, func() error)
	Reboot(off time.Duration)
	Run(name string, args ...string) string
}

type realTime struct {
	*rig.Machine
	t *testing.T
}

func (realTime) Now() time.Time          { return time.Now() }
func (realTime) Advance(d time.Duration) { time.Sleep(d) }

func (r realTime) Until(limit time.Duration, check func() error) {
	r.t.Helper()
	if err := rig.Poll(limit+rig.Patience, check); err != nil {
		r.t.Fatal(err)
	}
}

func (r realTime) Reboot(off time.Duration) {
	r.PowerOff()
	time.Sleep(off)
	r.PowerOn()
}

// host is one job on one machine.
type host struct {
	world
	m   *rig.Machine
	t   *testing.T
	job units.Job
	dir string
}

// soon is long enough for two throttled starts, and far shorter than any backstop.
const soon = 30 * time.Second

// each runs test on every back end.
func each(t *testing.T, test func(*testing.T, *host)) {
	t.Helper()
	t.Parallel()
	run := func(name string, boot func(*testing.T) (world, *rig.Machine)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := &host{t: t}
			h.world, h.m = boot(t)
			h.dir = h.m.Path(`a job's 100% "$dir" é`)
			h.job = units.Job{
				ID: "cryo-test-" + rand.Text()[:8], Description: "50% of a $test",
				Command: []string{filepath.Join(h.m.Bin, "subject"), "run", h.dir},
			}
			for _, name := range []string{"CRYO_BACKEND", "CRYO_NO_SERVICE"} {
				h.job.Env = append(h.job.Env, name+"="+h.m.Getenv(name))
			}
			h.save()
			t.Cleanup(func() {
				if t.Failed() {
					t.Log("events:\n" + h.m.Read(h.path("events")))
				}
			})
			test(t, h)
		})
	}
	onReal := func(backend rig.Backend) func(*testing.T) (world, *rig.Machine) {
		return func(t *testing.T) (world, *rig.Machine) {
			m := rig.New(t, backend)
			return realTime{m, t}, m
		}
	}
	run("portable", onReal(rig.Portable))
	if runtime.GOOS == "darwin" {
		run("mac", onReal(launchsim.Real))
		return
	}
	run("systemd", onReal(rig.Systemd))
	macs := map[string]launchsim.Switches{"kind": launchsim.Kind, "harsh": launchsim.Harsh}
	for seed := range uint64(4) {
		macs[fmt.Sprint("mixed", seed)] = launchsim.Mixed(seed)
	}
	for name, switches := range macs {
		run("launchd-"+name, func(t *testing.T) (world, *rig.Machine) {
			mac := launchsim.New(t, switches)
			return mac, mac.Machine
		})
	}
}

func (h *host) path(name string) string { return filepath.Join(h.dir, name) }

// write makes a whole file appear in one step.
func (h *host) write(name, content string) {
	h.t.Helper()
	h.m.Write("draft", content)
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o700))
	h.must(os.Rename(h.m.Path("draft"), h.path(name)))
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) save() {
	data, err := json.Marshal(h.job)
	h.must(err)
	h.write("job.json", string(data))
}

func (h *host) do(verb string) string {
	h.t.Helper()
	return h.Run("subject", verb, h.dir)
}

// start installs the job, and lets a first run come and go.
func (h *host) start() {
	h.t.Helper()
	h.save()
	h.do("install")
	h.order("first")
	h.rest()
}

// order gives a run a file to take, and waits until one has.
func (h *host) order(name string) {
	h.t.Helper()
	before := len(h.events("took " + name))
	h.write("orders/"+name, "")
	h.do("kick")
	h.await(soon, "took "+name, before+1)
}

func (h *host) setDue(at time.Time) { h.write("due", at.Format(time.RFC3339Nano)) }

func (h *host) watch(names ...string) {
	var list string
	for _, name := range names {
		h.must(os.MkdirAll(h.path(name), 0o700))
		list += h.path(name) + "\n"
	}
	h.write("watch", list)
}

// events lists when the runs recorded something that starts with prefix.
func (h *host) events(prefix string) (times []time.Time) {
	for line := range strings.Lines(h.m.Read(h.path("events"))) {
		if stamp, event, _ := strings.Cut(line, " "); strings.HasPrefix(event, prefix) {
			at, err := time.Parse(time.RFC3339Nano, stamp)
			h.must(err)
			times = append(times, at)
		}
	}
	return times
}

func (h *host) await(limit time.Duration, prefix string, count int) []time.Time {
	h.t.Helper()
	h.Until(limit, func() error {
		if got := len(h.events(prefix)); got < count {
			return fmt.Errorf("%q happened %d times, not %d", prefix, got, count)
		}
		return nil
	})
	return h.events(prefix)
}

// status also checks that Inspect keeps jobs apart and in order.
func (h *host) status() units.Status {
	h.t.Helper()
	var statuses []units.Status
	h.must(json.Unmarshal([]byte(h.do("inspect")), &statuses))
	if len(statuses) != 2 || statuses[0] != (units.Status{}) {
		h.t.Fatalf("an unknown job and ours are reported as %+v", statuses)
	}
	statuses[1].Armed = statuses[1].Armed.UTC()
	return statuses[1]
}

func (h *host) awaitStatus(want units.Status) {
	h.t.Helper()
	want.Armed = want.Armed.UTC()
	h.Until(soon, func() error {
		if got := h.status(); got != want {
			return fmt.Errorf("status is %+v, not %+v", got, want)
		}
		return nil
	})
}

// rest waits until a second has passed with no run.
func (h *host) rest() {
	h.t.Helper()
	h.Until(2*time.Minute, func() error {
		before := len(h.events("start"))
		h.Advance(time.Second)
		if h.status().Running || len(h.events("start")) > before {
			return fmt.Errorf("still running after %d starts", before)
		}
		return nil
	})
}

func (h *host) awaitNothingLeft() {
	h.t.Helper()
	h.awaitStatus(units.Status{})
	h.Until(soon, h.m.NoUnits)
	h.m.Eventually(h.m.NoProcesses)
	if left, _ := filepath.Glob(filepath.Join(h.m.Home, "state", "*", "*")); len(left) > 0 {
		h.t.Errorf("files are left: %q", left)
	}
}
