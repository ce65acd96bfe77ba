package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/notify"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/scheduler/policy"
	"cryochamber/units"
)

const (
	deliveryReporter = "delivery"
	// longestDeliveryWait is shorter than a session's, since a try costs no tokens.
	longestDeliveryWait = 15 * time.Minute
	// parcelLifetime is the age from which a parcel that fails is given up.
	parcelLifetime = 7 * 24 * time.Hour
	// failuresBeforeProblem lets one hiccup pass unreported.
	failuresBeforeProblem = 2
	// maxSkips is how many parcels one try may pass over, lest it is they that are refused.
	maxSkips = 2
)

// Deliver is one run of the chamber's delivery job: it tries what is due, and arms
// the next try or removes the job. An error has the OS run it again.
func (k *Keeper) Deliver(ctx context.Context) error {
	installed := courierJob{Backend: platform.Detect()}
	if !disk.Exists(k.queueFile()) {
		return k.removeCourier(ctx, installed) // the chamber has been forgotten
	}
	if q, _ := k.readQueue(); q.Job != (courierJob{}) {
		installed = q.Job
	}
	backend, job, err := k.openCourier(installed)
	if err != nil {
		return err
	}
	k.adoptSavedEnv()
	for again := true; again && err == nil; {
		if err = k.serveChannels(ctx); err == nil {
			again, err = k.restCourier(ctx, backend, job, installed)
		}
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	_ = k.Entry.Report(deliveryReporter, "notifications cannot be sent: "+err.Error()) // the disk may be the cause
	next := when.Now().Add(time.Minute)
	if armErr := backend.Arm(ctx, job, next); armErr != nil {
		return errors.Join(err, armErr)
	}
	_, err = backend.Settle(ctx, job, next)
	return err
}

// serveChannels works on all channels at once, so that a slow one holds up no other.
// It keeps looking for parcels meanwhile: some back ends start no run beside this one.
func (k *Keeper) serveChannels(ctx context.Context) error {
	record, q, err := k.courierState()
	if err != nil {
		return err
	}
	config, err := k.courierSettings(record)
	if err != nil {
		return err
	}
	reachable := len(config.Notify) > 0 || record.Chat
	type result struct {
		key string
		err error
	}
	busy, results := map[string]bool{}, make(chan result)
	startIdle := func() {
		for key, c := range q.channels(config) {
			if !busy[key] && q.Outages[key].isOver(when.Now()) {
				busy[key] = true
				go func() { results <- result{key, k.serve(ctx, config, c, reachable)} }()
			}
		}
	}
	look := time.NewTicker(time.Second)
	defer look.Stop()
	for startIdle(); len(busy) > 0; {
		select {
		case r := <-results:
			delete(busy, r.key)
			err = errors.Join(err, r.err)
		case <-look.C:
			if err == nil && ctx.Err() == nil {
				q, err = k.readQueue()
				startIdle()
			}
		}
	}
	return errors.Join(err, ctx.Err())
}

// serve makes tries on a channel while one is due, unless another run is at it.
// That run looks again after it lets go, so no parcel is stranded.
func (k *Keeper) serve(ctx context.Context, config chamber.Config, c channel, reachable bool) error {
	due := func() (queue, bool, error) {
		q, err := k.readQueue()
		return q, err == nil && ctx.Err() == nil && len(q.waiting(config, c.key)) > 0 && q.Outages[c.key].isOver(when.Now()), err
	}
	for {
		if _, ok, err := due(); !ok {
			return err
		}
		release, err := disk.FileLock(k.Entry.Path("channel-" + c.key + ".lock")).Try()
		if release == nil {
			return err
		}
		q, ok, err := due()
		if ok {
			err = k.try(ctx, c, q.waiting(config, c.key), q.Outages[c.key].Failures, reachable)
		}
		if release(); err != nil {
			return err
		}
	}
}

// isOver reports whether it is time for a try. A clock that was set back does not put it off.
func (o outage) isOver(now time.Time) bool {
	return !o.Retry.After(now) || o.Retry.Sub(now) > longestDeliveryWait
}

// try sends parcels through a channel in order, and records how that went.
func (k *Keeper) try(ctx context.Context, c channel, parcels []parcel, failures int, reachable bool) error {
	// What cannot be marked as sent, as on a full disk, would be sent at every try.
	if _, err := k.updateQueue(func(q *queue) { q.Tries++ }); err != nil {
		return err
	}
	var cause error
	skips := min(failures, maxSkips)
	for _, p := range parcels {
		err := c.send(ctx, p)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		// A server has no desktop, and that is no fault.
		needless := c.key == desktopKey && (reachable || errors.Is(err, notify.ErrNoDesktop))
		if err != nil && !needless && when.Now().Sub(p.Queued) < parcelLifetime {
			if cause, skips = err, skips-1; skips < 0 {
				break
			}
			continue
		}
		if err != nil {
			k.log(k.Now(), "gave up a delivery to %s: %s", c.name, err)
		}
		if _, err := k.updateQueue(func(q *queue) { q.markDone(p.Serial, c.key) }); err != nil {
			return err
		}
	}
	if cause != nil && failures == 0 {
		k.log(k.Now(), "a delivery to %s failed and will be retried: %s", c.name, cause)
	}
	_, err := k.updateQueue(func(q *queue) {
		if delete(q.Outages, c.key); cause == nil {
			return
		}
		if q.Outages == nil {
			q.Outages = map[string]outage{}
		}
		wait := min(policy.RetryDelay(failures+1), longestDeliveryWait)
		q.Outages[c.key] = outage{failures + 1, cause.Error(), when.Now().Add(wait)}
	})
	return err
}

// restCourier reports what is stuck and arms the next try, or removes the job if
// no more can come. again is true if the run must look once more.
func (k *Keeper) restCourier(ctx context.Context, backend platform.Backend, job units.Job, installed courierJob) (again bool, err error) {
	if !disk.Exists(k.queueFile()) {
		return false, k.removeCourier(ctx, installed)
	}
	release, err := k.courierLock().Wait(ctx)
	if err != nil {
		return false, err
	}
	defer release()
	record, err := k.Entry.Record()
	if err != nil {
		return false, err
	}
	config, err := k.courierSettings(record)
	if err != nil {
		return false, err
	}
	q, err := k.updateQueue(func(q *queue) { q.sweep(config) })
	if err == nil {
		err = k.Entry.Report(deliveryReporter, q.problem(config))
	}
	if err != nil {
		return false, err
	}
	if len(q.Parcels) == 0 && !record.Active {
		return false, k.removeCourier(ctx, installed)
	}
	// A parcel with no retry ahead is new, and has its own ring, or is in another run's hands.
	var next time.Time
	for _, o := range q.Outages {
		next = when.Earliest(next, o.Retry)
	}
	if now := when.Now(); !next.IsZero() && !next.After(now) {
		next = now.Add(policy.RetryDelay(1)) // a timer in the past never rings
	}
	if err := backend.Arm(ctx, job, next); err != nil {
		return false, fmt.Errorf("cannot arm the next try: %w", err)
	}
	release()
	again, err = backend.Settle(ctx, job, next)
	return again || !next.IsZero() && !when.Now().Before(next), err
}

func (q *queue) problem(config chamber.Config) string {
	var stuck []string
	for key, c := range q.channels(config) {
		if o := q.Outages[key]; o.Failures >= failuresBeforeProblem {
			stuck = append(stuck, fmt.Sprintf("%s cannot be sent to %s: %s", text.Count(len(q.waiting(config, key)), "notification"), c.name, o.Cause))
		}
	}
	if len(stuck) == 0 {
		return ""
	}
	slices.Sort(stuck)
	return strings.Join(stuck, "; ") + " (tries go on; `cryo doctor --notify` tests the settings)"
}
