package policy

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"cryochamber/internal/chamber"
	"cryochamber/internal/when"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "3000")
	os.Exit(m.Run())
}

var berlin, _ = when.Zone("Europe/Berlin")

func at(s string) time.Time {
	t, ok := when.Absolute(s, berlin)
	if !ok {
		panic(s)
	}
	return t.In(berlin)
}

func asleep(settings string) Facts {
	config, err := chamber.ParseConfig(settings)
	if err != nil {
		panic(err)
	}
	return Facts{Config: config, State: chamber.State{Asleep: true}, Checks: chamber.Checks{}}
}

const quietNights = `quiet_hours = "22:00-07:00"` + "\n"

func TestDecide(t *testing.T) {
	now := at("2027-01-06 23:00")
	wakeAt := func(s string) func(*Facts) { return func(f *Facts) { f.State.NextWake.Time = at(s) } }
	mail := func(f *Facts) { f.Mail = "m" }
	failing := func(f *Facts) {
		f.State.Asleep, f.State.Retry = false, chamber.Retry{Failures: 4, At: now.Add(5 * time.Minute), Tried: "old"}
	}
	limited := func(f *Facts) { f.State.Asleep, f.State.LimitedUntil = false, now.Add(time.Hour) }
	spent := func(f *Facts) { f.Usage = f.Usage.Paid(0.7, now).Paid(0.1, now) }
	starts := func(n int, byMessage bool) func(*Facts) {
		return func(f *Facts) {
			for range n {
				f.Usage = f.Usage.Started(byMessage, now.Add(-time.Minute))
			}
		}
	}
	todo := func(urgent bool) func(*Facts) {
		return func(f *Facts) { f.Todos = []chamber.Todo{{ID: 1, At: chamber.Instant{Time: now}, Urgent: urgent}} }
	}
	for name, c := range map[string]struct {
		settings      string
		given         []func(*Facts)
		trigger, next string // next is empty for now
	}{
		"a wake ahead":                      {"", []func(*Facts){wakeAt("2027-01-07 09:00")}, ByTimer, "2027-01-07 09:00"},
		"an overdue wake":                   {"", []func(*Facts){wakeAt("2027-01-01")}, ByTimer, ""},
		"a message before the wake":         {"", []func(*Facts){wakeAt("2027-01-07 09:00"), mail}, ByMessage, ""},
		"a wake missed until quiet hours":   {quietNights, []func(*Facts){wakeAt("2027-01-06 21:00")}, ByTimer, "2027-01-07 07:00"},
		"a message in quiet hours":          {quietNights, []func(*Facts){mail}, ByMessage, ""},
		"a TODO in quiet hours":             {quietNights, []func(*Facts){todo(false)}, ByTodo, "2027-01-07 07:00"},
		"an urgent TODO in quiet hours":     {quietNights, []func(*Facts){todo(true)}, ByTodo, ""},
		"a retry":                           {"", []func(*Facts){failing, todo(true)}, ByRetry, "2027-01-06 23:05"},
		"a new message tries at once":       {"", []func(*Facts){failing, mail}, ByMessage, ""},
		"a tried message waits":             {quietNights, []func(*Facts){failing, func(f *Facts) { f.Mail = "old" }}, ByRetry, "2027-01-06 23:05"},
		"a usage limit holds a message":     {"", []func(*Facts){limited, mail}, ByMessage, "2027-01-07 00:00"},
		"the budget holds a message":        {"max_cost_per_day = 0.8", []func(*Facts){spent, mail}, ByMessage, "2027-01-07 00:00"},
		"under the budget":                  {"max_cost_per_day = 0.81", []func(*Facts){spent, mail}, ByMessage, ""},
		"the hourly brake":                  {"max_sessions_per_hour = 2", []func(*Facts){starts(2, false), todo(true)}, ByTodo, "2027-01-06 23:59:01"},
		"the daily brake":                   {"max_sessions_per_day = 2", []func(*Facts){starts(2, false), todo(true)}, ByTodo, "2027-01-07 22:59:01"},
		"a brake that is off":               {"max_sessions_per_hour = 0", []func(*Facts){starts(100, false), todo(true)}, ByTodo, ""},
		"messages have their own brake":     {"max_sessions_per_hour = 2", []func(*Facts){starts(2, false), starts(19, true), mail}, ByMessage, ""},
		"which is ten times as wide":        {"max_sessions_per_hour = 2", []func(*Facts){starts(20, true), mail}, ByMessage, "2027-01-06 23:59:01"},
		"the owner overrides every hold":    {quietNights + "max_cost_per_day = 0.1", []func(*Facts){spent, limited, failing, func(f *Facts) { f.Demand = ByOwner }}, ByOwner, ""},
		"a message comes before completion": {"", []func(*Facts){mail, func(f *Facts) { f.State.Complete = true }}, ByMessage, ""},
	} {
		f := asleep(c.settings)
		for _, given := range c.given {
			given(&f)
		}
		want, action := now, RunSession
		if c.next != "" {
			want, action = at(c.next), Sleep
		}
		if d := Decide(f, now); d.Do != action || d.Wake.Trigger != c.trigger || !d.Next.Equal(want) {
			t.Errorf("%s: got action %d by %q at %v; want %d by %q at %v", name, d.Do, d.Wake.Trigger, d.Next, action, c.trigger, want)
		}
	}
}

func TestLatenessLeavesOutQuietHours(t *testing.T) {
	f := asleep(quietNights)
	f.State.NextWake.Time = at("2027-01-06 23:00")
	if late := Decide(f, at("2027-01-07 07:02")).Wake.Late; late != 2*time.Minute {
		t.Errorf("late by %v", late)
	}
}

func TestAMessageAtNightLeavesScheduledWorkForTheMorning(t *testing.T) {
	f, now := asleep(quietNights), at("2027-01-06 23:30")
	due := chamber.Instant{Time: at("2027-01-06 23:00")}
	f.Mail, f.Todos = "m", []chamber.Todo{{ID: 1, At: due}, {ID: 2, At: due, Urgent: true}}
	wake := Decide(f, now).Wake
	chamber.ServeTodos(f.Todos, &chamber.Run{Started: now, KnownTodo: 2, Quiet: wake.Quiet}, berlin)
	f.Mail = ""
	if then := Decide(f, now).Wake; len(wake.Reasons) != 2 || !then.At.Equal(at("2027-01-07 07:00")) || len(then.Reasons) != 1 {
		t.Errorf("%+v, then %+v", wake, then)
	}
}

func TestAlertDeadline(t *testing.T) {
	f := asleep(quietNights)
	f.State.Alert = &chamber.Alert{Since: at("2027-01-06 12:00")}
	expect := func(want string) {
		t.Helper()
		if got := AlertDeadline(f, berlin); !got.Equal(at(want)) {
			t.Errorf("the deadline is %v, want %s", got, want)
		}
	}
	expect("2027-01-06 13:00")
	f.State.NextWake.Time = at("2027-01-06 23:00")
	expect("2027-01-07 08:00")
	if d := Decide(f, at("2027-01-09 12:00")); d.Do != FireAlert {
		t.Errorf("after a long power cut the action is %d", d.Do)
	}
	f.State.Alert.Fired = true
	if d := Decide(f, at("2027-01-09 12:00")); d.Do != RunSession {
		t.Errorf("once it has fired the action is %d", d.Do)
	}
}

func TestRetriesAndLimits(t *testing.T) {
	var delays []time.Duration
	for n := 1; n <= 8; n++ {
		delays = append(delays, RetryDelay(n)/time.Second)
	}
	if !slices.Equal(delays, []time.Duration{5, 15, 60, 300, 900, 3600, 21600, 21600}) {
		t.Errorf("the delays are %d", delays)
	}
	now := at("2027-01-06 12:00")
	for reset, want := range map[time.Time]string{{}: "2027-01-06 13:00", at("2027-01-06 18:41"): "2027-01-06 18:42", at("2027-01-05"): "2027-01-06 13:00"} {
		if got := LimitEnd(reset, now); !got.Equal(at(want)) {
			t.Errorf("a reset at %v ends at %v", reset, got)
		}
	}
}

// anyChamber draws facts and a time, around a DST change in either direction.
func anyChamber(t *rapid.T) (Facts, time.Time) {
	change := at(rapid.SampledFrom([]string{"2027-03-28 02:00", "2027-10-31 02:00"}).Draw(t, "change"))
	instant := func(label string) time.Time {
		return change.Add(time.Duration(rapid.IntRange(-2000, 2000).Draw(t, label)) * time.Minute)
	}
	perhaps := func(label string) time.Time {
		if rapid.Bool().Draw(t, "has "+label) {
			return instant(label)
		}
		return time.Time{}
	}
	now := instant("now")
	f := asleep(rapid.SampledFrom([]string{"", quietNights, `quiet_hours = "01:00-02:30"`, `quiet_hours = "02:15-02:45"`}).Draw(t, "quiet"))
	f.Config.MaxSessionsPerHour, f.Config.MaxCostPerDay = rapid.IntRange(0, 3).Draw(t, "brake"), float64(rapid.IntRange(0, 2).Draw(t, "budget"))
	f.State.NextWake.Time, f.FilesChanged = perhaps("wake"), rapid.Bool().Draw(t, "files")
	f.Mail = rapid.SampledFrom([]string{"", "", "new", "tried"}).Draw(t, "mail")
	if retry := perhaps("retry"); !retry.IsZero() {
		f.State.Asleep, f.State.Retry = false, chamber.Retry{Failures: 1, At: retry, Tried: "tried"}
	}
	if f.State.LimitedUntil = perhaps("limit"); !f.State.LimitedUntil.IsZero() {
		f.State.Asleep = false
	}
	for id := range rapid.IntRange(0, 3).Draw(t, "todos") {
		f.Todos = append(f.Todos, chamber.Todo{ID: id + 1, At: chamber.Instant{Time: perhaps("todo")}, Urgent: rapid.Bool().Draw(t, "urgent"), Done: rapid.Bool().Draw(t, "done")})
	}
	for i := rapid.IntRange(0, 4).Draw(t, "starts"); i > 0; i-- {
		f.Usage = f.Usage.Started(false, now.Add(-time.Duration(i)*17*time.Minute))
	}
	f.Usage = f.Usage.Paid(float64(rapid.IntRange(0, 2).Draw(t, "spent")), now)
	return f, now
}

func TestASleepEndsExactlyAtNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, now := anyChamber(t)
		d := Decide(f, now)
		wanted := f.Mail != "" || f.FilesChanged || !f.State.Asleep || !f.State.NextWake.IsZero() || slices.ContainsFunc(f.Todos, chamber.Todo.Pending)
		if wanted == d.Next.IsZero() {
			t.Fatalf("work is wanted: %v, but the next look is %v", wanted, d.Next)
		}
		if d.Do != Sleep || d.Next.IsZero() {
			return
		}
		if !d.Next.After(now) {
			t.Fatalf("it sleeps until %v, which has passed", d.Next)
		}
		early := now.Add(time.Duration(rapid.Int64Range(0, int64(d.Next.Sub(now))-1).Draw(t, "early")))
		if again := Decide(f, early); again.Do != Sleep || !again.Next.Equal(d.Next) {
			t.Fatalf("a ring at %v changes the plan from %v to %+v", early, d.Next, again)
		}
		if then := Decide(f, d.Next); then.Do != RunSession {
			t.Fatalf("at %v it still says %+v", d.Next, then)
		}
	})
}

func TestNoSessionBreaksAHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, now := anyChamber(t)
		if Decide(f, now).Do != RunSession {
			return
		}
		urgent := slices.ContainsFunc(f.Todos, func(todo chamber.Todo) bool { return todo.Pending() && todo.Urgent && !todo.At.After(now) })
		lastHour := 0
		for _, start := range f.Usage.Starts {
			if now.Unix()-start <= 3600 {
				lastHour++
			}
		}
		for broken, is := range map[string]bool{
			"the usage limit": f.State.LimitedUntil.After(now),
			"the budget":      f.Config.MaxCostPerDay > 0 && f.Usage.Spent >= f.Config.MaxCostPerDay,
			"the retry pause": f.State.Retry.At.After(now) && f.Mail != "new",
			"quiet hours":     f.Config.QuietHours.After(now).After(now) && f.Mail == "" && !urgent,
			"the brake":       f.Config.MaxSessionsPerHour > 0 && lastHour >= f.Config.MaxSessionsPerHour && f.Mail == "",
		} {
			if is {
				t.Fatalf("a session starts against %s", broken)
			}
		}
	})
}
