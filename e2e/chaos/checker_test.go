package chaos_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cryochamber/e2e/chaos/ledger"
)

type promise string

const (
	nothingResident promise = "nothing stays resident"
	noWakeLost      promise = "no wake is lost"
	noMessageLost   promise = "no message is lost"
	oneAgent        promise = "one agent per chamber"
	noSilentFailure promise = "no silent failure"
	noSurpriseBill  promise = "no surprise bill"
)

type breach struct {
	promise promise
	detail  string
}

func (b breach) String() string { return string(b.promise) + ": " + b.detail }

func breachf(p promise, format string, args ...any) breach {
	return breach{p, fmt.Sprintf(format, args...)}
}

func clock(t time.Time) string { return t.Format("15:04:05.000") }

// run is one start of an agent, as its ledger tells it.
type run struct {
	entries []ledger.Entry
}

func (r run) started() time.Time { return r.entries[0].At }
func (r run) last() ledger.Entry { return r.entries[len(r.entries)-1] }

// hibernated is true when the run surely did, and crashed when it surely did not.
// One that died while it asked is neither.
func (r run) hibernated() bool { return r.last().Kind == ledger.Retired }
func (r run) crashed() bool    { return len(r.all(ledger.Retiring)) == 0 }

func (r run) all(kinds ...ledger.Kind) []ledger.Entry { return only(r.entries, kinds...) }

func only(entries []ledger.Entry, kinds ...ledger.Kind) []ledger.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e ledger.Entry) bool { return !slices.Contains(kinds, e.Kind) })
}

func runsOf(entries []ledger.Entry) []run {
	var runs []run
	index := map[int64]int{}
	for _, entry := range entries {
		if entry.Kind == ledger.Started {
			index[entry.Run] = len(runs)
			runs = append(runs, run{})
		}
		if i, ok := index[entry.Run]; ok {
			runs[i].entries = append(runs[i].entries, entry)
		}
	}
	return runs
}

// overlaps finds agents that started beside a process of an earlier one.
func overlaps(entries []ledger.Entry) (found []breach) {
	for _, entry := range only(entries, ledger.Overlap) {
		found = append(found, breachf(oneAgent, "an earlier %s was alive at %s", entry.Text, clock(entry.At)))
	}
	return found
}

// startUp is the longest that may pass between a prompt and its agent's first entry.
const startUp = 5 * time.Second

// needlessRuns finds agents that started with nothing due. A cause is used up by
// a run that surely hibernated, if it was surely due when that run's prompt was made.
func needlessRuns(runs []run) (found []breach) {
	var wakes, todos []time.Time
	dealtWith := map[string]bool{}
	for i, r := range runs {
		prompted := r.started().Add(-startUp)
		if i > 0 && runs[i-1].last().At.After(prompted) {
			prompted = runs[i-1].last().At
		}
		isRetry := i == 0 || !runs[i-1].hibernated()
		hasMail := slices.ContainsFunc(r.all(ledger.Seen), func(e ledger.Entry) bool { return !dealtWith[e.Text] })
		// A run that did not get far may have died before it recorded its mail.
		if !isRetry && !hasMail && !r.crashed() {
			first := slices.MinFunc(slices.Concat(wakes, todos, []time.Time{r.started().Add(time.Hour)}), time.Time.Compare)
			if first.After(r.started()) {
				found = append(found, breachf(noSurpriseBill, "nothing was due for the start at %s", clock(r.started())))
			} else if first.After(prompted) {
				prompted = first
			}
		}

		if r.hibernated() {
			passed := func(due time.Time) bool { return !due.After(prompted) }
			wakes, todos = slices.DeleteFunc(wakes, passed), slices.DeleteFunc(todos, passed)
			if !r.last().Due.IsZero() {
				wakes = nil
			}
			for _, seen := range r.all(ledger.Seen) {
				dealtWith[seen.Text] = true
			}
		}
		for _, entry := range r.all(ledger.Retiring) {
			if !entry.Due.IsZero() {
				wakes = append(wakes, entry.Due)
			}
		}
		for _, entry := range r.all(ledger.Planning) {
			todos = append(todos, entry.Due)
		}
	}
	return found
}

// owedWakes finds what the chamber was asked to wake for and has not.
func owedWakes(runs []run) (found []breach) {
	if len(runs) == 0 {
		return []breach{breachf(noWakeLost, "no agent ever started")}
	}
	latest := runs[len(runs)-1]
	if latest.crashed() {
		found = append(found, breachf(noWakeLost, "the run of %s was not tried again", clock(latest.started())))
	}

	var wake ledger.Entry
	var appointments []ledger.Entry
	for _, r := range runs {
		appointments = append(appointments, r.all(ledger.Planned)...)
		for _, entry := range r.all(ledger.Retiring, ledger.Retired) {
			if !entry.Due.IsZero() {
				wake = entry // It replaces the one before, or may have.
			}
		}
	}
	if wake.Kind == ledger.Retired {
		appointments = append(appointments, wake)
	}
	for _, appointment := range appointments {
		if appointment.Run == latest.last().Run || latest.last().At.Before(appointment.Due) {
			found = append(found, breachf(noWakeLost, "no run came for %s, %s at %s",
				clock(appointment.Due), appointment.Kind, clock(appointment.At)))
		}
	}
	return found
}

// owedMessages finds messages that no agent was shown and then dealt with.
func owedMessages(entries []ledger.Entry, runs []run) (found []breach) {
	dealtWith := map[string]bool{}
	for _, r := range runs {
		acted := false
		for _, entry := range slices.Backward(r.entries) {
			acted = acted || entry.Kind == ledger.Replying || entry.Kind == ledger.Retiring
			if acted && entry.Kind == ledger.Seen {
				dealtWith[entry.Text] = true
			}
		}
	}
	for _, sent := range only(entries, ledger.Sent) {
		if !dealtWith[sent.Text] {
			found = append(found, breachf(noMessageLost, "no agent dealt with %s, sent at %s", sent.Text, clock(sent.At)))
		}
	}
	return found
}

// misplacedMessages finds messages that are not on disk exactly once.
func misplacedMessages(entries []ledger.Entry, files []string) (found []breach) {
	copies := map[string]int{}
	for _, file := range files {
		copies[ledger.Token.FindString(file)]++
	}
	for _, sent := range only(entries, ledger.Sent) {
		if copies[sent.Text] != 1 {
			found = append(found, breachf(noMessageLost, "there are %d copies of %s", copies[sent.Text], sent.Text))
		}
	}
	return found
}

// hastyRetries finds retries of an agent that always crashes that came too soon.
func hastyRetries(runs []run) (found []breach) {
	schedule := []time.Duration{5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour}
	for i := 1; i < len(runs); i++ {
		least := schedule[min(i, len(schedule))-1] - time.Second
		if gap := runs[i].started().Sub(runs[i-1].started()); gap < least {
			found = append(found, breachf(noSurpriseBill, "retry %d came after only %v", i, gap))
		}
	}
	return found
}

// unbrakedRuns finds an hour with more starts than the limit.
func unbrakedRuns(runs []run, perHour int) []breach {
	for i := perHour; i < len(runs); i++ {
		if runs[i].started().Sub(runs[i-perHour].started()) < time.Hour-time.Minute {
			return []breach{breachf(noSurpriseBill, "start %d came within an hour", perHour+1)}
		}
	}
	return nil
}

func notices(outbox []string) int {
	return len(slices.DeleteFunc(outbox, func(file string) bool { return strings.Contains(file, "\nfrom: agent\n") }))
}
