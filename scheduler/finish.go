package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/notify"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
	"cryochamber/session"
	"cryochamber/session/agents"
)

// spent is what this round used, where a CLI reports the whole conversation's.
func (r *round) spent(report agents.Report) (tokens *int64, cost *float64) {
	if tokens, cost = report.Tokens, report.CostUSD; r.resume.ID == "" {
		return tokens, cost
	}
	traits := r.command.Traits()
	if traits.TokensAccumulate && tokens != nil && *tokens >= r.resume.Tokens {
		tokens = new(*tokens - r.resume.Tokens)
	}
	if traits.CostAccumulates && cost != nil && *cost >= r.resume.CostUSD {
		cost = new(*cost - r.resume.CostUSD)
	}
	return tokens, cost
}

// conversation is the one that a later round could resume.
func (r *round) conversation(report agents.Report) chamber.Conversation {
	c := r.resume
	if c.ID = cmp.Or(report.Conversation, c.ID); c.ID == "" {
		return c
	}
	// A run that failed at once reports nothing, or zero, and the totals stand.
	if c.Agent = r.agentKey(); report.Tokens != nil && *report.Tokens > 0 {
		c.Tokens = *report.Tokens
	}
	if report.CostUSD != nil && *report.CostUSD > 0 {
		c.CostUSD = *report.CostUSD
	}
	return c
}

func (r *round) countFollowUp(now time.Time) error {
	return r.Entry.Set(func(record *host.Record) {
		record.Ledger = host.Ledger(policy.Usage(record.Ledger).Started(true, now))
	})
}

// finish records the round. survivor is set if one of its processes still lives.
func (r *round) finish(ctx context.Context, result session.Result, survivor error) error {
	// The record is written also on the way to a shutdown.
	ctx = context.WithoutCancel(ctx)
	state := r.stateNow()
	r.settleWork(state.Run.Hibernate)
	end := ending{result: result, run: state.Run, conversation: r.conversation(result.Report)}
	end.tokens, end.cost = r.spent(result.Report)
	hide := redactor(r.Config, r.env).Redact
	for _, denied := range result.Report.Denied {
		end.denied = append(end.denied, text.Line(hide(denied), 200))
	}
	end.result.Cause = hide(result.Cause)
	err := r.Entry.Set(func(record *host.Record) {
		if end.cost != nil {
			record.Ledger = host.Ledger(policy.Usage(record.Ledger).Paid(*end.cost, r.now()))
		}
		if survivor == nil {
			r.holdEdit(record)
		}
	})
	err = errors.Join(err, r.conclude(ctx, r.view, end))
	r.passOn(ctx)
	return errors.Join(err, survivor)
}

// endLeftovers ends what a killed wake had started.
func (k *Keeper) endLeftovers(record host.Record) error {
	if err := session.EndLeftovers(record.Agent.Token, record.Agent.Process); err != nil {
		return err
	}
	return k.Entry.Set(k.holdEdit)
}

// finishAbandoned records a session whose wake did not live to do it.
func (k *Keeper) finishAbandoned(ctx context.Context, v *view) error {
	result := session.Result{Cause: "the session was cut off: the host lost power, or its wake was killed"}
	if !v.record.Active {
		result.Ending = session.Cancelled
	}
	err := k.conclude(ctx, v, ending{result: result, run: v.State.Run})
	k.dispatch(ctx)
	return err
}

// ending is all that is known of a round that is over.
type ending struct {
	result       session.Result
	run          *chamber.Run
	conversation chamber.Conversation
	tokens       *int64
	cost         *float64
	denied       []string
}

func (e ending) failed(kind agents.FailureKind) bool {
	failure := e.result.Report.Failure
	return failure != nil && failure.Kind == kind && (e.result.Ending == session.Exited || e.result.Ending == session.Stalled)
}

func (e ending) outcome(config chamber.Config) chamber.Outcome {
	switch h := e.run.Hibernate; {
	case h != nil && h.Exit != 0:
		return chamber.Blocked
	case h != nil && h.Complete && !config.Ongoing:
		return chamber.Completed
	case h != nil:
		return chamber.Hibernated
	case e.result.Ending == session.Cancelled:
		return chamber.Interrupted
	case e.failed(agents.UsageLimit):
		return chamber.Limited
	case e.result.Ending == session.TimedOut:
		return chamber.Timeout
	}
	return chamber.Crashed
}

// record is the session with this round added to it.
func (e ending) record(state chamber.State, outcome chamber.Outcome, now time.Time) chamber.Session {
	s := chamber.Session{Session: state.Session, Trigger: e.run.Trigger, Started: e.run.Started}
	if e.run.Continues && state.Last != nil && state.Last.Session == state.Session {
		s = *state.Last
	}
	s.Ended, s.Outcome, s.Rounds = now, outcome, s.Rounds+1
	s.Tokens, s.CostUSD = chamber.Sum(s.Tokens, e.tokens), chamber.Sum(s.CostUSD, e.cost)
	if h := e.run.Hibernate; h != nil {
		s.Summary = cmp.Or(h.Summary, s.Summary)
	} else if outcome != chamber.Interrupted {
		s.Error = text.Line(e.result.Cause, 500)
	}
	return s
}

// conclude closes the run in the chamber's state, and tells the owner what it must.
func (k *Keeper) conclude(ctx context.Context, v *view, e ending) error {
	now, outcome := v.now(), e.outcome(v.Config)
	var record chamber.Session
	var retryAt time.Time
	err := k.Chamber.Update(func(tx *chamber.Tx) error {
		record = e.record(tx.State, outcome, now)
		tx.Run, tx.Conversation, tx.Denied = nil, e.conversation, e.denied
		// A message that was shown after the last hibernate is not dealt with either.
		tx.Repeats = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(tx.Repeats, maps.Keys(e.run.Shown)))))
		if h := e.run.Hibernate; h == nil {
			e.fallShort(&tx.State, outcome, record.Error, now)
			retryAt = when.Latest(tx.Retry.At, tx.LimitedUntil)
		} else if tx.Asleep, tx.Complete = true, outcome == chamber.Completed; !h.Parked {
			tx.WindowUntil = h.Until
		}
		if tx.Complete {
			tx.Alert = nil
		}
		if err := tx.Record(record); err != nil {
			return err
		}
		// A notice that cannot be written must not leave the run open.
		if err := k.tellOfOutcome(tx, record, e.failed(agents.LoginRefused), now); err != nil {
			k.log(now, "cannot write a notice: %v", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	k.log(now, "%s", describe(record, now.Sub(e.run.Started), retryAt, now))
	if e.run.Hibernate != nil && outcome != chamber.Blocked {
		k.heartbeat(ctx, v.Config, notify.BeatSuccess)
	} else if outcome != chamber.Interrupted && outcome != chamber.Limited {
		k.heartbeat(ctx, v.Config, notify.BeatFail)
	}
	return nil
}

// fallShort notes a round that ended without a hibernate. A session stays owed.
func (e ending) fallShort(state *chamber.State, outcome chamber.Outcome, cause string, now time.Time) {
	state.Asleep = false
	// An agent that sets its switch and then crashes must not push the deadline on.
	if state.Alert == nil && e.run.Alert != nil {
		state.Alert = e.run.Alert
		state.Alert.Since = now
	}
	switch outcome {
	case chamber.Interrupted:
		state.Retry.At = time.Time{}
	case chamber.Limited:
		state.LimitedSince = when.Earliest(state.LimitedSince, now)
		state.LimitedUntil = policy.LimitEnd(e.result.Report.Failure.Reset, now)
	default:
		failures := state.Retry.Failures + 1
		state.LimitedSince, state.LimitedUntil = time.Time{}, time.Time{}
		state.Retry = chamber.Retry{Failures: failures, At: now.Add(policy.RetryDelay(failures)), Cause: cause, Tried: e.run.Inbox}
	}
}

func describe(s chamber.Session, took time.Duration, retryAt, now time.Time) string {
	event := fmt.Sprintf("session %d %s after %s", s.Session, s.Outcome, when.Length(took))
	if s.Tokens != nil {
		event += fmt.Sprintf(", %d tokens", *s.Tokens)
	}
	if s.CostUSD != nil {
		event += ", " + policy.Dollars(*s.CostUSD)
	}
	if retryAt.After(now) {
		event += "; next try " + when.Show(retryAt, now)
	}
	if s.Error != "" {
		event += ": " + s.Error
	}
	return event
}
