package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

const (
	// missingPatience is how long a missing chamber keeps its job.
	missingPatience = 7 * 24 * time.Hour
	// A disk that mounts late is not worth a notice before this many looks.
	missingLooks = 4
	// blindRetry is the pause when not even host state can be written.
	blindRetry = time.Minute
)

// noteTrouble counts a wake that could not do its work, in host state since the
// chamber may be unwritable, and returns when to try again.
func (w *wake) noteTrouble(ctx context.Context, cause error) (time.Time, error) {
	fmt.Fprintln(os.Stderr, "cryo:", cause)
	now, missing, isNew := w.Now(), errors.Is(w.Chamber.Present(), chamber.ErrMissing), false
	record, err := w.Entry.Update(func(record *host.Record) error {
		t := &record.Trouble
		if t.Count == 0 || t.Missing != missing {
			*t = host.Trouble{Since: now, Missing: missing}
		}
		// An early ring is no further failure.
		if isNew = !now.Before(t.Retry); isNew {
			t.Count++
			t.Retry = now.Add(policy.RetryDelay(t.Count))
		}
		t.Cause = cause.Error()
		return nil
	})
	t := record.Trouble
	if err != nil || t.Count == 0 {
		t = host.Trouble{Since: now, Retry: now.Add(blindRetry), Missing: missing}
	}
	if missing && now.Sub(t.Since) > missingPatience {
		w.retired = true
		return time.Time{}, errors.Join(w.Entry.Forget(), w.backend.Remove(ctx, w.job))
	}
	if isNew {
		w.log(now, "cannot go on: %s; next try %s", cause, when.Show(t.Retry, now))
	}
	// The mark comes first: with no way to keep it, every retry would tell again.
	if (!missing || t.Count >= missingLooks) && !disk.Exists(w.troubleMark()) && os.WriteFile(w.troubleMark(), nil, disk.FileMode) == nil {
		if !w.tellAnyway(ctx, notice("The chamber cannot go on", "%s\n\nIt is tried again by itself, and goes on once this is mended.", cause)) {
			_ = disk.Remove(w.troubleMark())
		}
	}
	return t.Retry, nil
}

// troubleMark is there once the owner has been told. It is empty, so that it can
// be made on a full disk.
func (k *Keeper) troubleMark() string { return k.Entry.Path("told") }

// tellAnyway sends a notice without the chamber's state, and if need be without
// the chamber. It reports whether that worked.
func (w *wake) tellAnyway(ctx context.Context, m chamber.Message) bool {
	m.From, m.Notice, m.Key = "cryo", true, fmt.Sprintf("trouble-%d", when.Now().UnixMicro())
	if _, err := w.Chamber.Post(chamber.Outbox, m); err != nil {
		return w.dispatchUnstored(ctx, m)
	}
	w.dispatch(ctx)
	return true
}

// clearTrouble ends a run of trouble, if there was one, after a look that worked.
func (w *wake) clearTrouble(ctx context.Context, v *view) error {
	told := disk.Exists(w.troubleMark())
	if v.record.Trouble.Count == 0 && !told {
		return nil
	}
	// Reading worked, but the trouble may have been in writing.
	if err := w.writable(); err != nil {
		return err
	}
	if err := errors.Join(w.Entry.Set(func(record *host.Record) { record.Trouble = host.Trouble{} }), disk.Remove(w.troubleMark())); err != nil {
		return err
	}
	if w.log(v.now(), "the chamber works again"); told {
		w.tellAnyway(ctx, notice("The chamber works again", "The chamber works again."))
	}
	return nil
}

// writable says why a wake could not store its work, in the chamber or in host state.
func (k *Keeper) writable() error {
	if err := disk.Probe(k.Chamber.Dir); err != nil || !disk.Exists(k.Entry.Dir) {
		return err
	}
	return disk.Probe(k.Entry.Dir)
}
