package policy

import (
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/when"
)

// Foreseen is the facts as a session knows them, for the time after it.
func Foreseen(terms chamber.Terms, state chamber.State, todos []chamber.Todo) Facts {
	return Facts{Config: chamber.Config{QuietHours: terms.Quiet}, State: state, Todos: todos, Brakes: terms.Brakes}
}

// ForecastTodo says when a TODO will really wake the agent, and why if it moved.
func ForecastTodo(f Facts, todo chamber.Todo, now time.Time) string {
	at, hold := holdsOf(f, now).move(todoCause(todo), now)
	forecast := "It wakes the agent " + when.Show(at, now)
	if hold != nil {
		forecast += ", held back by " + hold.Reason
	} else if now.Sub(todo.At.Time) > time.Minute {
		forecast += ", as its time has passed"
	}
	return forecast + "."
}

// ForecastSleep says when an agent that has hibernated will really wake, and why.
func ForecastSleep(f Facts, terms chamber.Terms, now time.Time) string {
	wake := nextWake(f, now)
	switch {
	case !wake.At.IsZero():
		forecast := "Next wake: " + when.Show(wake.At, now) + ", for " + wake.Why() + "."
		if asked := f.State.NextWake; asked.After(wake.At) {
			forecast += " Your --wake, " + when.Show(asked.Time, now) + ", stands too."
		}
		return forecast
	case terms.HasChecks:
		return "No wake is planned; a check or a message wakes you."
	case terms.InboxWatched:
		return "No wake is planned; a message wakes you."
	}
	return "No wake is planned, and the inbox is not watched, so a message will not wake you."
}
