package chamber

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/when"
)

// Format is the version of timer.json that this program writes. The Rust
// original's has none.
const Format = 1

// State is timer.json.
type State struct {
	Format  int `json:"format"`
	Session int `json:"session_number"`
	// NextWake is the agent's --wake.
	NextWake Instant `json:"next_wake"`
	Overrides
	// Asleep is true while the last hibernate stands. Otherwise a session is owed.
	Asleep   bool `json:"asleep"`
	Complete bool `json:"complete,omitzero"`
	// Summary is from the last hibernate that gave one.
	Summary string `json:"summary,omitzero"`
	// WindowUntil ends the reply window of an agent that can resume.
	WindowUntil  time.Time    `json:"window_until,omitzero"`
	Conversation Conversation `json:"conversation,omitzero"`
	Retry        Retry        `json:"retry,omitzero"`
	// LimitedSince began a run of usage limits, and LimitedUntil ends the last.
	LimitedSince time.Time `json:"limited_since,omitzero"`
	LimitedUntil time.Time `json:"limited_until,omitzero"`
	Alert        *Alert    `json:"alert,omitzero"`
	// Repeats are messages that a session was shown and did not deal with.
	Repeats []string `json:"repeats,omitzero"`
	// Denied are the commands that the CLI refused in the last session.
	Denied []string `json:"denied,omitzero"`
	// Told holds, by topic, the occasion of the last notice, so that each goes once.
	Told map[string]string `json:"told,omitzero"`
	// Notices counts those that have been sent.
	Notices int `json:"notices,omitzero"`
	// LastTodo is at least the highest TODO id that is no longer in todo.json.
	LastTodo int      `json:"last_todo,omitzero"`
	Last     *Session `json:"last_session,omitzero"`
	Run      *Run     `json:"run,omitzero"`
}

// Overrides are the flags of `cryo start`. A wake obeys the copy in host state.
type Overrides struct {
	Agent      string `json:"agent_override,omitzero"`
	MaxSeconds *int64 `json:"max_session_duration_override,omitzero"`
}

// Conversation is one that a CLI can resume, with the totals that it last reported.
type Conversation struct {
	Agent   string  `json:"agent"`
	ID      string  `json:"id"`
	Tokens  int64   `json:"tokens,omitzero"`
	CostUSD float64 `json:"cost_usd,omitzero"`
}

// Retry is a run of failures.
type Retry struct {
	Failures int       `json:"failures"`
	At       time.Time `json:"at"`
	Cause    string    `json:"cause"`
	// Tried is the Digest of the messages that have had their try.
	Tried string `json:"tried,omitzero"`
}

// Alert is the dead-man switch.
type Alert struct {
	Action  string `json:"action"`
	Target  string `json:"target"`
	Message string `json:"message"`
	// Since is when the session that set it ended.
	Since time.Time `json:"since"`
	// Planned is the wake that it waits for, fixed when a later session begins.
	Planned time.Time `json:"planned,omitzero"`
	Fired   bool      `json:"fired,omitzero"`
}

// Run is the session under way, or one whose wake was killed.
type Run struct {
	// Token is in the environment of this round's processes.
	Token   string    `json:"token"`
	Trigger string    `json:"trigger"`
	Started time.Time `json:"started"`
	// Continues is true for a later round of the last session.
	Continues bool `json:"continues,omitzero"`
	// Quiet is true in quiet hours, when only urgent work is this session's.
	Quiet bool  `json:"quiet,omitzero"`
	Terms Terms `json:"terms"`
	// Inbox is the Digest of the messages that waited at the start.
	Inbox string `json:"inbox,omitzero"`
	// KnownTodo is the highest TODO id at the start.
	KnownTodo int `json:"known_todo,omitzero"`
	// Carried is the earlier --wake that stands unless a new one is given.
	Carried time.Time `json:"carried,omitzero"`
	// Shown and Printed hold messages' stamps by name: those that the agent has
	// seen, and those of them that receive printed.
	Shown   map[string]string `json:"shown,omitzero"`
	Printed map[string]string `json:"printed,omitzero"`
	// Answered is true if the agent has written since it was last shown a message.
	Answered  bool       `json:"answered,omitzero"`
	Alert     *Alert     `json:"alert,omitzero"`
	Hibernate *Hibernate `json:"hibernate,omitzero"`
}

// Serves reports whether scheduled work that is due is this run's to deal with. If
// not, it still calls for a session afterwards.
func (r *Run) Serves(urgent bool) bool { return !r.Continues && (urgent || !r.Quiet) }

// Terms is what the agent's verbs need of the accepted settings, which they may
// not be able to read from a sandbox.
type Terms struct {
	Zone         string     `json:"zone"`
	Workdir      string     `json:"workdir,omitzero"`
	Ongoing      bool       `json:"ongoing,omitzero"`
	Resumes      bool       `json:"resumes,omitzero"`
	InboxWatched bool       `json:"inbox_watched,omitzero"`
	HasChecks    bool       `json:"has_checks,omitzero"`
	Quiet        when.Hours `json:"quiet_hours,omitzero"`
	// Brakes hold back the next scheduled session.
	Brakes []Hold `json:"brakes,omitzero"`
	// PageLimit is how much output the CLI shows its model; 0 is all.
	PageLimit int `json:"page_limit,omitzero"`
	// Targets are the fingerprints of alert_targets, which may hold keys.
	Targets []string `json:"alert_targets,omitzero"`
	// Secrets are the names of the variables whose values stay out of logs.
	Secrets []string `json:"secrets,omitzero"`
}

// Hold keeps work from starting before an instant.
type Hold struct {
	Kind   string    `json:"kind"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Instant is a time in a file. It also reads the original's, which have no offset
// and are in the host's zone.
type Instant struct{ time.Time }

// MarshalJSON writes null for the zero time.
func (t Instant) MarshalJSON() ([]byte, error) {
	if t.IsZero() {
		return []byte("null"), nil
	}
	return t.Time.MarshalJSON()
}

// UnmarshalJSON reads null or ISO 8601.
func (t *Instant) UnmarshalJSON(data []byte) error {
	var written string
	if err := json.Unmarshal(data, &written); err != nil || written == "" {
		return err
	}
	var ok bool
	if t.Time, ok = when.Absolute(written, time.Local); !ok {
		return fmt.Errorf("%.40q is not a time such as 2030-03-05T14:00", written)
	}
	return nil
}

// State reads timer.json. A chamber without one has not run yet.
func (c Chamber) State() (State, error) {
	var state State
	found, err := disk.ReadJSON(c.Path(StateFile), &state)
	switch {
	case err != nil:
		return State{}, err
	case state.Format > Format:
		return State{}, fmt.Errorf("%s has format %d, from a newer cryo; upgrade this one", c.Path(StateFile), state.Format)
	case !found:
		// If it was moved aside, the numbering goes on.
		if last, _, _ := c.History(0, 1); len(last) > 0 {
			state.Session = last[0].Session
		}
	case state.Format == 0:
		state.Asleep = !state.NextWake.IsZero()
	}
	return state, nil
}

func (c Chamber) saveState(state *State) error {
	state.Format = Format
	return disk.WriteJSON(c.Path(StateFile), state)
}

// Tx is one change of a chamber, made under the state lock.
type Tx struct {
	State
	c Chamber
}

// Update runs change under the state lock, and saves the state if it changed it.
func (c Chamber) Update(change func(*Tx) error) error {
	return c.locked(func() error {
		state, err := c.State()
		if err != nil {
			return err
		}
		before, _ := json.Marshal(state)
		tx := &Tx{state, c}
		if err := change(tx); err != nil {
			return err
		}
		if after, _ := json.Marshal(tx.State); bytes.Equal(before, after) {
			return nil
		}
		return c.saveState(&tx.State)
	})
}

// Restore puts back a state that the agent deleted, as `git clean` does.
func (c Chamber) Restore(state State) error {
	if !disk.Exists(c.Dir) {
		return fmt.Errorf("%w in %s", ErrMissing, c.Dir)
	}
	if err := c.MakeDirs(); err != nil {
		return err
	}
	return c.locked(func() error {
		if disk.Exists(c.Path(StateFile)) {
			return nil
		}
		return c.saveState(&state)
	})
}

// Tell sends the owner a notice, unless the last one on this topic was for the
// same occasion.
func (tx *Tx) Tell(topic, occasion string, notice Message) error {
	if tx.Told[topic] == occasion {
		return nil
	}
	// The same name again if the state is never saved, so a kill does not repeat it.
	tx.Notices++
	notice.From, notice.Notice, notice.Key = "cryo", true, fmt.Sprintf("%s-%d-%d", topic, tx.Session, tx.Notices)
	if _, err := tx.c.post(Outbox, notice); err != nil && !errors.Is(err, ErrDuplicate) {
		return err
	}
	tx.MarkTold(topic, occasion)
	return nil
}

// MarkTold notes that the owner knows of this occasion.
func (s *State) MarkTold(topic, occasion string) {
	if s.Told == nil {
		s.Told = map[string]string{}
	}
	s.Told[topic] = occasion
}

// Forget drops the schedule and the overrides. The next start runs a session.
func (s *State) Forget() {
	*s = State{Session: s.Session, Summary: s.Summary, Repeats: s.Repeats, Notices: s.Notices, LastTodo: s.LastTodo, Last: s.Last}
}
