package when

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Horizon is how many years ahead a time may lie.
const Horizon = 100

var errTooFar = fmt.Errorf("that is more than %d years away, which is the limit", Horizon)

// span is a length of time. Months and days keep the wall-clock time.
type span struct {
	months, days int
	exact        time.Duration
}

func unit(name string) (span, bool) {
	switch name {
	case "s", "sec", "secs", "second", "seconds":
		return span{exact: time.Second}, true
	case "m", "min", "mins", "minute", "minutes":
		return span{exact: time.Minute}, true
	case "h", "hr", "hrs", "hour", "hours":
		return span{exact: time.Hour}, true
	case "d", "day", "days":
		return span{days: 1}, true
	case "w", "wk", "wks", "week", "weeks":
		return span{days: 7}, true
	case "mo", "month", "months":
		return span{months: 1}, true
	case "y", "yr", "yrs", "year", "years":
		return span{months: 12}, true
	}
	return span{}, false
}

var errNotSpan = errors.New("not a length of time")

// parseSpan reads lower-case text such as "90m", "1h30m" or "2 days and 3 hours".
func parseSpan(s string) (span, error) {
	var total span
	s = strings.NewReplacer(",", " ", " and ", " ").Replace(s)
	if article, rest, _ := strings.Cut(s, " "); article == "a" || article == "an" {
		s = "1 " + rest
	}
	for first := true; first || s != ""; first = false {
		var number, name string
		number, s = take(s, func(r rune) bool { return r == '.' || '0' <= r && r <= '9' })
		name, s = take(s, unicode.IsLetter)
		count, err := strconv.ParseFloat(number, 64)
		one, known := unit(name)
		if err != nil || !known {
			return span{}, errNotSpan
		}
		if total.nominal().Hours()+count*one.nominal().Hours() > (Horizon+1)*366*24 {
			return span{}, errTooFar
		}
		whole := int(count)
		total.months += whole * one.months
		total.days += whole * one.days
		total.exact += time.Duration(whole)*one.exact + time.Duration((count-float64(whole))*float64(one.nominal())).Round(time.Millisecond)
	}
	return total, nil
}

// take splits off the leading run of wanted characters, and the spaces around it.
func take(s string, wanted func(rune) bool) (run, rest string) {
	s = strings.TrimSpace(s)
	rest = strings.TrimLeftFunc(s, wanted)
	return s[:len(s)-len(rest)], strings.TrimSpace(rest)
}

func (s span) nominal() time.Duration {
	return time.Duration(s.months*30+s.days)*24*time.Hour + s.exact
}

// addTo moves t by n spans. A month after 31 January is the end of February.
func (s span) addTo(t time.Time, n int) time.Time {
	if n != 0 && (s.months != 0 || s.days != 0) {
		face := clockFace(t)
		moved := face.AddDate(0, n*s.months, 0)
		if moved.Day() != face.Day() {
			moved = moved.AddDate(0, 0, -moved.Day())
		}
		t = wall(moved.AddDate(0, 0, n*s.days), t.Location())
	}
	return t.Add(time.Duration(n) * s.exact)
}

// Duration is a setting given as seconds, or as text such as "90m" or "2 hours".
type Duration struct{ time.Duration }

// UnmarshalText lets a Duration stand in TOML and on a command line.
func (d *Duration) UnmarshalText(data []byte) error {
	s := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(strings.ReplaceAll(string(data), "_", ""))), "+")
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += "s"
	}
	length, err := parseSpan(s)
	if errors.Is(err, errNotSpan) {
		return fmt.Errorf(`%q is not a duration; give seconds (0 or more), or text such as "90m"`, data)
	}
	d.Duration = length.nominal()
	return err
}

// Length writes a duration in its two largest units, such as "2h 5m".
func Length(d time.Duration) string {
	d = d.Abs().Round(time.Second)
	parts := []struct {
		count time.Duration
		unit  string
	}{{d / (24 * time.Hour), "d"}, {d / time.Hour % 24, "h"}, {d / time.Minute % 60, "m"}, {d / time.Second % 60, "s"}}
	for len(parts) > 1 && parts[0].count == 0 {
		parts = parts[1:]
	}
	length := fmt.Sprintf("%d%s", parts[0].count, parts[0].unit)
	if len(parts) > 1 && parts[1].count > 0 {
		length += fmt.Sprintf(" %d%s", parts[1].count, parts[1].unit)
	}
	return length
}
