package scheduler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/proc"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/scheduler/policy"
	"cryochamber/units"
)

// deafInterval is how often a chamber is looked at while it cannot be watched.
const deafInterval = time.Minute

// wake is one run of `cryo wake --trigger`.
type wake struct {
	*Keeper
	backend platform.Backend
	job     units.Job
	// releaseSlot is set while the wake holds one of the host's slots.
	releaseSlot func()
	// retired is set once the job has been removed.
	retired bool
}

// Wake does all that is due, arms the timer and returns. It is harmless when
// nothing is due. An error means that it could not arm; any other is reported in
// the chamber and tried again later. binary and backend stand in for a lost record.
func (k *Keeper) Wake(ctx context.Context, binary, backend string) error {
	record, _ := k.Entry.Record()
	if record.Backend == "" {
		record.Binary, record.Backend = binary, backend
	}
	w := &wake{Keeper: k, job: k.Job(record)}
	var err error
	if w.backend, err = k.Backend(record); err != nil {
		return nil // rung by hand for a chamber that was never started
	}
	for {
		next, err := w.turn(ctx)
		if w.retired {
			return err
		}
		again, settleErr := w.backend.Settle(ctx, w.job, next)
		if err = errors.Join(err, settleErr); err != nil && !w.active() {
			return nil // a stop has taken the job away meanwhile
		}
		if err != nil || !again || ctx.Err() != nil {
			return err
		}
	}
}

func (w *wake) active() bool {
	record, err := w.Entry.Record()
	return record.Active || err != nil
}

// turn takes the chamber's run lock, unless another wake already waits for it, and
// works until nothing is due. It returns what it armed.
func (w *wake) turn(ctx context.Context) (time.Time, error) {
	// Without this lock, as on a full disk, wakes only queue up.
	releaseNext := func() {}
	if disk.Exists(w.Entry.Dir) {
		if release, err := disk.FileLock(w.Entry.Path("next.lock")).Try(); release != nil {
			releaseNext = release
		} else if err == nil {
			return time.Time{}, nil // the one that waits has not read the chamber yet
		}
	}
	releaseRun, lockErr := w.Chamber.RunLock().Wait(ctx)
	releaseNext()
	if lockErr == nil {
		defer releaseRun()
	}
	if ctx.Err() != nil {
		return time.Time{}, nil
	}
	w.announce()
	defer w.freeSlot()
	for first := true; ; first = false {
		next, worked, err := w.look(ctx, lockErr, first)
		if ctx.Err() != nil {
			w.armAfterInterruption(ctx)
			return time.Time{}, nil
		}
		if w.retired {
			return time.Time{}, err
		}
		if err != nil {
			if next, err = w.noteTrouble(ctx, err); w.retired || err != nil {
				return time.Time{}, err
			}
		} else if worked {
			continue
		}
		if w.freeSlot(); !w.active() {
			return time.Time{}, nil
		}
		w.dispatch(ctx) // a killed wake may have left a notice behind
		if err := w.backend.Arm(ctx, w.job, next); err != nil {
			return time.Time{}, fmt.Errorf("cannot arm the next wake: %w", err)
		}
		// A timer for an instant that has just passed may never ring.
		if next.IsZero() || when.Now().Before(next) {
			return next, nil
		}
	}
}

// armAfterInterruption is for a SIGTERM that was neither a stop nor a shutdown.
func (w *wake) armAfterInterruption(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if w.active() {
		_ = w.backend.Arm(ctx, w.job, when.Now().Add(2*time.Second))
	}
}

// announce names the process that holds the run lock, for start and stop. It need
// not survive a power cut, since the process does not.
func (w *wake) announce() {
	self, _ := json.Marshal(proc.Identify(os.Getpid()))
	_ = os.WriteFile(w.Entry.Path("wake.json"), self, disk.FileMode)
}

// lastWake is the process that last held the run lock.
func (k *Keeper) lastWake() (id proc.ID) {
	_, _ = disk.ReadJSON(k.Entry.Path("wake.json"), &id)
	return id
}

// look reads the chamber and does one thing that is due. If there is none, it
// returns when to look again.
func (w *wake) look(ctx context.Context, lockErr error, first bool) (next time.Time, worked bool, err error) {
	record, err := w.Entry.Record()
	if err != nil {
		return next, false, err
	}
	if !record.Active {
		return next, false, w.removeJob(ctx)
	}
	if record.Agent != nil && lockErr == nil {
		return next, true, w.endLeftovers(record)
	}
	offer := w.offer(record)
	if record, err = w.acceptQuietly(record, offer); err != nil {
		return next, false, err
	}
	v, err := w.settle(record)
	if err != nil {
		return next, false, err
	}
	read := func() error { return cmp.Or(w.Chamber.Present(), w.Chamber.Sealed(), lockErr, w.read(v)) }
	// Only the last look before a sleep needs the watcher to stand before it reads.
	hurried := first && record.Trouble.Count == 0 && read() == nil && policy.Decide(v.Facts, v.now()).Do == policy.RunSession
	deaf := false
	if !hurried {
		deaf = w.watch(ctx, v)
		if err := read(); err != nil {
			return next, false, err
		}
	}
	if v.State.Run != nil {
		return next, true, w.finishAbandoned(ctx, v)
	}
	if err := errors.Join(w.Chamber.Baseline(v.files), w.tellOfSettings(ctx, v, offer)); err != nil {
		return next, false, err
	}
	next, worked, err = w.act(ctx, v, offer)
	if deaf {
		next = when.Earliest(next, v.now().Add(deafInterval))
	}
	if err == nil && !w.retired {
		err = w.clearTrouble(ctx, v)
	}
	return next, worked || hurried, err
}

// watch reports whether the directories cannot be watched.
func (w *wake) watch(ctx context.Context, v *view) (deaf bool) {
	if len(v.inboxDir) > 0 && w.Chamber.Present() == nil {
		_ = disk.MakeDir(w.Chamber.Path(chamber.InboxDir)) // or nobody could drop a file in it
	}
	problem := ""
	if err := w.backend.Watch(ctx, w.job, slices.Concat(v.inboxDir, v.otherDirs)); err != nil && ctx.Err() == nil {
		problem = "new files are found only once a minute, because the watcher cannot start: " + err.Error()
	}
	if v.record.Problems[watcherReporter] != problem {
		_ = w.Entry.Report(watcherReporter, problem)
	}
	return problem != ""
}

const watcherReporter = "watcher"

func (w *wake) act(ctx context.Context, v *view, offer offer) (next time.Time, worked bool, err error) {
	decision := policy.Decide(v.Facts, v.now())
	if decision.Do != policy.RunSession {
		w.freeSlot()
		if err := w.setQueued(v, false); err != nil {
			return next, false, err
		}
	}
	switch decision.Do {
	case policy.Retire:
		return next, true, w.retire(ctx)
	case policy.FireAlert:
		return next, true, w.fireAlert(ctx, v)
	case policy.RunCheck:
		return next, true, w.runCheck(ctx, v, decision.Check)
	case policy.RunSession:
		if w.releaseSlot == nil {
			if w.releaseSlot, err = w.Host.Slots().Try(); w.releaseSlot == nil && err == nil {
				return w.queue(ctx, v)
			}
		}
		if err == nil {
			err = w.runSession(ctx, v, decision.Wake, offer)
		}
		w.freeSlot() // chambers that wait go first
		return next, true, err
	case policy.Sleep:
	}
	return decision.Next, false, w.tellOfHold(ctx, v, decision.Wake)
}

// retire ends a chamber whose agent has completed the job.
func (w *wake) retire(ctx context.Context) error {
	release, err := w.controlLock().Try()
	if release == nil {
		// A start or a stop is under way, and will see to the job.
		return errors.Join(err, when.Pause(ctx, 10*time.Millisecond))
	}
	defer release()
	v, err := w.view()
	if err != nil || policy.Decide(v.Facts, v.now()).Do != policy.Retire {
		return err
	}
	if err := w.Entry.Set(func(record *host.Record) { record.Active, record.Trouble = false, host.Trouble{} }); err != nil {
		return err
	}
	// Whoever sent a message just now was told that it would be read.
	if inbox, _ := w.Chamber.List(chamber.Inbox); len(inbox.Entries) > 0 && len(v.inboxDir) > 0 {
		return w.Entry.Set(func(record *host.Record) { record.Active = true })
	}
	w.log(v.now(), "the job is complete; nothing will wake")
	w.dispatch(ctx)
	w.retired = true
	return w.backend.Remove(ctx, w.job)
}

// removeJob takes away the job of a chamber that is not active, unless a start or
// a stop is seeing to it.
func (w *wake) removeJob(ctx context.Context) error {
	w.retired = true
	if disk.Exists(w.Entry.Dir) {
		release, err := w.controlLock().Try()
		if release == nil {
			return err
		}
		defer release()
	}
	if w.active() {
		return nil // started again meanwhile, with a ring of its own
	}
	return w.backend.Remove(ctx, w.job)
}
