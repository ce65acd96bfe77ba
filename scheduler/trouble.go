package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"cryochamber/internal/chamber"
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
		return now.Add(blindRetry), nil //nolint:nilerr // it has been printed, and the timer is all that is left
	}
	if missing && now.Sub(t.Since) > missingPatience {
		w.retired = true
		return time.Time{}, errors.Join(w.Entry.Forget(), w.backend.Remove(ctx, w.job))
	}
	if isNew {
		w.log(now, "cannot go on: %s; next try %s", cause, when.Show(t.Retry, now))
	}
	if !t.Told && (!missing || t.Count >= missingLooks) {
		notice := chamber.Message{
			From: "cryo", Notice: true, Subject: "The chamber cannot go on", Key: fmt.Sprintf("trouble-%d", t.Since.UnixMilli()),
			Body: fmt.Sprintf("%s\n\nIt is tried again by itself, and goes on once this is mended.", cause),
		}
		if w.tellAnyway(ctx, notice) {
			_ = w.Entry.Set(func(record *host.Record) { record.Trouble.Told = true })
		}
	}
	return t.Retry, nil
}

// tellAnyway sends a notice without the chamber's state, and if need be without
// the chamber. It reports whether that worked.
func (w *wake) tellAnyway(ctx context.Context, notice chamber.Message) bool {
	if _, err := w.Chamber.Post(chamber.Outbox, notice); err != nil && !errors.Is(err, chamber.ErrDuplicate) {
		return w.dispatchUnstored(ctx, notice)
	}
	w.dispatch(ctx)
	return true
}

func (w *wake) clearTrouble(ctx context.Context, v *view) error {
	// Reading worked, but the trouble may have been in writing.
	if err := w.Chamber.Writable(); err != nil {
		return err
	}
	if err := w.Entry.Set(func(record *host.Record) { record.Trouble = host.Trouble{} }); err != nil {
		return err
	}
	if w.log(v.now(), "the chamber works again"); v.record.Trouble.Told {
		w.tellAnyway(ctx, chamber.Message{From: "cryo", Notice: true, Subject: "The chamber works again", Body: "The chamber works again. What stopped it: " + v.record.Trouble.Cause})
	}
	return nil
}
