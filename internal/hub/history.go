package hub

import (
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/when"
)

const (
	maxSessions = 1000
	// maxMarks is over a week of sessions at the default brake.
	maxMarks = 2000
)

func (*server) history(c *call) (any, error) {
	limit, err := c.number("limit", 50, 1, maxSessions)
	if err != nil {
		return nil, err
	}
	sessions, _, err := c.chamber.Chamber.History(0, int(limit))
	for i := range sessions {
		s := &sessions[i]
		s.Summary, s.Error = c.chamber.redact(s.Summary), c.chamber.redact(s.Error)
	}
	return sessions, err
}

type mark struct {
	Session int             `json:"session"`
	Started time.Time       `json:"started"`
	Ended   time.Time       `json:"ended"`
	Outcome chamber.Outcome `json:"outcome"`
}

type lane struct {
	ID       string `json:"id"`
	Sessions []mark `json:"sessions"`
}

func (s *server) timeline(c *call) (any, error) {
	hours, err := c.number("hours", 24, 1, 24*31)
	if err != nil {
		return nil, err
	}
	since, chosen := when.Now().Add(-time.Duration(hours)*time.Hour), c.URL.Query()["chamber"]
	entries, err := s.Host.Entries()
	lanes := []lane{}
	for _, entry := range entries {
		if len(chosen) > 0 && !slices.Contains(chosen, entry.ID) {
			continue
		}
		// One that cannot be read says so in its status, and must not hide the others.
		if o, err := s.open(entry.ID); err == nil {
			lanes = append(lanes, lane{entry.ID, marksSince(o.Chamber, since)})
		}
	}
	return lanes, err
}

func marksSince(c chamber.Chamber, since time.Time) []mark {
	marks := []mark{}
	for before, more := int64(0), true; more; {
		sessions, older, err := c.History(before, 100)
		before, more = older, err == nil && older != 0 && len(marks) < maxMarks
		for _, s := range slices.Backward(sessions) {
			if s.Ended.Before(since) {
				more = false
				break
			}
			marks = append(marks, mark{s.Session, s.Started, s.Ended, s.Outcome})
		}
	}
	slices.Reverse(marks)
	return marks
}
