package agents

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestLimit bounds a reset time: no plan's period is longer than a month, so a
// later one is a misreading, and must not put a chamber to sleep for good.
const longestLimit = 32 * 24 * time.Hour

const durationUnits = `days?|d|hours?|hrs?|h|minutes?|mins?|ms|m|seconds?|secs?|s`

var (
	resetDelay = pattern(`(?i)(?:again|retry|resets?|resetting) (?:in|after) ~?(less than a minute|(?:[\d.]+ ?(?:` + durationUnits + `)[, ]*(?:and )?)+)`)
	delayPart  = pattern(`(?i)([\d.]+) ?(` + durationUnits + `)`)
	resetClock = pattern(`(?i)(?:again at|resets?(?: at| on)?) (?:(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
		`(?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?(?:,? (\d{4}))?,? (?:at )?)?` +
		`(\d\d?)(?::(\d\d))?[ \x{202f}]?([ap]m)?(?: \(([\w/+-]+)\))?`)
)

// resetIn finds when a limit ends in a CLI's message; zero if it does not say.
func resetIn(message string, now time.Time) time.Time {
	if match := resetDelay().FindStringSubmatch(message); match != nil {
		return plausible(now.Add(delay(match[1])), now)
	}
	if match := resetClock().FindStringSubmatch(message); match != nil {
		return plausible(clockTime(match[1:], now), now)
	}
	return time.Time{}
}

// retryAfter reads the HTTP header of that name.
func retryAfter(header string, now time.Time) time.Time {
	if wait, err := time.ParseDuration(header + "s"); err == nil {
		return plausible(now.Add(wait), now)
	}
	at, _ := http.ParseTime(header)
	return plausible(at, now)
}

func plausible(reset, now time.Time) time.Time {
	if reset.Before(now.Add(-time.Hour)) || reset.After(now.Add(longestLimit)) {
		return time.Time{}
	}
	return reset
}

func delay(text string) time.Duration {
	parts := delayPart().FindAllStringSubmatch(strings.ToLower(text), -1)
	if parts == nil {
		return time.Minute
	}
	var seconds float64
	for _, part := range parts {
		amount, _ := strconv.ParseFloat(part[1], 64)
		if part[2] != "ms" {
			seconds += amount * map[byte]float64{'d': 86400, 'h': 3600, 'm': 60, 's': 1}[part[2][0]]
		}
	}
	return time.Duration(min(seconds, 2*longestLimit.Seconds()) * float64(time.Second))
}

// clockTime returns the next instant that fits the groups of resetClock.
func clockTime(groups []string, now time.Time) time.Time {
	weekday, month, day, year := groups[0], groups[1], groups[2], groups[3]
	hour, _ := strconv.Atoi(groups[4])
	minute, _ := strconv.Atoi(groups[5])
	switch half := strings.ToLower(groups[6]); {
	case hour > 23, minute > 59, half == "" && groups[5] == "":
		return time.Time{}
	case half == "am":
		hour %= 12
	case half == "pm":
		hour = hour%12 + 12
	}
	if zone, err := time.LoadLocation(groups[7]); groups[7] != "" && err == nil {
		now = now.In(zone)
	}
	fits := func(given, layout string, at time.Time) bool {
		return given == "" || strings.EqualFold(strings.TrimLeft(given, "0"), at.Format(layout))
	}
	// Seconds are not printed, so a time just past is this reset, not tomorrow's.
	earliest := now.Add(-5 * time.Minute)
	for days := -1; days <= int(longestLimit/(24*time.Hour)); days++ {
		at := time.Date(now.Year(), now.Month(), now.Day()+days, hour, minute, 0, 0, now.Location())
		if at.After(earliest) && fits(weekday, "Mon", at) && fits(month, "Jan", at) && fits(day, "2", at) && fits(year, "2006", at) {
			return at
		}
	}
	return time.Time{}
}
