package policy

import (
	"fmt"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
)

// The triggers of a session, as history shows them.
const (
	ByStart   = "start"
	ByOwner   = "manual"
	ByMessage = "message"
	ByTimer   = "timer"
	ByTodo    = "todo"
	ByCheck   = "check"
	ByFiles   = "files"
	ByRetry   = "retry"
	ByResume  = "resume"
)

// kind says what can hold a cause back.
type kind int

const (
	demanded     kind = iota // nothing
	message                  // a usage limit, the budget, the brakes on messages
	triedMessage             // those, and the retry schedule
	urgent                   // a usage limit, the budget, the brakes, the retry schedule
	scheduled                // those, and quiet hours
)

// cause is one reason for a session. A zero time is "as soon as may be".
type cause struct {
	kind            kind
	at              time.Time
	trigger, reason string
}

// causesOf lists the causes. Of those due together, the first names the trigger.
// A cause lasts until a session has hibernated, so a failed one loses none.
func causesOf(f Facts) []cause {
	var all []cause
	state := f.State
	switch f.Demand {
	case "":
	case ByStart:
		all = append(all, cause{kind: demanded, trigger: ByStart, reason: "the chamber was started"})
	default:
		all = append(all, cause{kind: demanded, trigger: ByOwner, reason: "the owner asked for a session"})
	}
	if f.Mail != "" && f.Mail == state.Retry.Tried {
		all = append(all, cause{kind: triedMessage, trigger: ByRetry, reason: "a message still waits"})
	} else if f.Mail != "" {
		all = append(all, cause{kind: message, trigger: ByMessage, reason: "a message waits"})
	}
	if !state.Asleep && f.Demand != ByStart {
		all = append(all, owed(state))
	}
	if !state.NextWake.IsZero() {
		all = append(all, cause{scheduled, state.NextWake.Time, ByTimer, "the wake that the agent asked for"})
	}
	all = append(all, todoCauses(f.Todos)...)
	for _, name := range f.Config.CheckNames() {
		check := f.Config.Checks[name]
		if calls := f.Checks[name].Calls(check); calls && check.Stale.Duration > 0 {
			all = append(all, cause{kind: scheduled, trigger: ByCheck, reason: fmt.Sprintf("check %q has gone stale", name)})
		} else if calls {
			all = append(all, cause{kind: scheduled, trigger: ByCheck, reason: fmt.Sprintf("check %q changed", name)})
		}
	}
	if f.FilesChanged {
		all = append(all, cause{scheduled, f.FilesAfter, ByFiles, "watched files changed"})
	}
	return all
}

// owed is the session that follows one that did not hibernate.
func owed(state chamber.State) cause {
	switch {
	case !state.LimitedUntil.IsZero():
		return cause{scheduled, state.LimitedUntil, ByResume, "going on after the usage limit"}
	case state.Last != nil && state.Last.Outcome == chamber.Interrupted:
		return cause{kind: urgent, trigger: ByResume, reason: "the last session was interrupted"}
	case state.Retry.Failures > 0:
		return cause{scheduled, state.Retry.At, ByRetry, "a retry after " + text.Count(state.Retry.Failures, "failure")}
	}
	return cause{kind: urgent, trigger: ByStart, reason: "no wake is planned yet"}
}

// todoCauses is the earliest ordinary item and the earliest urgent one. No later
// one of the same kind can wake the chamber sooner.
func todoCauses(todos []chamber.Todo) []cause {
	var all []cause
	for _, isUrgent := range []bool{true, false} {
		var first *chamber.Todo
		for i := range todos {
			if todo := &todos[i]; todo.Pending() && todo.Urgent == isUrgent && (first == nil || todo.At.Before(first.At.Time)) {
				first = todo
			}
		}
		if first != nil {
			all = append(all, todoCause(*first))
		}
	}
	return all
}

func todoCause(todo chamber.Todo) cause {
	c := cause{scheduled, todo.At.Time, ByTodo, fmt.Sprintf("TODO %d (%s)", todo.ID, text.Line(todo.Text, 60))}
	if todo.Urgent {
		c.kind = urgent
	}
	return c
}
