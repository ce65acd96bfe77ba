package when

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func in(zone, instant string) time.Time {
	location, err := Zone(zone)
	if err != nil {
		panic(err)
	}
	t, err := time.Parse(time.RFC3339, instant)
	if err != nil {
		panic(err)
	}
	return t.In(location)
}

// A Wednesday. Berlin springs forward on 28 March 2027, and falls back on 31 October.
var wednesday = in("Europe/Berlin", "2027-01-06T10:15:30+01:00")

func TestParse(t *testing.T) {
	for expr, want := range map[string]string{
		"now":                             "2027-01-06T10:15:30+01:00",
		"+30 minutes":                     "2027-01-06T10:45:30+01:00",
		"+2 seconds":                      "2027-01-06T10:15:32+01:00",
		"In 2 Hours":                      "2027-01-06T12:15:30+01:00",
		"in an hour":                      "2027-01-06T11:15:30+01:00",
		"90m":                             "2027-01-06T11:45:30+01:00",
		"1H30M":                           "2027-01-06T11:45:30+01:00",
		"1.5h":                            "2027-01-06T11:45:30+01:00",
		"+1 day":                          "2027-01-07T10:15:30+01:00",
		"+ 2 weeks":                       "2027-01-20T10:15:30+01:00",
		"+1 month":                        "2027-02-06T10:15:30+01:00",
		"2 days, 3 hours and 1 min":       "2027-01-08T13:16:30+01:00",
		"-10 minutes":                     "2027-01-06T10:05:30+01:00",
		"1 day ago":                       "2027-01-05T10:15:30+01:00",
		"+100 years":                      "2127-01-06T10:15:30+01:00",
		"tomorrow":                        "2027-01-07T00:00:00+01:00",
		"tomorrow 09:00":                  "2027-01-07T09:00:00+01:00",
		"Tomorrow at 9:30 PM":             "2027-01-07T21:30:00+01:00",
		"9am tomorrow":                    "2027-01-07T09:00:00+01:00",
		"today noon":                      "2027-01-06T12:00:00+01:00",
		"MONDAY 9AM":                      "2027-01-11T09:00:00+01:00",
		"wed 11:00":                       "2027-01-06T11:00:00+01:00",
		"wednesday 9am":                   "2027-01-13T09:00:00+01:00",
		"next wednesday 11:00":            "2027-01-13T11:00:00+01:00",
		"12am":                            "2027-01-07T00:00:00+01:00",
		"17:00":                           "2027-01-06T17:00:00+01:00",
		"2026-03-05":                      "2026-03-05T00:00:00+01:00",
		"2027/3/5":                        "2027-03-05T00:00:00+01:00",
		"2027-03-05t14:00":                "2027-03-05T14:00:00+01:00",
		"2027-03-05 14:00:07":             "2027-03-05T14:00:07+01:00",
		"2027-03-05 2pm":                  "2027-03-05T14:00:00+01:00",
		"2027-03-05T14:00z":               "2027-03-05T15:00:00+01:00",
		"2027-03-05 14:00:00 -0500":       "2027-03-05T20:00:00+01:00",
		"2027-03-05T14:00:00.250+05:30":   "2027-03-05T09:30:00+01:00",
		"20270305T140000Z":                "2027-03-05T15:00:00+01:00",
		"2027-03-05 14:00 UTC":            "2027-03-05T15:00:00+01:00",
		"2027-03-05 14:00 utc":            "2027-03-05T15:00:00+01:00",
		"monday 9am Asia/Tokyo":           "2027-01-11T01:00:00+01:00",
		"tomorrow 9am america/new_york":   "2027-01-07T15:00:00+01:00",
		"2027-03-05 AMERICA/LOS_ANGELES":  "2027-03-05T09:00:00+01:00",
		"2027-03-28 02:30":                "2027-03-28T03:30:00+02:00",
		"2027-10-31 02:30":                "2027-10-31T02:30:00+02:00",
		"2027.03.05":                      "2027-03-05T00:00:00+01:00",
		"5 March 2027":                    "2027-03-05T00:00:00+01:00",
		"Friday, March 5th, 2027 at 9am":  "2027-03-05T09:00:00+01:00",
		"21st aug 2027, 14:00":            "2027-08-21T14:00:00+02:00",
		"Fri, 05 Mar 2027 09:00:00 GMT":   "2027-03-05T10:00:00+01:00",
		"Fri, 05 Mar 2027 09:00:00 -0500": "2027-03-05T15:00:00+01:00",
		"Mon 2027-07-05 09:00:00 CEST":    "2027-07-05T09:00:00+02:00",
		"Sun 2027-10-31 02:30:00 CET":     "2027-10-31T02:30:00+01:00",
		"2027-10-31 03:00":                "2027-10-31T03:00:00+01:00",
	} {
		if got, err := Parse(expr, wednesday); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("Parse(%q) = %s, %v; want %s", expr, got.Format(time.RFC3339), err, want)
		}
	}
}

func TestParseAcrossChanges(t *testing.T) {
	for _, c := range [][4]string{
		{"Europe/Berlin", "2027-03-27T09:00:00+01:00", "+1 day", "2027-03-28T09:00:00+02:00"},
		{"Europe/Berlin", "2027-03-27T09:00:00+01:00", "+24 hours", "2027-03-28T10:00:00+02:00"},
		{"Europe/Berlin", "2027-10-30T09:00:00+02:00", "+1 day", "2027-10-31T09:00:00+01:00"},
		{"Europe/Berlin", "2027-10-31T02:30:00+01:00", "+10 minutes", "2027-10-31T02:40:00+01:00"},
		{"America/New_York", "2027-03-13T02:30:00-05:00", "+1 day", "2027-03-14T03:30:00-04:00"},
		{"America/New_York", "2027-11-06T01:30:00-04:00", "+1 day", "2027-11-07T01:30:00-04:00"},
		{"America/Santiago", "2027-09-04T12:00:00-04:00", "tomorrow", "2027-09-05T01:00:00-03:00"},
		{"UTC", "2027-01-31T09:00:00Z", "+1 month", "2027-02-28T09:00:00Z"},
	} {
		if got, err := Parse(c[2], in(c[0], c[1])); err != nil || got.Format(time.RFC3339) != c[3] {
			t.Errorf("%v gives %s, %v", c, got.Format(time.RFC3339), err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for expr, want := range map[string]string{
		"03/05/2026": "ambiguous", "5.3.2026 14:00": "ambiguous", "03-05-26": "ambiguous",
		"": "write it like", "soon": "write it like", "30": "write it like", "2027-02-30": "write it like",
		"25:00": "write it like", "tomorrow 9": "write it like", "next": "write it like", "+": "write it like",
		"+101 years": "100 years", "+99999999999999999999 seconds": "100 years", "9999-01-01": "100 years",
		"9am Mars/Olympus": "unknown time zone", "9am PST": "unknown time zone",
		"Mon 2027-03-05 09:00": "is a Friday", "Mon 2027-03-05 09:00 CET": "is a Friday", "2027-03-05 09:00 CEST": "unknown time zone",
		"March 5": "write it like", "31 June 2027": "write it like",
	} {
		if got, err := Parse(expr, wednesday); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, %v; want an error with %q", expr, got, err, want)
		}
	}
}

// nearChange draws an instant within three days of a change of offset.
func nearChange(t *rapid.T) time.Time {
	zone := rapid.SampledFrom([]string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Pacific/Chatham", "Asia/Beirut"}).Draw(t, "zone")
	_, change := in(zone, "2026-01-01T00:00:00Z").AddDate(0, rapid.IntRange(0, 60).Draw(t, "months"), 0).ZoneBounds()
	return change.Add(time.Duration(rapid.IntRange(-3*1440, 3*1440).Draw(t, "minutes")) * time.Minute)
}

// firstShowing finds by brute force when clocks first show face, or pass over it.
func firstShowing(face time.Time, zone *time.Location) (at time.Time, skipped bool) {
	for at = face.Add(-15 * time.Hour).In(zone); clockFace(at).Before(face); {
		at = at.Add(time.Minute)
	}
	return at, !clockFace(at).Equal(face)
}

func TestDaysKeepTheWallClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, days := nearChange(t), rapid.IntRange(1, 4).Draw(t, "days")
		got, err := Parse(fmt.Sprintf("+%d days", days), now)
		face := clockFace(now).AddDate(0, 0, days)
		want, skipped := firstShowing(face, now.Location())
		if skipped {
			// As far past the change as it would have been.
			want = want.Add(face.Sub(clockFace(want.Add(-time.Minute)).Add(time.Minute)))
		}
		if err != nil || !got.Equal(want) {
			t.Fatalf("%v + %d days = %v, %v; want %v", now, days, got, err, want)
		}
	})
}

func TestInstantsSurvivePrinting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		at, now, minutes := nearChange(t), nearChange(t), rapid.IntRange(0, 5000).Draw(t, "minutes")
		if got, err := Parse(strings.ToLower(at.Format(time.RFC3339)), now); err != nil || !got.Equal(at) {
			t.Fatalf("%v reads back as %v, %v", at, got, err)
		}
		if got, _ := Parse(fmt.Sprintf("in %d minutes", minutes), now); got.Sub(now) != time.Duration(minutes)*time.Minute {
			t.Fatalf("%v + %d minutes = %v", now, minutes, got)
		}
		if got, _ := Parse("sunday 2:30", now); !got.After(now) || got.Sub(now) > 170*time.Hour || got.Weekday() != time.Sunday {
			t.Fatalf("the Sunday after %v is %v", now, got)
		}
	})
}

func TestRepeat(t *testing.T) {
	for _, c := range []struct{ spec, from, want string }{
		{"1 day", "2027-03-27T02:30:00+01:00", "03-28 03:30+02,03-29 02:30+02"},
		{"daily", "2027-10-30T02:30:00+02:00", "10-31 02:30+02,11-01 02:30+01"},
		{"30 2 * * *", "2027-03-27T02:30:00+01:00", "03-28 03:30+02,03-29 02:30+02"},
		{"30 2 * * *", "2027-10-30T02:30:00+02:00", "10-31 02:30+02,11-01 02:30+01"},
		{"30 * * * *", "2027-10-31T01:30:00+02:00", "10-31 02:30+02,10-31 02:30+01,10-31 03:30+01"},
		{"30 * * * *", "2027-03-28T00:30:00+01:00", "03-28 01:30+01,03-28 03:30+02"},
		{"0 * 1 1 *", "2027-02-01T00:00:00+01:00", "01-01 00:00+01,01-01 01:00+01"},
		{"1 month", "2027-01-31T09:00:00+01:00", "02-28 09:00+01,03-31 09:00+02"},
		{"every 90m", "2027-01-06T10:00:00+01:00", "01-06 11:30+01,01-06 13:00+01"},
		{"0 9 * * MON-FRI", "2027-01-08T10:00:00+01:00", "01-11 09:00+01,01-12 09:00+01"},
		{"0 9 13 * 7", "2027-01-08T10:00:00+01:00", "01-10 09:00+01,01-13 09:00+01"},
		{"@daily", "2027-01-08T10:00:00+01:00", "01-09 00:00+01"},
		{"CRON_TZ=Asia/Tokyo 0 9 * * *", "2027-01-08T10:00:00+01:00", "01-09 01:00+01"},
	} {
		repeat, err := ParseRepeat(c.spec)
		if err != nil {
			t.Fatal(err)
		}
		anchor := in("Europe/Berlin", c.from)
		at := anchor
		for want := range strings.SplitSeq(c.want, ",") {
			if at = repeat.Next(anchor, at); at.Format("01-02 15:04-07") != want {
				t.Errorf("%q from %s: got %v, want %s", c.spec, c.from, at, want)
			}
		}
	}
	for _, spec := range []string{"", "often", "0s", "0 0 30 2 *", "* * *", "200 years"} {
		if _, err := ParseRepeat(spec); err == nil {
			t.Errorf("%q is accepted", spec)
		}
	}
}

func TestADailyTurnComesOnceEachDay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := nearChange(t).AddDate(0, 0, -4)
		hour, minute := rapid.IntRange(0, 22).Draw(t, "hour"), rapid.IntRange(0, 59).Draw(t, "minute")
		spec := rapid.SampledFrom([]string{"1 day", fmt.Sprintf("%d %d * * *", minute, hour)}).Draw(t, "spec")
		repeat, _ := ParseRepeat(spec)
		anchor := wall(faceMidnight(now).AddDate(0, 0, -30).Add(time.Duration(hour*60+minute)*time.Minute), now.Location())
		at := repeat.Next(anchor, now)
		for range 8 {
			next := repeat.Next(anchor, at)
			if faceMidnight(next).Sub(faceMidnight(at)) != 24*time.Hour {
				t.Fatalf("%q: %v is followed by %v", spec, at, next)
			}
			at = next
		}
	})
}

func TestHours(t *testing.T) {
	for _, c := range [][3]string{
		{"22:00-07:00", "2027-01-06T21:59:59+01:00", "2027-01-06T21:59:59+01:00"},
		{"22:00-07:00", "2027-01-06T22:00:00+01:00", "2027-01-07T07:00:00+01:00"},
		{"10pm – 7am", "2027-01-06T03:00:00+01:00", "2027-01-06T07:00:00+01:00"},
		{"22-7", "2027-01-06T07:00:00+01:00", "2027-01-06T07:00:00+01:00"},
		{"12:00-24:00", "2027-01-06T13:00:00+01:00", "2027-01-07T00:00:00+01:00"},
		{"22:00-07:00", "2027-03-27T23:00:00+01:00", "2027-03-28T07:00:00+02:00"},
		{"22:00-02:30", "2027-03-27T23:00:00+01:00", "2027-03-28T03:30:00+02:00"},
		{"22:00-02:30", "2027-10-31T02:10:00+01:00", "2027-10-31T02:10:00+01:00"},
	} {
		var hours, again Hours
		if err := hours.UnmarshalText([]byte(c[0])); err != nil || again.UnmarshalText([]byte(hours.String())) != nil || again != hours {
			t.Fatalf("%q: %v, and it reads back as %v", c[0], err, again)
		}
		if got := hours.After(in("Europe/Berlin", c[1])).Format(time.RFC3339); got != c[2] {
			t.Errorf("%v gives %s", c, got)
		}
	}
}

func TestDuration(t *testing.T) {
	for written, want := range map[string]time.Duration{"0": 0, "3_600": time.Hour, "90M": 90 * time.Minute, "1 day": 24 * time.Hour, "0.5": time.Second / 2, "-1": -1, "soon": -1, "inf": -1} {
		var d Duration
		if err := d.UnmarshalText([]byte(written)); (err != nil) != (want < 0) || err == nil && d.Duration != want {
			t.Errorf("%q = %v, %v", written, d, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"+30 minutes", "monday 9am Asia/Tokyo", "2027-03-05T14:00+01", "*/5 1-3 * * mon", "22:00-07:00", "1h30m", "Fri, March 5th, 2027 9am CET"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expr string) {
		if at, err := Parse(expr, wednesday); err == nil {
			// Before 1900, Berlin's offset has seconds, which RFC 3339 cannot write.
			if again, err := Parse(at.Format(time.RFC3339Nano), wednesday); at.Year() > 1900 && (err != nil || !again.Equal(at)) {
				t.Fatalf("%q is %v, which reads back as %v, %v", expr, at, again, err)
			}
		}
		if repeat, err := ParseRepeat(expr); err == nil && !repeat.Next(wednesday, wednesday).After(wednesday) {
			t.Fatalf("%q has no next turn", expr)
		}
		var hours Hours
		if hours.UnmarshalText([]byte(expr)) == nil && hours.After(wednesday).Before(wednesday) {
			t.Fatalf("%q ends in the past", expr)
		}
	})
}

// A model copies the times that it is shown.
func TestWhatIsShownCanBeGivenBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "Europe/Dublin"}).Draw(t, "zone")
		now := in(zone, "2027-01-06T10:15:30Z")
		_, change := now.AddDate(0, rapid.IntRange(0, 11).Draw(t, "months"), 0).ZoneBounds()
		if change.IsZero() || change.Year() > 2030 {
			change = now
		}
		want := change.Add(time.Duration(rapid.IntRange(-7200, 7200).Draw(t, "seconds")) * time.Second)
		if got, err := Parse(Stamp(want), now); err != nil || !got.Equal(want) {
			t.Fatalf("%s is read as %s, %v", Stamp(want), got, err)
		}
	})
}
