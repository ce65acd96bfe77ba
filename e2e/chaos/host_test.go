package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cryochamber/e2e/chaos/ledger"
	"cryochamber/e2e/rig"
)

// The tempers of the unruly agent.
const (
	moody   = "moody"
	doomed  = "doomed"
	runaway = "runaway"
)

const runawayBrake = 4

type chamber struct {
	name   string
	temper string
	ledger ledger.Ledger
}

// host is a machine with its chambers.
type host struct {
	*rig.Machine
	t        *testing.T
	chambers []chamber
	parcels  atomic.Int64
}

func newHost(t *testing.T, backend rig.Backend, seed uint64, tempers ...string) *host {
	t.Helper()
	h := &host{Machine: rig.New(t, backend), t: t}
	for i, temper := range tempers {
		name := fmt.Sprint(temper, i)
		c := chamber{name, temper, ledger.Ledger(h.Path(name + ".ledger"))}
		h.chambers = append(h.chambers, c)
		brake := 0
		if temper == runaway {
			brake = runawayBrake
		}
		h.Chamber(name, "max_session_duration = 5", "max_sessions_per_day = 0", fmt.Sprint("max_sessions_per_hour = ", brake))
		if temper == doomed {
			h.send(c) // With a message waiting, the owner is told at the first failure.
		}
		h.Cryo(name, "start", "--agent", fmt.Sprintf("unruly %s %s %d %s", temper, c.ledger, seed*1000+uint64(i), h.stormFile()))
	}
	return h
}

func (h *host) isPortable() bool { return h.Backend.Name == rig.Portable.Name }

func (h *host) stormFile() string { return h.Path("storm") }

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Error(err)
	}
}

func (h *host) token() string { return fmt.Sprintf("parcel-%d-end", h.parcels.Add(1)) }

// send goes through `cryo send`. One that a fault kills promised nothing.
func (h *host) send(c chamber) {
	token := h.token()
	if _, err := h.Try("cryo", "--dir", c.name, "send", "--subject", "chaos", token); err == nil {
		h.must(c.ledger.Add(ledger.Entry{Kind: ledger.Sent, Text: token}))
	}
}

// drop puts a file in the inbox, which rings nothing but the watcher.
func (h *host) drop(c chamber) {
	token := h.token()
	h.must(os.WriteFile(h.Path(token), []byte(token+"\n"), 0o600))
	h.must(os.Rename(h.Path(token), h.Path(c.name+"/messages/inbox/"+token+".md")))
	h.must(c.ledger.Add(ledger.Entry{Kind: ledger.Sent, Text: token}))
}

func (h *host) entries(c chamber) []ledger.Entry {
	entries, err := c.ledger.Read()
	h.must(err)
	return entries
}

func (h *host) messages(c chamber, boxes ...string) (files []string) {
	for _, box := range boxes {
		paths, _ := filepath.Glob(h.Path(c.name + "/messages/" + box + "/*.md"))
		for _, path := range paths {
			files = append(files, h.Read(path))
		}
	}
	return files
}

// settle waits for every promise to hold and returns what is still broken after
// the limit. It only looks: a ring would mend a lost wake, and so hide it.
func (h *host) settle(limit time.Duration, mayBackOff bool) []breach {
	for deadline := time.Now().Add(limit); ; time.Sleep(time.Second) {
		var lasting, pending []breach
		for _, c := range h.chambers {
			forGood, forNow := h.audit(c, mayBackOff)
			lasting, pending = append(lasting, named(c, forGood)...), append(pending, named(c, forNow)...)
		}
		if err := h.NoProcesses(); err != nil {
			pending = append(pending, breach{nothingResident, err.Error()})
		}
		switch {
		case len(lasting) > 0:
			return lasting
		case len(pending) == 0 || time.Now().After(deadline):
			return pending
		}
	}
}

func named(c chamber, breaches []breach) []breach {
	for i := range breaches {
		breaches[i].detail = c.name + ": " + breaches[i].detail
	}
	return breaches
}

// audit returns the breaches that nothing can mend, and those that time may.
func (h *host) audit(c chamber, mayBackOff bool) (lasting, pending []breach) {
	entries := h.entries(c)
	runs := runsOf(entries)
	lasting = overlaps(entries)
	pending = misplacedMessages(entries, h.messages(c, "inbox", "inbox/archive"))

	switch c.temper {
	case doomed:
		return append(lasting, hastyRetries(runs)...), slices.Concat(pending, h.heldBack(c, "failures>0", "problems.len>0"), h.toldOnce(c))
	case runaway:
		return append(lasting, unbrakedRuns(runs, runawayBrake)...), slices.Concat(pending, h.heldBack(c, "reason~."), h.toldOnce(c))
	}
	owed := append(owedWakes(runs), owedMessages(entries, runs)...)
	// After three failures in a row, the retry is a minute or more away.
	if len(owed) > 0 && mayBackOff && h.heldBack(c, "failures>2", "problems.len>0") == nil && notices(h.messages(c, "outbox")) > 0 {
		owed = nil
	}
	return append(lasting, needlessRuns(runs)...), append(pending, owed...)
}

// heldBack checks that a chamber that cannot go on says so and has a timer.
func (h *host) heldBack(c chamber, status ...string) (found []breach) {
	if err := h.Status(c.name, append(status, "state=sleeping")...); err != nil {
		found = append(found, breach{noSilentFailure, err.Error()})
	}
	if h.isPortable() {
		return found
	}
	timers, err := h.Backend.Timers(h.Machine)
	if !slices.ContainsFunc(timers, func(timer string) bool { return strings.HasPrefix(timer, "cryo-"+c.name+"-") }) {
		found = append(found, breachf(noWakeLost, "it has no timer among %q (error: %v)", timers, err))
	}
	return found
}

func (h *host) toldOnce(c chamber) []breach {
	if told := notices(h.messages(c, "outbox")); told != 1 {
		return []breach{breachf(noSilentFailure, "the owner was told %d times", told)}
	}
	return nil
}
