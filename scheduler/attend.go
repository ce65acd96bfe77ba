package scheduler

import (
	"context"
	"os"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

// restoreAfter lets a deletion finish first: `git clean` is to be undone, and the
// owner's `rm -r` of the whole chamber is not.
const restoreAfter = 300 * time.Millisecond

// attend is the wake's work while the agent runs: it passes on what the agent has
// sent, fires a due alert, and decides when a parked hibernate returns.
func (r *round) attend(ctx context.Context, blocked bool) (*chamber.Hibernate, time.Time) {
	if !disk.Exists(r.Chamber.Path(chamber.StateFile)) {
		if r.goneSince.IsZero() {
			r.goneSince = time.Now()
		}
		if time.Since(r.goneSince) < restoreAfter {
			return r.latest.Run.Hibernate, when.Now().Add(restoreAfter)
		}
	}
	state := r.stateNow()
	hibernate := state.Run.Hibernate
	r.passOn(ctx)
	r.settleWork(hibernate)
	facts := r.Facts
	facts.State = state
	next := policy.AlertDeadline(facts, r.zone)
	if !next.IsZero() && !next.After(when.Now()) {
		during := *r.view
		during.Facts = facts
		_ = r.fireAlert(ctx, &during) // tried again at the next look
		next = time.Time{}
	}
	if hibernate != nil && hibernate.Parked && hibernate.Release == "" && blocked {
		return r.attendParked(ctx, hibernate, next)
	}
	return hibernate, next
}

// stateNow is the state of this round, whatever the agent has done to the files.
func (r *round) stateNow() chamber.State {
	r.goneSince = time.Time{}
	if dir, err := os.Stat(r.Chamber.Dir); err == nil && os.SameFile(dir, r.dir) && !disk.Exists(r.Chamber.Path(chamber.StateFile)) {
		if r.Chamber.Restore(r.latest) == nil {
			r.log(r.now(), "timer.json was deleted during the session, and has been put back")
			if record, err := r.Entry.Record(); err == nil && !disk.Exists(r.Chamber.Path(chamber.ConfigFile)) {
				_ = r.Chamber.SaveConfig(record.Settings)
			}
		}
	}
	if state, err := r.Chamber.State(); err == nil && state.Run != nil && state.Run.Token == r.token {
		r.latest = state
	}
	return r.latest
}

// passOn hands new outbox messages to the courier.
func (r *round) passOn(ctx context.Context) {
	if sent, err := r.Chamber.Sent(); err == nil && sent != r.sent {
		r.sent = sent
		r.dispatch(ctx)
	}
}

// settleWork marks the changed files and checks as dealt with, once for each hibernate.
func (r *round) settleWork(hibernate *chamber.Hibernate) {
	if hibernate == nil || hibernate.Count == r.settled {
		return
	}
	// If either fails, the next session is shown the same changes again.
	r.settled = hibernate.Count
	serves := r.latest.Run.Serves(false)
	if serves || !r.FilesChanged {
		_ = r.Chamber.FilesSeen(r.files, r.now())
	}
	if checks, err := r.Chamber.Checks(r.Config); err == nil && serves && checks.Acknowledge(r.Config.Checks) {
		_ = r.Chamber.SaveChecks(checks)
	}
}

// attendParked releases the blocked call for a message, for due work, or at the end
// of its window. Until then the agent takes no slot.
func (r *round) attendParked(ctx context.Context, parked *chamber.Hibernate, next time.Time) (*chamber.Hibernate, time.Time) {
	r.freeSlot()
	release := chamber.ForSleep
	v, err := r.Keeper.view()
	if now := r.now(); err == nil && now.Before(parked.Until) {
		decision := policy.Decide(v.Facts, now)
		switch {
		case decision.Do == policy.Sleep || decision.Do == policy.FireAlert:
			_ = r.tellOfHold(ctx, v, decision.Wake)
			return parked, when.Earliest(next, decision.Next, parked.Until)
		case decision.Do == policy.RunSession && decision.Wake.OnlyMessage:
			// With no slot free, the message queues for a session of its own.
			if r.releaseSlot, _ = r.Host.Slots().Try(); r.releaseSlot != nil && r.countFollowUp(now) == nil {
				release = chamber.ForMessage
			}
		}
	}
	_ = r.Chamber.Update(func(tx *chamber.Tx) error {
		if run := tx.Run; run != nil && run.Hibernate != nil && run.Hibernate.Count == parked.Count {
			if run.Hibernate.Release = release; release == chamber.ForMessage {
				run.Carried = tx.NextWake.Time
				r.log(r.now(), "session %d goes on: a message came in its reply window", r.number)
			}
			parked = run.Hibernate
		}
		return nil
	})
	return parked, next
}
