package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

// The topics of notices. Each is told once for an occasion.
const (
	ofFailure   = "failure"
	ofRecovery  = "recovery"
	ofBlocked   = "blocked"
	ofComplete  = "complete"
	ofLimit     = "limit"
	ofLongLimit = "long-limit"
	ofSettings  = "settings"
	ofAlert     = "alert"
	// thisRun is the occasion of a topic that is told once until it is cleared.
	thisRun = "told"
)

const (
	failuresBeforeNotice = 3
	longLimit            = 6 * time.Hour
)

func notice(subject, format string, args ...any) chamber.Message {
	return chamber.Message{Subject: subject, Body: fmt.Sprintf(format, args...)}
}

// tell sends a notice, unless it has been sent for this occasion.
func (k *Keeper) tell(ctx context.Context, v *view, topic, occasion string, m chamber.Message) error {
	if v.State.Told[topic] == occasion {
		return nil
	}
	if err := k.Chamber.Update(func(tx *chamber.Tx) error { return tx.Tell(topic, occasion, m) }); err != nil {
		return err
	}
	k.log(v.now(), "told the owner: %s", m.Body)
	k.dispatch(ctx)
	return nil
}

func (k *Keeper) tellOfOutcome(tx *chamber.Tx, s chamber.Session, loginRefused bool, now time.Time) (err error) {
	number := strconv.Itoa(s.Session)
	switch s.Outcome {
	case chamber.Interrupted, chamber.Limited:
		return nil
	case chamber.Crashed, chamber.Timeout:
		inbox, _ := k.Chamber.List(chamber.Inbox)
		if tx.Retry.Failures < failuresBeforeNotice && len(inbox.Entries) == 0 && !loginRefused {
			return nil
		}
		m := notice("The agent is failing", "The agent failed (%d in a row). The likely cause: %s\n\nThe next try is %s, and tries go on at longer intervals. You will hear when it works again.",
			tx.Retry.Failures, s.Error, when.Show(tx.Retry.At, now))
		if loginRefused {
			m.Subject = "The agent's login was refused"
			m.Body += " Log in again or renew the key; after exporting a new key, run `cryo restart`."
		}
		if len(inbox.Entries) > 0 {
			m.Body += " Your message is kept until then."
		}
		return tx.Tell(ofFailure, thisRun, m)
	case chamber.Blocked:
		err = tx.Tell(ofBlocked, thisRun, notice("The agent is blocked", "The agent is blocked: %s", cmp.Or(s.Summary, "it did not say why.")))
	case chamber.Completed:
		err = tx.Tell(ofComplete, number, notice("The job is complete", "The job is complete: %s\n\nNothing will wake until the next `cryo start`.", cmp.Or(s.Summary, "the agent left no summary.")))
		delete(tx.Told, ofBlocked)
	case chamber.Hibernated:
		delete(tx.Told, ofBlocked)
	}
	if tx.Told[ofFailure] != "" {
		err = errors.Join(err, tx.Tell(ofRecovery, number, notice("The agent has recovered", "The agent has recovered: session %d ended properly.", s.Session)))
	}
	for _, topic := range []string{ofFailure, ofLimit, ofLongLimit} {
		delete(tx.Told, topic)
	}
	return err
}

// tellOfHold tells the owner why a session that is wanted does not start.
func (k *Keeper) tellOfHold(ctx context.Context, v *view, due policy.Wake) error {
	now, state := v.now(), v.State
	if state.LimitedUntil.After(now) {
		m := notice("The agent has reached its usage limit", "The agent has reached its usage limit, and goes on %s.", when.Show(state.LimitedUntil, now))
		isLong := state.LimitedUntil.Sub(state.LimitedSince) > longLimit
		switch {
		case len(v.inbox.Entries) > 0 && state.Told[ofLimit] == "":
			if m.Body += " Your messages are kept until then."; isLong {
				if err := k.Chamber.Update(func(tx *chamber.Tx) error { tx.MarkTold(ofLongLimit, thisRun); return nil }); err != nil {
					return err
				}
			}
			return k.tell(ctx, v, ofLimit, thisRun, m)
		case isLong:
			return k.tell(ctx, v, ofLongLimit, thisRun, m)
		}
	}
	if hold := due.Hold; hold != nil && (hold.Kind == policy.HoldBrake || hold.Kind == policy.HoldBudget) {
		// Once a day: an agent that loops meets the brake after every session.
		return k.tell(ctx, v, hold.Kind, now.Format(time.DateOnly), notice("The agent is being held back",
			"The agent has reached %s. The next session waits until %s. To raise the limit, edit cryo.toml and run `cryo reload`; `cryo wake` runs one session now.",
			hold.Reason, when.Show(due.At, now)))
	}
	return nil
}

// tellOfSettings says once that cryo.toml is not what a wake obeys.
func (k *Keeper) tellOfSettings(ctx context.Context, v *view, o offer) error {
	if problem := o.problem(v.record); problem != "" {
		return k.tell(ctx, v, ofSettings, thisRun, notice("The settings are not in force", "%s", problem))
	}
	if v.State.Told[ofSettings] == "" {
		return nil
	}
	return k.Chamber.Update(func(tx *chamber.Tx) error {
		delete(tx.Told, ofSettings)
		return nil
	})
}

// fireAlert writes the dead-man switch's message.
func (k *Keeper) fireAlert(ctx context.Context, v *view) error {
	alert, now := *policy.ArmedAlert(v.Facts), v.now()
	planned := policy.PlannedWake(v.Facts, &alert, v.zone)
	m := notice("Dead-man switch", "%s\n\nThis is the agent's dead-man switch. No session has hibernated since one was expected, %s. The cause: %s.",
		alert.Message, when.Show(planned, now), alertCause(v, planned, now))
	m.AlertAction, m.AlertTarget = alert.Action, alert.Target
	err := k.Chamber.Update(func(tx *chamber.Tx) error {
		v.State = tx.State
		if armed := policy.ArmedAlert(v.Facts); armed == nil || !armed.Since.Equal(alert.Since) {
			return nil // the agent has just hibernated
		}
		alert.Fired = true
		tx.Alert = &alert
		k.log(now, "the dead-man switch fired: %s", alert.Message)
		return tx.Tell(ofAlert, alert.Since.Format(time.RFC3339Nano), m)
	})
	k.dispatch(ctx)
	return err
}

func alertCause(v *view, planned, now time.Time) string {
	state, due := v.State, policy.Decide(v.Facts, now).Wake
	switch {
	case state.Run != nil:
		return fmt.Sprintf("session %d has run for %s and seems to hang", state.Session, when.Length(now.Sub(state.Run.Started)))
	case state.Retry.Failures > 0:
		return fmt.Sprintf("the agent keeps failing (%d in a row): %s", state.Retry.Failures, state.Retry.Cause)
	case due.Hold != nil && due.Hold.Kind != policy.HoldQuiet:
		return "the session is held back by " + due.Hold.Reason
	case v.record.Queued():
		return "the session is still waiting for a slot (max_concurrent_sessions)"
	case v.record.Trouble.Count > 0:
		return "the chamber could not go on: " + v.record.Trouble.Cause
	case planned.Equal(state.Alert.Since) && state.Asleep:
		return "no wake was planned, and nothing woke the agent"
	}
	return "the host was off or asleep"
}
