// Package policy decides what a chamber does next. Everything in it is a pure
// function of the facts and the time, which is given in the chamber's zone.
//
// It stands apart from the wake loop so that the agent's verbs can forecast a
// wake without linking, and waiting for, the service managers' libraries.
package policy

import (
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/when"
)

// Facts is all that a decision depends on.
type Facts struct {
	Config chamber.Config
	State  chamber.State
	Todos  []chamber.Todo
	Checks chamber.Checks
	// Mail is the digest of the inbox; empty if nothing waits or it is not watched.
	Mail         string
	FilesChanged bool
	// FilesAfter, if set, is when they may wake the agent.
	FilesAfter time.Time
	// Unfinished is true while a watched file is still being written.
	Unfinished bool
	// Demand is the trigger of the owner's call for a session, if there is one.
	Demand string
	Usage  Usage
	// Brakes are holds that were worked out earlier, where Usage is not at hand.
	Brakes []chamber.Hold
}

// Action is what to do now.
type Action int

// The actions.
const (
	Sleep Action = iota
	RunSession
	RunCheck
	FireAlert
	Retire
)

// Decision is what to do now, and what comes next.
type Decision struct {
	Do Action
	// Check is the one to run.
	Check string
	// Wake is the next session, due or not.
	Wake Wake
	// Next is when to look again if nothing rings; zero is never.
	Next time.Time
}

// Wake is a session to come.
type Wake struct {
	// At is zero if nothing is scheduled.
	At      time.Time
	Trigger string
	// Reasons has one entry for each thing that the session is for.
	Reasons []string
	// Hold is what moved it, if anything did.
	Hold *chamber.Hold
	// Late is how long ago it should have begun.
	Late time.Duration
	// ByMessage says which brake counts it.
	ByMessage bool
	// OnlyMessage is true if nothing else is due, so a reply window can take it.
	OnlyMessage bool
	// Quiet is true for a session in quiet hours. It leaves scheduled work to their end.
	Quiet bool
}

// lookAgain is how soon a file that is still being written is looked at again.
const lookAgain = time.Second

// Decide says what a chamber must do at now. If it says Sleep, then without a
// change in the facts it says so until Next, and Next is later than now.
func Decide(f Facts, now time.Time) Decision {
	if f.State.Complete && f.Mail == "" && f.Demand == "" {
		return Decision{Do: Retire}
	}
	d := Decision{Wake: nextWake(f, now)}
	alert := AlertDeadline(f, now.Location())
	check, checkAt, isFirstRun := nextCheck(f, now)
	due := func(t time.Time) bool { return !t.IsZero() && !t.After(now) }
	switch {
	case due(alert):
		d.Do = FireAlert
	// A baseline comes first, or a change just after the agent looked would be part of it.
	case due(checkAt) && (isFirstRun || !due(d.Wake.At)):
		d.Do, d.Check = RunCheck, check
	case due(d.Wake.At):
		d.Do = RunSession
	}
	if d.Next = when.Earliest(d.Wake.At, alert, checkAt); f.Unfinished {
		d.Next = when.Earliest(d.Next, now.Add(lookAgain))
	}
	return d
}

// nextWake is the earliest session that any cause can get, with all that are due then.
func nextWake(f Facts, now time.Time) Wake {
	var wake Wake
	holds := holdsOf(f, now)
	all := causesOf(f)
	for _, c := range all {
		if at, hold := holds.move(c, now); wake.At.IsZero() || at.Before(wake.At) {
			wake = Wake{At: at, Trigger: c.trigger, Hold: hold, ByMessage: c.kind == message || c.kind == triedMessage}
		}
	}
	// A session sees to all that is wanted by then, also what a brake or a failure held back.
	wake.Quiet = f.Demand == "" && holds.quiet.After(wake.At).After(wake.At)
	all = slices.DeleteFunc(all, func(c cause) bool { return c.at.After(wake.At) || wake.Quiet && c.kind == scheduled })
	wake.OnlyMessage = wake.ByMessage
	for _, c := range all {
		wake.Reasons = append(wake.Reasons, c.reason)
		if at, _ := holds.move(c, now); at.After(wake.At) {
			continue
		}
		wake.OnlyMessage = wake.OnlyMessage && c.kind == message
		if !c.at.IsZero() {
			allowed, _ := holds.move(c, c.at.In(now.Location()))
			wake.Late = max(wake.Late, now.Sub(allowed))
		}
	}
	return wake
}

func nextCheck(f Facts, now time.Time) (name string, at time.Time, isFirstRun bool) {
	for _, candidate := range f.Config.CheckNames() {
		check, state := f.Config.Checks[candidate], f.Checks[candidate]
		if !state.HasBaseline(check) {
			return candidate, now, true
		}
		next := state.Ran.Add(check.Every.Duration)
		if state.Ran.After(now) {
			next = now // the clock was set back
		}
		if at.IsZero() || next.Before(at) {
			name, at = candidate, next
		}
	}
	return name, at, false
}
