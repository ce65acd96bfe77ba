package when

import (
	"fmt"
	"time"
)

// Show writes t for people, in now's zone: "Mon 2027-01-04 09:00:00 CET (in 2h 5m)".
func Show(t, now time.Time) string {
	return fmt.Sprintf("%s (%s)", Stamp(t.In(now.Location())), Distance(t, now))
}

// Distance writes "in 2h 5m", "now" or "3s ago".
func Distance(t, now time.Time) string {
	switch d := t.Sub(now); {
	case d >= time.Second/2:
		return "in " + Length(d)
	case d <= -time.Second/2:
		return Length(d) + " ago"
	}
	return "now"
}

// Stamp writes t for people, with its weekday and zone.
func Stamp(t time.Time) string { return t.Format("Mon 2006-01-02 15:04:05 MST") }
