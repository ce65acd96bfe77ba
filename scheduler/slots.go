package scheduler

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

// queue waits for a slot. The chamber is read again afterwards, as time has passed.
func (w *wake) queue(ctx context.Context, v *view) (next time.Time, worked bool, err error) {
	if err := w.setQueued(v, true); err != nil {
		return next, false, err
	}
	if deadline := policy.AlertDeadline(v.Facts, v.zone); !deadline.IsZero() {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, deadline.Sub(when.Now()))
		defer cancel()
	}
	w.releaseSlot, err = w.Host.Slots().Wait(ctx)
	if errors.Is(err, host.ErrQueueFull) {
		return when.Now().Add(queueRetry(when.Now().Sub(v.record.QueuedSince))), false, nil
	}
	if ctx.Err() != nil {
		err = nil
	}
	return next, true, err
}

// longestQueueRetry bounds queueRetry.
const longestQueueRetry = 10 * time.Minute

// queueRetry is when a wake that a full queue turned away comes back. It is spread out, or
// all would come together, and grows, or hundreds would keep the host busy with asking.
func queueRetry(waited time.Duration) time.Duration {
	const least = 5 * time.Second
	return least + rand.N(min(25*time.Second+max(waited, 0)/4, longestQueueRetry-least))
}

func (w *wake) setQueued(v *view, queued bool) error {
	if v.record.Queued() == queued {
		return nil
	}
	if v.record.QueuedSince = (time.Time{}); queued {
		v.record.QueuedSince = v.now()
	}
	return w.Entry.Set(func(record *host.Record) { record.QueuedSince = v.record.QueuedSince })
}

func (w *wake) freeSlot() {
	if w.releaseSlot != nil {
		w.releaseSlot()
		w.releaseSlot = nil
	}
}
