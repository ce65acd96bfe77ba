package policy

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"cryochamber/internal/chamber"
)

// simulate plays a host whose timer rings exactly at each Next, and an agent that
// hibernates at once. It returns the sessions.
func simulate(f Facts, now, end time.Time, off [2]time.Time, read func() string) (sessions []Wake) {
	for now.Before(end) {
		switch d := Decide(f, now); d.Do {
		case RunSession:
			sessions = append(sessions, d.Wake)
			f.Usage = f.Usage.Started(false, now)
			f.State.Run = &chamber.Run{Started: now, KnownTodo: chamber.HighestTodo(f.Todos)}
			chamber.ServeTodos(f.Todos, f.State.Run, now.Location())
			f.State.FallAsleep(chamber.Sleep{}, time.Time{}, "", now)
			f.Checks.Acknowledge(f.Config.Checks)
			f.State.Run, now = nil, now.Add(time.Second)
		case RunCheck:
			f.Checks.Observe(d.Check, f.Config.Checks[d.Check], chamber.Reading{Digest: read()}, now)
		default:
			if now = d.Next; now.After(off[0]) && now.Before(off[1]) {
				now = off[1]
			}
		}
	}
	return sessions
}

func TestAYear(t *testing.T) {
	for _, every := range []string{"1 day", "30 2 * * *"} {
		for _, urgent := range []bool{false, true} {
			start, end := at("2027-01-01 00:00"), at("2028-01-01 00:00")
			off := [2]time.Time{at("2027-07-01 12:00"), at("2027-07-08 15:00")}
			todo, err := chamber.NewTodo{Text: "daily", At: "02:30", Every: every, Urgent: urgent}.Parse(start)
			if err != nil {
				t.Fatal(err)
			}
			f := asleep(quietNights)
			f.Todos = []chamber.Todo{todo}
			var got, want []string
			for _, wake := range simulate(f, start, end, off, nil) {
				got = append(got, wake.At.Format("01-02 15:04 MST")+" late "+wake.Late.String())
			}
			for day := time.Date(2027, 1, 1, 12, 0, 0, 0, berlin); day.Year() == 2027; day = day.AddDate(0, 0, 1) {
				date, clock, late := day.Format("01-02"), "07:00 "+day.Format("MST"), "0s"
				if urgent {
					clock = "02:30 " + day.Format("MST")
				}
				switch {
				case date >= "07-02" && date < "07-08":
					continue
				case date == "07-08": // the seven missed turns run once, at boot
					clock, late = "15:00 CEST", map[bool]string{false: "152h0m0s", true: "156h30m0s"}[urgent]
				case date == "03-28" && urgent:
					clock = "03:30 CEST"
				case date == "10-31" && urgent:
					clock = "02:30 CEST"
				}
				want = append(want, date+" "+clock+" late "+late)
			}
			if len(want) != 359 || !slices.Equal(got, want) {
				t.Errorf("every %q, urgent %v:\n got %q\nwant %q", every, urgent, got, want)
			}
		}
	}
}

func TestAThousandPollsWithTwoChanges(t *testing.T) {
	start, polls := at("2027-01-01 00:00"), 0
	sessions := simulate(asleep("[checks.ci]\nrun = 'x'\nevery = 60"), start, start.Add(1000*time.Minute), [2]time.Time{}, func() string {
		polls++
		return strconv.Itoa(polls / 400)
	})
	if polls != 1000 || len(sessions) != 2 || sessions[0].Trigger != ByCheck || !sessions[1].At.Equal(start.Add(799*time.Minute)) {
		t.Errorf("%d polls gave %+v", polls, sessions)
	}
}

func TestAStaleCheckWakesOnceForEachStall(t *testing.T) {
	start, polls := at("2027-01-01 00:00"), 0
	sessions := simulate(asleep("[checks.job]\nrun = 'x'\nevery = 60\nstale = '10m'"), start, start.Add(200*time.Minute), [2]time.Time{}, func() string {
		// It makes progress for 50 minutes, stalls for 50, and does both again.
		polls++
		return strconv.Itoa(min(polls, 50) + min(max(polls-100, 0), 50))
	})
	if len(sessions) != 2 || !sessions[0].At.Equal(start.Add(59*time.Minute)) || !sessions[1].At.Equal(start.Add(159*time.Minute)) {
		t.Errorf("got %+v", sessions)
	}
}
