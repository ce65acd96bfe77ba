package when

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Repeat is a recurrence: an interval such as "2h" or "1 day", or a cron line.
type Repeat struct {
	interval span
	line     *cron.SpecSchedule
}

// ParseRepeat reads a recurrence.
func ParseRepeat(spec string) (Repeat, error) {
	s := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(spec)), "@"), "every ")
	if name, ok := map[string]string{"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}[s]; ok && !strings.Contains(spec, "@") {
		s = name
	}
	if one, ok := unit(s); ok {
		return Repeat{interval: one}, nil
	}
	interval, err := parseSpan(strings.TrimPrefix(s, "+"))
	if err == nil && interval.nominal() >= time.Second {
		return Repeat{interval: interval}, nil
	}
	if !errors.Is(err, errTooFar) {
		var line *cron.SpecSchedule
		if line, err = parseCron(strings.TrimSpace(spec)); err == nil {
			return Repeat{line: line}, nil
		}
	}
	return Repeat{}, fmt.Errorf("cannot repeat every %.80q (%w); give an interval such as '2h' or '1 day', or a cron line such as '0 9 * * mon-fri'", spec, err)
}

func parseCron(spec string) (*cron.SpecSchedule, error) {
	const fields = cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom
	schedule, err := cron.MustNewParser(fields).WithMaxSearchYears(9).Parse(spec) // leap days can be eight years apart
	if err != nil {
		return nil, err
	}
	line, ok := schedule.(*cron.SpecSchedule)
	if !ok || line.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("it never comes round")
	}
	return line, nil
}

// Next is the first turn later than after, in after's zone. An interval's turns
// are counted from anchor, so they do not drift.
func (r Repeat) Next(anchor, after time.Time) time.Time {
	if r.line != nil {
		return r.nextByLine(after)
	}
	anchor = anchor.In(after.Location())
	n := max(int(after.Sub(anchor)/r.interval.nominal()), 0)
	for n > 0 && r.interval.addTo(anchor, n).After(after) {
		n--
	}
	for !r.interval.addTo(anchor, n).After(after) {
		n++
	}
	return r.interval.addTo(anchor, n)
}

func (r Repeat) nextByLine(after time.Time) time.Time {
	line, zone := *r.line, after.Location()
	if line.Location != time.Local {
		zone = line.Location
	}
	line.Location = time.UTC
	if everyHour := uint64(1<<24 - 1); line.Hour&everyHour == everyHour {
		// Such a line runs in both halves of a repeated hour.
		_, end := after.In(zone).ZoneBounds()
		face := clockFace(after.In(zone))
		next := after.Add(line.Next(face).Sub(face))
		if !end.IsZero() && !next.Before(end) {
			face = clockFace(end.In(zone))
			if next = end.Add(line.Next(face.Add(-time.Second)).Sub(face)); next.Sub(end) > 24*time.Hour {
				next = wall(line.Next(face), zone)
			}
		}
		return next.In(after.Location())
	}
	// Start early: a skipped time on the clock's face lies ahead of where it looks.
	for face := clockFace(after.In(zone)).Add(-2 * time.Hour); ; {
		if face = line.Next(face); face.IsZero() {
			return face
		}
		if next := wall(face, zone); next.After(after) {
			return next.In(after.Location())
		}
	}
}
