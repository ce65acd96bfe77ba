package policy

import (
	"fmt"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// The kinds of hold.
const (
	HoldQuiet  = "quiet"
	HoldRetry  = "retry"
	HoldLimit  = "limit"
	HoldBrake  = "brake"
	HoldBudget = "budget"
)

const (
	day = 24 * time.Hour
	// messageFactor widens the brakes for starts that a message caused.
	messageFactor = 10
)

// Usage is what the brakes count.
type Usage struct {
	// Starts and MessageStarts are the Unix times of the last day's agent starts.
	Starts        []int64 `json:"starts,omitzero"`
	MessageStarts []int64 `json:"message_starts,omitzero"`
	// Spent is the cost of the day that ends at SpentUntil.
	Spent      float64   `json:"spent,omitzero"`
	SpentUntil time.Time `json:"spent_until,omitzero"`
}

// Started returns the usage with one more agent start.
func (u Usage) Started(byMessage bool, now time.Time) Usage {
	starts := &u.Starts
	if byMessage {
		starts = &u.MessageStarts
	}
	*starts = append(slices.DeleteFunc(slices.Clone(*starts), func(start int64) bool {
		return start > now.Unix() || now.Sub(time.Unix(start, 0)) > day
	}), now.Unix())
	return u
}

// Paid returns the usage with a cost added to now's day.
func (u Usage) Paid(dollars float64, now time.Time) Usage {
	u.Spent, u.SpentUntil = u.SpentToday(now)+dollars, when.NextMidnight(now)
	return u
}

// SpentToday is the cost of now's day.
func (u Usage) SpentToday(now time.Time) float64 {
	if now.Before(u.SpentUntil) {
		return u.Spent
	}
	return 0
}

// Brakes are the holds that the usage so far puts on the next start.
func Brakes(config chamber.Config, u Usage, byMessage bool, now time.Time) []chamber.Hold {
	var holds []chamber.Hold
	starts, factor, what := u.Starts, 1, "sessions"
	if byMessage {
		starts, factor, what = u.MessageStarts, messageFactor, "sessions for messages"
	}
	for _, brake := range []struct {
		limit     int
		span      time.Duration
		key, name string
	}{{config.MaxSessionsPerHour, time.Hour, "max_sessions_per_hour", "an hour"}, {config.MaxSessionsPerDay, day, "max_sessions_per_day", "a day"}} {
		limit := min(brake.limit, len(starts)+1) * factor
		// A start in the future is from before the clock was set back.
		if limit > 0 && len(starts) >= limit && starts[len(starts)-limit] <= now.Unix() {
			holds = append(holds, chamber.Hold{
				Kind: HoldBrake, Until: time.Unix(starts[len(starts)-limit]+1, 0).Add(brake.span),
				Reason: fmt.Sprintf("the brake of %d %s %s (%s)", limit, what, brake.name, brake.key),
			})
		}
	}
	// Sums of cents are not exact in binary.
	if config.MaxCostPerDay > 0 && u.Spent >= config.MaxCostPerDay-1e-9 {
		holds = append(holds, chamber.Hold{
			Kind: HoldBudget, Until: u.SpentUntil,
			Reason: fmt.Sprintf("the day's budget: %s spent of %s (max_cost_per_day)", Dollars(u.Spent), Dollars(config.MaxCostPerDay)),
		})
	}
	return holds
}

// Dollars writes a cost in cents, and a small one more finely.
func Dollars(cost float64) string {
	if cost > 0 && cost < 0.1 {
		return fmt.Sprintf("$%.4f", cost)
	}
	return fmt.Sprintf("$%.2f", cost)
}

type holds struct {
	byKind map[kind][]chamber.Hold
	quiet  when.Hours
}

func holdsOf(f Facts, now time.Time) holds {
	limit := []chamber.Hold{{Kind: HoldLimit, Until: f.State.LimitedUntil, Reason: "the agent's usage limit"}}
	retry := []chamber.Hold{{Kind: HoldRetry, Until: f.State.Retry.At, Reason: "the pause after a failure"}}
	onMessages := slices.Concat(limit, Brakes(f.Config, f.Usage, true, now))
	onWork := slices.Concat(limit, retry, f.Brakes, Brakes(f.Config, f.Usage, false, now))
	return holds{quiet: f.Config.QuietHours, byKind: map[kind][]chamber.Hold{
		message: onMessages, triedMessage: slices.Concat(onMessages, retry), urgent: onWork, scheduled: onWork,
	}}
}

// move returns the first instant from now on at which c may start a session, and
// the hold that has kept it back until then.
func (h holds) move(c cause, now time.Time) (at time.Time, moved *chamber.Hold) {
	at = when.Latest(c.at, now).In(now.Location())
	for _, hold := range h.byKind[c.kind] {
		if hold.Until.After(at) {
			at, moved = hold.Until.In(now.Location()), &hold
		}
	}
	if end := h.quiet.After(at); c.kind == scheduled && end.After(at) {
		// The owner must hear of a brake also when quiet hours outlast it.
		if at = end; moved == nil || moved.Kind == HoldRetry {
			moved = &chamber.Hold{Kind: HoldQuiet, Until: end, Reason: "quiet hours (" + h.quiet.String() + ")"}
		}
	}
	return at, moved
}

// RetryDelay is the pause after the nth failure in a row.
func RetryDelay(n int) time.Duration {
	delays := []time.Duration{5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour}
	return delays[min(max(n, 1), len(delays))-1]
}

// LimitEnd is when to go on after a usage limit that resets then, if the CLI said.
func LimitEnd(reset, now time.Time) time.Time {
	// No plan's limit lasts longer than a billing month.
	if reset.IsZero() || reset.Sub(now) > 32*day || now.Sub(reset) > time.Minute {
		return now.Add(time.Hour)
	}
	return when.Latest(reset, now).Add(time.Minute)
}

// Why says in a few words what a wake is for, and what has moved it.
func (w Wake) Why() string {
	if len(w.Reasons) == 0 {
		return ""
	}
	why := w.Reasons[0]
	if more := len(w.Reasons) - 1; more > 0 {
		why += ", and " + text.Count(more, "other reason")
	}
	if w.Hold != nil {
		why += ", held back by " + w.Hold.Reason
	}
	return why
}
