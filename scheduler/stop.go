package scheduler

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/proc"
)

// stopPatience is longer than a wake needs to end an agent that ignores SIGTERM.
const stopPatience = 20 * time.Second

// Stop ends a running session and removes the chamber's job. All else is kept. It
// works for a chamber that is missing or damaged too.
func (k *Keeper) Stop(ctx context.Context) error {
	if record, err := k.Entry.Record(); err == nil && record.Dir == "" {
		return k.Require()
	}
	release, err := k.controlLock().Wait(ctx)
	if err != nil {
		return err
	}
	defer release()
	return k.stop(ctx)
}

func (k *Keeper) stop(ctx context.Context) error {
	wasActive := false
	// On a full disk, or with a damaged record, the job must go all the same.
	record, unrecorded := k.Entry.Update(func(record *host.Record) error {
		wasActive = record.Active
		record.Active, record.Demand, record.QueuedSince, record.Trouble = false, host.Demand{}, time.Time{}, host.Trouble{}
		record.Problems = host.With(record.Problems, watcherReporter, "")
		return nil
	})
	backend, err := k.Backend(record)
	if err != nil {
		return err
	}
	releaseRun, err := k.endRun(ctx)
	if err != nil {
		return err
	}
	defer releaseRun()
	if err := backend.Remove(ctx, k.Job(record)); err != nil || unrecorded != nil {
		return errors.Join(unrecorded, err)
	}
	// A wake that was killed has left its session open.
	if record, err = k.Entry.Record(); err == nil && record.Agent != nil {
		if err := k.endLeftovers(record); err != nil {
			return err
		}
	}
	if v, err := k.view(); err == nil && v.State.Run != nil {
		_ = k.finishAbandoned(ctx, v) // or the next start does
	}
	if wasActive {
		k.log(k.Now(), "stopped")
	}
	k.dispatch(ctx)
	return nil
}

// endRun ends whichever wake holds the run lock, and takes it.
func (k *Keeper) endRun(ctx context.Context) (release func(), err error) {
	var asked proc.ID
	began := time.Now()
	taken := waitFor(ctx, 2*stopPatience, func() bool {
		wake := k.lastWake()
		if release, err = k.Chamber.RunLock().Try(); release != nil {
			return true
		}
		if time.Since(began) > stopPatience {
			wake.Signal(syscall.SIGKILL)
		} else if wake != asked {
			asked = wake
			wake.Signal(syscall.SIGTERM)
		}
		// A chamber that is gone has no lock to wait for.
		return err != nil && !wake.Alive()
	})
	if !taken {
		return nil, errors.Join(ctx.Err(), fmt.Errorf("something else holds the lock on %s; if the chamber was moved, run `cryo stop --dir OLD-PATH`", k.Chamber.Dir))
	}
	if release == nil {
		release = func() {}
	}
	return release, nil
}

// Cancel stops the chamber and forgets its schedule and its overrides.
func (k *Keeper) Cancel(ctx context.Context) error {
	if err := k.Stop(ctx); err != nil {
		return err
	}
	record, err := k.Entry.Record()
	if err == nil && record.Dir != "" {
		err = k.Entry.Set(func(record *host.Record) { record.Overrides = host.Overrides{} })
	}
	if err != nil {
		return err
	}
	if errors.Is(k.Chamber.Present(), chamber.ErrMissing) {
		return k.Entry.Forget()
	}
	k.log(k.Now(), "cancelled: the schedule and the overrides are forgotten")
	return k.Chamber.Update(func(tx *chamber.Tx) error {
		tx.Forget()
		return nil
	})
}

// Clean stops the chamber and deletes its logs, messages and state, and all that
// the host knows of it. The settings, plan, notes and TODOs stay.
func (k *Keeper) Clean(ctx context.Context) error {
	if err := k.Stop(ctx); err != nil {
		return err
	}
	if err := k.Chamber.Clean(); err != nil && !errors.Is(err, chamber.ErrMissing) {
		return err
	}
	return k.Entry.Forget()
}
