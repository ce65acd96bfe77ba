package chamber

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// The reply window.
const (
	DefaultLinger = 5 * time.Minute
	MaxLinger     = 24 * time.Hour
)

const (
	maxSummary = 4 << 10
	// oldestWake is how far back a --wake still means now.
	oldestWake = time.Hour
)

// Sleep is what the agent asks of `hibernate`.
type Sleep struct {
	Wake, Summary          string
	Linger                 time.Duration
	Exit                   int
	Complete, UntilMessage bool
}

// Hibernate is the agent's last word, as it is stored.
type Hibernate struct {
	// Count tells it from earlier ones in the same round.
	Count    int    `json:"count"`
	Summary  string `json:"summary,omitzero"`
	Exit     int    `json:"exit,omitzero"`
	Complete bool   `json:"complete,omitzero"`
	// Until ends the reply window; zero if there is none.
	Until time.Time `json:"until,omitzero"`
	// Parked is true if the call blocks through the window. The wake ends that by
	// setting Release.
	Parked  bool    `json:"parked,omitzero"`
	Release Release `json:"release,omitzero"`
}

// Release is why a parked hibernate returns.
type Release string

// The reasons for a release.
const (
	ForSleep   Release = "sleep"
	ForMessage Release = "message"
)

// parkedLock is shared by blocked hibernates, so a wake can tell that one was killed.
func (c Chamber) parkedLock() disk.Lock { return disk.FileLock(c.Path(PrivateDir, "parked.lock")) }

// HasParked reports whether a hibernate is blocked right now.
func (c Chamber) HasParked() bool {
	if !disk.Exists(c.Path(PrivateDir, "parked.lock")) {
		return false
	}
	release, err := c.parkedLock().Try()
	if release != nil {
		release()
	}
	return release == nil && err == nil
}

// wakeTime checks the request by itself, and returns its --wake.
func (s Sleep) wakeTime(now time.Time) (time.Time, error) {
	switch {
	case s.Complete && (s.Wake != "" || s.UntilMessage || s.Exit != 0):
		return time.Time{}, errors.New("--complete ends the job for good, so it goes with none of --wake, --until-message and --exit; drop one or the other")
	case s.Wake == "":
		return time.Time{}, nil
	}
	at, err := when.Parse(s.Wake, now)
	if err == nil && now.Sub(at) > oldestWake {
		err = fmt.Errorf("%s is in the past: it is now %s; run `cryo-agent hibernate --wake '+30 minutes'`, or give a later time", at.Format(time.RFC3339), now.Format(time.RFC3339))
	}
	return wakeInstant(when.Latest(at, now), now), err
}

// refusal holds the request against the chamber. wake is the one that would stand.
func (s Sleep) refusal(terms Terms, wake time.Time, todos []Todo, unseen int) error {
	timed := slices.IndexFunc(todos, func(t Todo) bool { return !t.Done && !t.At.IsZero() })
	switch {
	case unseen > 0 && s.Exit == 0:
		return fmt.Errorf("you have not seen %s yet; run `cryo-agent receive`, answer with `cryo-agent reply`, then hibernate again", text.Count(unseen, "waiting message"))
	case s.Complete && terms.Ongoing:
		return errors.New("this job is ongoing and cannot be completed; run `cryo-agent hibernate --wake TIME` or `cryo-agent hibernate --until-message`")
	case s.Complete && timed >= 0:
		verb := "done"
		if todos[timed].Every != "" {
			verb = "remove"
		}
		return fmt.Errorf("TODO %d has a time and is still open; close it with `cryo-agent todo %s %[1]d`, or hibernate without --complete", todos[timed].ID, verb)
	case !s.Complete && !s.UntilMessage && wake.IsZero() && !terms.HasChecks && !slices.ContainsFunc(todos, Todo.Pending):
		return errors.New("nothing is scheduled, so nothing would wake you; run `cryo-agent hibernate --wake '+30 minutes'`, or use --until-message to wait for a message, or --complete if the job is finished")
	}
	return nil
}

// Hibernate ends the session: when it returns, the sleep is on disk and stands
// whatever the agent does next. It returns the chamber as it left it.
func (a *Agent) Hibernate(s Sleep) (state State, todos []Todo, err error) {
	wake, err := s.wakeTime(a.Now)
	if err != nil {
		return state, nil, err
	}
	summary := strings.TrimSpace(a.redact.Redact(s.Summary))
	err = a.Update(func(tx *Tx) error {
		run, err := a.run(&tx.State)
		if err != nil {
			return err
		}
		inbox, err := a.List(Inbox)
		if err != nil {
			return err
		}
		if todos, err = a.Todos(); err != nil {
			return err
		}
		served := ServeTodos(todos, run, a.Now.Location())
		shown, unseen := run.sortMail(inbox)
		if wake.IsZero() && !s.Complete {
			wake = run.Carried
		}
		if err := s.refusal(run.Terms, wake, todos, len(unseen)); err != nil {
			return err
		}
		if err := a.answerWithSummary(run, summary, shown); err != nil {
			return err
		}
		// Before the state: if that is never saved, a session is owed anyway.
		if served {
			if err := a.saveTodos(todos); err != nil {
				return err
			}
		}
		tx.FallAsleep(s, wake, text.Clip(summary, maxSummary), a.Now)
		// Before the state is saved, or the wake would take the call for killed.
		if state = tx.State; run.Hibernate.Parked {
			a.unpark, err = a.parkedLock().Share()
		}
		return err
	})
	if err == nil {
		a.Event("agent hibernated: %s", cmp.Or(summary, "(no summary)"))
	}
	return state, todos, err
}

func (a *Agent) answerWithSummary(run *Run, summary string, shown []Entry) error {
	if len(shown) == 0 {
		return nil
	}
	if run.Answered {
		return a.answer(nil, shown)
	}
	body := cmp.Or(summary, "(The agent read your message and went back to sleep without a reply.)")
	return a.answer(&Message{From: "agent", Subject: "Reply", Time: a.Now, Body: body}, shown)
}

// FallAsleep applies a hibernate that was not refused.
func (state *State) FallAsleep(s Sleep, wake time.Time, summary string, now time.Time) {
	run := state.Run
	h := &Hibernate{Count: 1, Summary: summary, Exit: s.Exit, Complete: s.Complete}
	if run.Hibernate != nil {
		h.Count, h.Summary = run.Hibernate.Count+1, cmp.Or(summary, run.Hibernate.Summary)
	}
	if s.Linger > 0 && s.Exit == 0 && !s.Complete && run.Terms.InboxWatched {
		h.Until, h.Parked = now.Add(min(s.Linger, MaxLinger)), !run.Terms.Resumes
	}
	// A later round is the same session, so the switch that it set stays.
	if run.Alert != nil || !run.Continues {
		state.Alert = run.Alert
	}
	if state.Alert != nil {
		state.Alert.Since, state.Alert.Planned = now, time.Time{}
	}
	run.Hibernate, run.Shown, run.Printed = h, nil, nil
	state.NextWake, state.Asleep, state.Summary = Instant{wake}, true, cmp.Or(summary, state.Summary)
	state.Retry, state.LimitedSince, state.LimitedUntil, state.Repeats = Retry{}, time.Time{}, time.Time{}, nil
}

// AwaitRelease blocks a parked hibernate until the wake releases it, a later one
// replaces it, or the session is over.
func (a *Agent) AwaitRelease(ctx context.Context, parked *Hibernate) Release {
	defer a.unpark()
	for changes := disk.Changes(ctx, a.Dir); ; {
		select {
		case <-ctx.Done():
			return ForSleep
		case <-changes:
		}
		state, err := a.State()
		if err != nil || !a.RunLock().Held() {
			return ForSleep
		}
		run, _ := a.run(&state)
		if run == nil || run.Hibernate == nil || run.Hibernate.Count != parked.Count {
			return ForSleep
		}
		if run.Hibernate.Release != "" {
			return run.Hibernate.Release
		}
	}
}
