package chamber

import (
	"maps"
	"time"

	"cryochamber/internal/disk"
)

// Reading is the result of running a check once.
type Reading struct {
	// Output is the start of the output, and Digest stands for all of it.
	Output string `json:"output"`
	Digest string `json:"digest"`
	Exit   int    `json:"exit"`
}

func (r Reading) same(other Reading) bool { return r.Digest == other.Digest && r.Exit == other.Exit }

// CheckState is what is known of one check.
type CheckState struct {
	// Command is the fingerprint of the command that the readings are from.
	Command string    `json:"command"`
	Ran     time.Time `json:"ran"`
	Latest  Reading   `json:"latest"`
	// Seen is the reading that the agent knows, at first the baseline.
	Seen Reading `json:"seen"`
	// Since is when Latest first appeared.
	Since time.Time `json:"since"`
	// StallSeen is true once the agent knows that Latest has gone stale.
	StallSeen bool `json:"stall_seen,omitzero"`
}

// Checks holds the state of each check, by name.
type Checks map[string]CheckState

// HasBaseline reports whether the state is of this very command.
func (s CheckState) HasBaseline(check Check) bool { return s.Command == Fingerprint(check.Run) }

// Calls reports whether the check calls for a session.
func (s CheckState) Calls(check Check) bool {
	if stale := check.Stale.Duration; stale > 0 {
		// Judged by a run, so that time spent powered off is no stall.
		return s.HasBaseline(check) && !s.StallSeen && s.Ran.Sub(s.Since) >= stale
	}
	return s.HasBaseline(check) && !s.Latest.same(s.Seen)
}

// Observe takes a new reading.
func (all Checks) Observe(name string, check Check, reading Reading, now time.Time) {
	s := all[name]
	switch {
	case !s.HasBaseline(check):
		s = CheckState{Command: Fingerprint(check.Run), Seen: reading, Since: now}
	case !reading.same(s.Latest):
		s.Since, s.StallSeen = now, false
	}
	s.Latest, s.Ran = reading, now
	all[name] = s
}

// Acknowledge notes that a session has dealt with every check that called for one.
func (all Checks) Acknowledge(checks map[string]Check) (changed bool) {
	for name, s := range all {
		if s.Calls(checks[name]) {
			s.Seen, s.StallSeen = s.Latest, true
			all[name], changed = s, true
		}
	}
	return changed
}

func (c Chamber) checksFile() string { return c.Path(PrivateDir, "checks.json") }

// Checks reads the state of the configured checks.
func (c Chamber) Checks(config Config) (Checks, error) {
	all := Checks{}
	if len(config.Checks) == 0 {
		return all, nil
	}
	_, err := disk.ReadJSON(c.checksFile(), &all)
	maps.DeleteFunc(all, func(name string, _ CheckState) bool { return config.Checks[name].Run == "" })
	return all, err
}

// SaveChecks stores the state of the checks. Only a wake does.
func (c Chamber) SaveChecks(all Checks) error { return disk.WriteJSON(c.checksFile(), all) }
