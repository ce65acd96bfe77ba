// Package when is the time grammar: instants, durations, recurrences and hours
// of the day, as people and models write them.
//
// Days and longer keep the wall-clock time across a DST change. A local time
// that is skipped moves forward, and one that is repeated is the first.
package when

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Parse reads an instant. It counts from now, and a time without an offset or a
// zone of its own is in now's zone, as is the result.
func Parse(expr string, now time.Time) (time.Time, error) {
	t, err := parse(expr, now)
	if err == nil && t.After(now.AddDate(Horizon, 0, 1)) {
		err = errTooFar
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot use the time %.80q: %w", expr, err)
	}
	return t.In(now.Location()), nil
}

const maxLength = 200

var errUnknown = errors.New("write it like '+30 minutes', 'tomorrow 09:00', 'monday 9am' or '2030-03-05T14:00'")

func parse(expr string, now time.Time) (time.Time, error) {
	words := strings.Fields(expr)
	if len(words) == 0 || len(expr) > maxLength {
		return time.Time{}, errUnknown
	}
	t, err := parseWords(words, now)
	last := strings.Trim(words[len(words)-1], "()[]")
	if err == nil || len(words) == 1 || last == "" || last[0] < 'A' {
		return t, err
	}
	if t, ok := parseAbbreviated(words[:len(words)-1], last, now); ok {
		return t, nil
	}
	zone, zoneErr := Zone(last)
	switch {
	case zoneErr == nil:
		return parseWords(words[:len(words)-1], now.In(zone))
	case strings.Contains(last, "/") || len(last) <= 4 && last == strings.ToUpper(last) && !strings.HasSuffix(last, "M"):
		return t, zoneErr
	}
	return t, err
}

// parseAbbreviated reads a time that ends as Stamp's do, with what now's own zone is
// called then. That also tells the second of a repeated hour from the first.
func parseAbbreviated(words []string, name string, now time.Time) (time.Time, bool) {
	first, err := parseWords(words, now)
	if err != nil {
		return first, false
	}
	first = first.In(now.Location())
	for _, t := range []time.Time{first, first.Add(time.Hour)} {
		if called, _ := t.Zone(); strings.EqualFold(called, name) && t.Hour() == first.Hour() {
			return t, true
		}
	}
	return first, false
}

func parseWords(words []string, now time.Time) (time.Time, error) {
	s := strings.ToLower(strings.Join(words, " "))
	if s == "now" {
		return now, nil
	}
	if t, ok := Absolute(s, now.Location()); ok {
		return t, nil
	}
	if _, ok := weekday(strings.TrimSuffix(strings.ToLower(words[0]), ",")); ok && len(words) > 1 {
		if t, ok := Absolute(strings.Join(words[1:], " "), now.Location()); ok {
			return time.Time{}, fmt.Errorf("that date is a %s; correct the date or the weekday", t.Weekday())
		}
	}
	if isAmbiguousDate(words[0]) {
		return time.Time{}, errors.New("the order of day and month is ambiguous; write YYYY-MM-DD")
	}
	if t, ok := parseDay(s, now); ok {
		return t, nil
	}
	direction := 1
	if rest, ok := strings.CutPrefix(s, "-"); ok {
		direction, s = -1, rest
	} else if rest, ok := strings.CutSuffix(s, " ago"); ok {
		direction, s = -1, rest
	}
	length, err := parseSpan(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(s, " from now"), "+"), "in "))
	if errors.Is(err, errNotSpan) {
		err = errUnknown
	}
	return length.addTo(now, direction), err
}

func isAmbiguousDate(word string) bool {
	parts := strings.FieldsFunc(word, func(r rune) bool { return r == '/' || r == '.' || r == '-' })
	return strings.Trim(word, "0123456789/.-") == "" && (len(parts) == 3 || strings.Contains(word, "/")) && len(parts) > 0 && len(parts[0]) <= 2
}

// Absolute reads a date, with or without a time and an offset. It is in ISO 8601 or has
// its month by name, and may follow its weekday.
func Absolute(s string, zone *time.Location) (time.Time, bool) {
	if t, err := time.Parse(time.RFC3339, s); err == nil {
		return t, true
	}
	if len(s) > maxLength {
		return time.Time{}, false
	}
	day, rest, ok := cutDate(strings.ToUpper(s))
	if !ok {
		return time.Time{}, false
	}
	rest = strings.TrimPrefix(rest, "AT ")
	if i := strings.IndexAny(rest, "Z+-"); i >= 0 {
		offset, ok := firstLayout(rest[i:], "Z07:00", "Z0700", "Z07")
		if !ok {
			return time.Time{}, false
		}
		_, seconds := offset.Zone()
		zone, rest = time.FixedZone("", seconds), rest[:i]
	}
	if rest == "" {
		return wall(day, zone), true
	}
	clock, ok := parseClock(rest, "150405", "1504", "15")
	return wall(day.Add(clock), zone), ok
}

// cutDate reads the date that an upper-case text starts with.
func cutDate(s string) (day time.Time, rest string, ok bool) {
	words := strings.Fields(strings.ReplaceAll(s+" ", ", ", " "))
	if len(words) == 0 {
		return day, "", false
	}
	if named, isWeekday := weekday(strings.ToLower(words[0])); isWeekday {
		day, rest, ok = cutDate(strings.Join(words[1:], " "))
		return day, rest, ok && day.Weekday() == named
	}
	if len(words) >= 3 {
		// The ending of "5th" is tried as part of the layout.
		for _, th := range []string{"", "ST", "ND", "RD", "TH"} {
			if day, ok = firstLayout(strings.Join(words[:3], " "), "2"+th+" January 2006", "2"+th+" Jan 2006", "January 2"+th+" 2006", "Jan 2"+th+" 2006"); ok {
				return day, strings.Join(words[3:], " "), true
			}
		}
	}
	date, clock, _ := strings.Cut(words[0], "T")
	day, ok = firstLayout(date, "2006-1-2", "2006/1/2", "2006.1.2", "20060102")
	return day, strings.TrimSpace(clock + " " + strings.Join(words[1:], " ")), ok
}

func firstLayout(s string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// parseClock reads a time of day, as the time since midnight on the clock's face.
func parseClock(s string, moreLayouts ...string) (time.Duration, bool) {
	switch s = strings.ToUpper(strings.ReplaceAll(s, " ", "")); s {
	case "NOON":
		return 12 * time.Hour, true
	case "MIDNIGHT":
		return 0, true
	case "24:00":
		return 24 * time.Hour, true
	}
	t, ok := firstLayout(s, append([]string{"15:04", "15:04:05", "3PM", "3:04PM", "3:04:05PM"}, moreLayouts...)...)
	return t.Sub(faceMidnight(t)), ok
}

// parseDay reads "tomorrow 09:00", "monday 9am" or "9am". A weekday or a bare
// time of day is the next one to come.
func parseDay(s string, now time.Time) (time.Time, bool) {
	s = strings.NewReplacer(" at ", " ", ",", "").Replace(" " + s)[1:]
	s, notToday := strings.CutPrefix(strings.TrimPrefix(s, "on "), "next ")
	name, rest, _ := strings.Cut(s, " ")
	if i := strings.LastIndexByte(s, ' '); i >= 0 && !isDayName(name) && isDayName(s[i+1:]) {
		name, rest = s[i+1:], s[:i]
	}
	ahead, period := 0, 0
	switch day, isWeekday := weekday(name); {
	case name == "tomorrow":
		ahead = 1
	case isWeekday:
		ahead, period = int(day-now.Weekday()+7)%7, 7
	case name != "today":
		rest, period = s, 1
	}
	clock, ok := parseClock(rest)
	if rest == "" {
		clock, ok = 0, true
	}
	on := func(days int) time.Time {
		return wall(faceMidnight(now).AddDate(0, 0, days).Add(clock), now.Location())
	}
	if ahead == 0 && (notToday || !on(0).After(now)) {
		ahead = period
	}
	return on(ahead), ok
}

func isDayName(s string) bool {
	_, isWeekday := weekday(s)
	return isWeekday || s == "today" || s == "tomorrow"
}

func weekday(s string) (time.Weekday, bool) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(s) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), s) {
			return day, true
		}
	}
	return 0, false
}

// Ceil rounds t up to a whole second, so that a wake is never early.
func Ceil(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second) }

// Earliest returns the first of the times that are not zero.
func Earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}

// Latest returns the last of the times.
func Latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}
