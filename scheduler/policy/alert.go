package policy

import (
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/when"
)

// ArmedAlert is the dead-man switch that can still fire, or nil.
func ArmedAlert(f Facts) *chamber.Alert {
	state := f.State
	if state.Alert != nil && state.Alert.Fired {
		return nil
	}
	// With no time limit, a session that hangs has no end to count from.
	if run := state.Run; state.Alert == nil && run != nil && run.Hibernate == nil && f.Config.MaxSessionDuration.Duration == 0 {
		return run.Alert
	}
	return state.Alert
}

// PlannedWake is the wake that an alert waits for, as moved by quiet hours.
// Without one it is the end of the session that set the alert.
func PlannedWake(f Facts, alert *chamber.Alert, zone *time.Location) time.Time {
	if !alert.Planned.IsZero() {
		return alert.Planned
	}
	causes := todoCauses(f.Todos)
	if !f.State.NextWake.IsZero() {
		causes = append(causes, cause{kind: scheduled, at: f.State.NextWake.Time})
	}
	var planned time.Time
	for _, c := range causes {
		at, _ := holds{quiet: f.Config.QuietHours}.move(c, alert.Since.In(zone))
		planned = when.Earliest(planned, at)
	}
	return when.Latest(planned, alert.Since)
}

// AlertDeadline is when the dead-man switch fires; zero if none is armed.
func AlertDeadline(f Facts, zone *time.Location) time.Time {
	alert := ArmedAlert(f)
	if alert == nil {
		return time.Time{}
	}
	return PlannedWake(f, alert, zone).Add(f.Config.AlertGrace.Duration)
}
