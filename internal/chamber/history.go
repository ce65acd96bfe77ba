package chamber

import (
	"slices"
	"time"

	"cryochamber/internal/disk"
)

// Outcome is how a session ended.
type Outcome string

// The outcomes.
const (
	Hibernated  Outcome = "hibernated"
	Completed   Outcome = "completed"
	Blocked     Outcome = "blocked"
	Crashed     Outcome = "crashed"
	Timeout     Outcome = "timeout"
	Interrupted Outcome = "interrupted"
	Limited     Outcome = "limited"
)

// Session is the record of one session, over all its rounds.
type Session struct {
	Session int       `json:"session"`
	Trigger string    `json:"trigger"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	Outcome Outcome   `json:"outcome"`
	Summary string    `json:"summary"`
	// Tokens and CostUSD are nil when the agent reports none.
	Tokens  *int64   `json:"tokens"`
	CostUSD *float64 `json:"cost_usd"`
	Rounds  int      `json:"rounds"`
	Error   string   `json:"error,omitzero"`
}

func (c Chamber) historyFile() string { return c.Path(PrivateDir, "history.jsonl") }

// Record makes session the last one. A later round's record replaces an earlier.
func (tx *Tx) Record(session Session) error {
	tx.Last = &session
	return disk.AppendJSON(tx.c.historyFile(), session)
}

// History returns up to limit sessions (0 is all) before the cursor (0 is the
// end), oldest first, and the cursor of those before them, or 0 if there are none.
func (c Chamber) History(before int64, limit int) (sessions []Session, older int64, err error) {
	sessions = []Session{}
	var reached int64
	err = disk.Backward(c.historyFile(), before, func(session Session, offset int64) bool {
		if n := len(sessions); n == 0 || sessions[n-1].Session != session.Session {
			if limit > 0 && n == limit {
				older = reached
				return false
			}
			sessions = append(sessions, session)
		}
		reached = offset
		return true
	})
	slices.Reverse(sessions)
	return sessions, older, err
}

// DayTotal is what the sessions that began on one day used.
type DayTotal struct {
	Day      string   `json:"day"`
	Sessions int      `json:"sessions"`
	Tokens   *int64   `json:"tokens"`
	CostUSD  *float64 `json:"cost_usd"`
}

// TotalsByDay sums sessions, which are oldest first, by their day in zone.
func TotalsByDay(sessions []Session, zone *time.Location) []DayTotal {
	totals := []DayTotal{}
	for _, session := range sessions {
		day := session.Started.In(zone).Format(time.DateOnly)
		if len(totals) == 0 || totals[len(totals)-1].Day != day {
			totals = append(totals, DayTotal{Day: day})
		}
		total := &totals[len(totals)-1]
		total.Sessions++
		total.Tokens, total.CostUSD = Sum(total.Tokens, session.Tokens), Sum(total.CostUSD, session.CostUSD)
	}
	return totals
}

// Sum adds two figures of which either may be unknown.
func Sum[T int64 | float64](a, b *T) *T {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return new(*a + *b)
}
