package session

import (
	"time"

	"cryochamber/internal/chamber"
)

// exitGrace is how long an agent may live on once its hibernate has returned.
const exitGrace = 30 * time.Second

// clock measures a session's time. It counts only time that the host was awake.
type clock struct {
	limit time.Duration // 0 is none
	// left counts down while the clock runs; unlimited turns that off.
	left      time.Duration
	unlimited bool
	since     time.Time
	stopped   bool
	// graced is set once the exit grace has begun. Hibernating again does not renew it.
	graced bool
	// closed is set once a reply window has run out. Parking again stops no clock.
	closed bool
	// renewed is the hibernate whose follow-up got the last fresh budget.
	renewed int
}

func newClock(limit time.Duration, now time.Time) *clock {
	return &clock{limit: limit, left: limit, unlimited: limit == 0, since: now}
}

// observe takes in the agent's last hibernate, if any, and whether a call is blocked.
func (c *clock) observe(h *chamber.Hibernate, blocked bool, now time.Time) {
	if !c.stopped {
		c.left -= now.Sub(c.since)
	}
	c.since, c.stopped = now, false
	switch {
	case h == nil:
	case h.Release == chamber.ForMessage:
		if c.renewed != h.Count {
			*c = *newClock(c.limit, now)
			c.renewed = h.Count
		}
	case h.Parked && h.Release == "" && blocked && !c.closed:
		c.stopped = true
	default:
		if c.closed = c.closed || h.Release == chamber.ForSleep; !c.graced {
			c.left, c.unlimited, c.graced = exitGrace, false, true
		}
	}
}

// remaining is how long until the agent must be ended, and false if there is no such time.
func (c *clock) remaining() (time.Duration, bool) { return c.left, !c.unlimited && !c.stopped }
