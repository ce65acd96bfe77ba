// Package chaos_test holds the six promises against random faults on a real user
// manager. Storms of faults alternate with calms, in which nothing rings and the
// chambers must do all that they owe by themselves.
package chaos_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cryochamber/e2e/chaos/ledger"
	"cryochamber/e2e/rig"
	"cryochamber/platform/portable"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the choices of faults, senders and agents")
	faults = flag.Int("faults", 40, "faults on each back end")
	hosts  = flag.Int("hosts", 1, "machines that share the faults")
)

const (
	faultsPerStorm = 20
	moodyChambers  = 8
	// calmLimit has room for a timeout, a restart by systemd and two retries.
	calmLimit = 2 * time.Minute
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent", "./e2e/chaos/unruly") }

// A fault returns false if it found nothing to hit.
type fault struct {
	name   string
	weight int
	strike func(*host, *rand.Rand) bool
}

var allFaults = []fault{
	{"kill -9 of cryo wake", 7, kill(`^\S*cryo .*wake `)},
	{"kill -9 of an agent", 3, kill(`^\S*unruly `)},
	{"kill -9 of a verb or a sender", 4, kill(`^\S*cryo-agent |^\S*cryo .* send `)},
	{"power cut", 2, func(h *host, random *rand.Rand) bool {
		h.PowerOff()
		pause(random, time.Second)
		h.PowerOn()
		if h.isPortable() {
			for _, c := range h.chambers {
				h.Cryo(c.name, "start")
			}
		}
		return true
	}},
	{"cryo restart", 1, func(h *host, random *rand.Rand) bool {
		h.Cryo(h.chambers[random.IntN(moodyChambers)].name, "restart")
		return true
	}},
	{"daemon-reexec", 2, manage("daemon-reexec")},
	{"daemon-reload", 1, manage("daemon-reload")},
}

func kill(pattern string) func(*host, *rand.Rand) bool {
	return func(h *host, random *rand.Rand) bool {
		pick := random.Uint32()
		return rig.Poll(500*time.Millisecond, func() error {
			victims := h.Find(pattern)
			if len(victims) == 0 {
				return os.ErrNotExist
			}
			return syscall.Kill(victims[int(pick>>1)%len(victims)].PID, syscall.SIGKILL)
		}) == nil
	}
}

func manage(verb string) func(*host, *rand.Rand) bool {
	return func(h *host, _ *rand.Rand) bool {
		if h.isPortable() {
			return false
		}
		_, err := h.Try("systemctl", "--user", verb)
		return err == nil
	}
}

func pause(random *rand.Rand, longest time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(longest))))
}

func pickFault(random *rand.Rand) fault {
	var urn []fault
	for _, f := range allFaults {
		urn = append(urn, slices.Repeat([]fault{f}, f.weight)...)
	}
	return urn[random.IntN(len(urn))]
}

// tally counts what happened, over all hosts.
type tally struct {
	mutex  sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.counts[what] += n
}

func (h *host) storm(random *rand.Rand, count int, total *tally) {
	h.Write(h.stormFile(), "")
	ctx, stop := context.WithCancel(h.t.Context())
	var senders sync.WaitGroup
	for _, deliver := range []func(chamber){h.send, h.drop} {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		senders.Go(func() {
			for ; ctx.Err() == nil; pause(random, 600*time.Millisecond) {
				deliver(h.chambers[random.IntN(moodyChambers)])
			}
		})
	}
	defer senders.Wait()
	defer stop()

	for struck := 0; struck < count; {
		pause(random, 500*time.Millisecond)
		if f := pickFault(random); f.strike(h, random) {
			h.Write("faults", h.Read("faults")+clock(time.Now())+" "+f.name+"\n")
			total.add(f.name, 1)
			struck++
		}
	}
	h.must(os.Remove(h.stormFile()))
}

func (h *host) mustSettle(mayBackOff bool) {
	h.t.Helper()
	breaches := h.settle(calmLimit, mayBackOff)
	for _, b := range breaches {
		h.t.Error(b)
	}
	if len(breaches) > 0 {
		h.keepEvidence()
		h.t.FailNow()
	}
}

// keepEvidence copies the chambers, the ledgers and the list of faults to where they outlast the test.
func (h *host) keepEvidence() {
	dir, err := os.MkdirTemp("", "cryo-chaos") //nolint:usetesting // It must not be cleaned up.
	h.must(err)
	if !h.isPortable() {
		h.Write("units", h.Run("systemctl", "--user", "list-units", "--all", "cryo*"))
	}
	h.PowerOff()
	h.Run("cp", "-R", h.Root+"/.", dir)
	h.t.Logf("the machine's files are kept in %s", dir)
}

func TestPromisesHoldOnSystemd(t *testing.T) {
	t.Parallel()
	weather(t, rig.Systemd, append(slices.Repeat([]string{moody}, moodyChambers), doomed, runaway))
}

// The waiter stands in for the manager, so it is neither killed nor a breach. The
// `cryo start` after a power cut overrides retries and brakes, so no agent here
// is doomed or a runaway.
func TestPromisesHoldOnPortable(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a wake adopt its orphaned descendants")
	}
	backend := rig.Portable
	backend.Owns = func(p rig.Process) bool { return strings.Contains(p.Command, " "+portable.HelperWord+" ") }
	weather(t, backend, slices.Repeat([]string{moody}, moodyChambers))
}

func weather(t *testing.T, backend rig.Backend, tempers []string) {
	t.Helper()
	total := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(total.counts)) {
			t.Logf("seed %d: %6d %s", *seed, total.counts[what], what)
		}
	})
	for i := range *hosts {
		t.Run(fmt.Sprint("host", i), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(*seed, uint64(i)))
			h := newHost(t, backend, random.Uint64N(1<<32), tempers...)
			for left := (*faults + i) / *hosts; left > 0; left -= faultsPerStorm {
				h.storm(random, min(left, faultsPerStorm), total)
				h.mustSettle(true)
				total.add("calms checked", 1)
			}

			// A message cuts a long back-off short, so now nothing may stay owed.
			for _, c := range h.chambers[:moodyChambers] {
				h.send(c)
			}
			h.mustSettle(false)
			for _, c := range h.chambers {
				entries := h.entries(c)
				total.add("chambers", 1)
				total.add("agent starts", len(only(entries, ledger.Started)))
				total.add("messages", len(only(entries, ledger.Sent)))
			}
		})
	}
}
