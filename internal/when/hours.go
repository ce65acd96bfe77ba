package when

import (
	"fmt"
	"strings"
	"time"
)

// Hours is a part of each day, such as "22:00-07:00". The zero value is none.
type Hours struct{ from, to time.Duration }

// UnmarshalText reads "FROM-TO"; empty text is none.
func (h *Hours) UnmarshalText(data []byte) error {
	if *h = (Hours{}); len(data) == 0 {
		return nil
	}
	first, second, _ := strings.Cut(strings.ReplaceAll(string(data), "–", "-"), "-")
	from, fromOK := parseClock(first, "15")
	to, toOK := parseClock(second, "15")
	const day = 24 * time.Hour
	if !fromOK || !toOK || from%day == to%day {
		return fmt.Errorf(`%q is not a part of the day; write two different times, such as "22:00-07:00"`, data)
	}
	*h = Hours{from % day, to % day}
	return nil
}

// MarshalText is the inverse of UnmarshalText.
func (h Hours) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

func (h Hours) String() string {
	if h == (Hours{}) {
		return ""
	}
	clock := func(d time.Duration) string {
		return strings.TrimSuffix(time.Time{}.Add(d).Format(time.TimeOnly), ":00")
	}
	return clock(h.from) + "-" + clock(h.to)
}

// After returns t if it lies outside the hours, in its zone, and else their end.
func (h Hours) After(t time.Time) time.Time {
	if h == (Hours{}) {
		return t
	}
	for days := -1; days <= 0; days++ {
		day := faceMidnight(t).AddDate(0, 0, days)
		end := day.Add(h.to)
		if h.to < h.from {
			end = end.AddDate(0, 0, 1)
		}
		if end := wall(end, t.Location()); !t.Before(wall(day.Add(h.from), t.Location())) && t.Before(end) {
			t = end
		}
	}
	return t
}
