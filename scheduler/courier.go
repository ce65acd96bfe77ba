package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/notify"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/units"
)

// The courier carries the outbox to the owner. A wake only puts parcels in a queue
// in host state and rings; a job of its own talks to the services, so that none
// of them can hold a wake up.

const (
	courierReporter = "courier"
	// dispatchPatience bounds the calls to the OS, which go on after a SIGTERM.
	dispatchPatience = 20 * time.Second
)

// courierJob is the delivery job as it was installed.
type courierJob struct {
	Backend string `json:"backend"`
	Binary  string `json:"binary"`
}

func (k *Keeper) openCourier(c courierJob) (platform.Backend, units.Job, error) {
	backend, err := platform.Open(c.Backend, k.Host.StateDir())
	return backend, units.Job{
		ID:          k.Entry.JobID(host.DeliverJob),
		Description: "Cryochamber notifications of " + k.Chamber.Dir,
		Command:     []string{c.Binary, "deliver", "--dir", k.Chamber.Dir},
		// The back end's name lets a job remove itself after its chamber was forgotten.
		Env:    append(k.Host.JobEnv(), "CRYO_BACKEND="+c.Backend),
		AtBoot: true,
	}, err
}

// courierLock keeps apart the sequences that install, arm and remove the delivery
// job. It is taken before the queue's lock, and never held across a delivery.
func (k *Keeper) courierLock() disk.Lock { return disk.FileLock(k.Entry.Path("courier.lock")) }

// dispatchUnstored takes a notice that the chamber could not store, and reports whether it will be delivered.
func (k *Keeper) dispatchUnstored(ctx context.Context, m chamber.Message) bool {
	m.Name, m.Time = m.Key, when.Now()
	record, _ := k.Entry.Record()
	config, _ := k.courierSettings(record)
	parcels := k.wrap(config, m)
	if len(parcels) == 0 {
		return false
	}
	// On a full disk there is no queue either, and this wake has nothing better to do.
	return k.dispatch(ctx, parcels...) || slices.Contains(k.sendNow(ctx, notifyChannels(config), parcels[0]), nil)
}

// heartbeat is called at each session's start, success and failure.
func (k *Keeper) heartbeat(ctx context.Context, config chamber.Config, beat notify.Beat) {
	if config.HeartbeatURL != "" {
		k.dispatch(ctx, parcel{Beat: beat})
	}
}

// dispatch queues the outbox's new messages and more, and sees to the delivery job. It is
// called whenever the outbox may have grown, and reports whether the queue is on disk.
func (k *Keeper) dispatch(ctx context.Context, more ...parcel) bool {
	record, err := k.Entry.Record()
	if err != nil || record.Binary == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dispatchPatience)
	defer cancel()
	k.reviveChat(ctx, record)

	q, err := k.readQueue()
	if err == nil && (len(more) > 0 || k.hasNews(q)) {
		q, err = k.enqueue(record, more)
	}
	queued := err == nil
	if queued && (len(q.Parcels) > 0 || !record.Active && q.Job != courierJob{}) {
		err = k.tendCourier(ctx)
	}
	problem := ""
	if err != nil {
		problem = "notifications cannot be sent: " + err.Error()
	}
	if record.Problems[courierReporter] != problem {
		_ = k.Entry.Report(courierReporter, problem) // the disk may be the cause
	}
	return queued
}

// tendCourier rings the delivery job if there is work, and removes it if there will be none.
func (k *Keeper) tendCourier(ctx context.Context) error {
	release, err := k.courierLock().Wait(ctx)
	if err != nil {
		return err
	}
	defer release()
	record, q, err := k.courierState()
	if err != nil || len(q.Parcels) == 0 && record.Active {
		return err
	}
	wanted := courierJob{record.Backend, record.Binary}
	if len(q.Parcels) == 0 || q.Job.Backend != wanted.Backend {
		if err := k.removeCourier(ctx, q.Job); err != nil || len(q.Parcels) == 0 {
			return err
		}
	}
	backend, job, err := k.openCourier(wanted)
	if err != nil || q.Job == wanted && backend.Kick(ctx, job) == nil {
		return err
	}
	if _, err := k.updateQueue(func(q *queue) { q.Job = wanted }); err != nil {
		return err
	}
	if err := backend.Install(ctx, job); err != nil {
		return err
	}
	return backend.Kick(ctx, job)
}

func (k *Keeper) courierState() (host.Record, queue, error) {
	record, recordErr := k.Entry.Record()
	q, err := k.readQueue()
	return record, q, errors.Join(recordErr, err)
}

// removeCourier is for the holder of the courier's lock.
func (k *Keeper) removeCourier(ctx context.Context, installed courierJob) error {
	if installed == (courierJob{}) {
		return nil
	}
	backend, job, err := k.openCourier(installed)
	if err == nil {
		err = backend.Remove(ctx, job)
	}
	if err == nil && disk.Exists(k.queueFile()) {
		_, err = k.updateQueue(func(q *queue) { q.Job = courierJob{} })
	}
	return err
}

// courierSettings never takes a cryo.toml that a running agent may have written,
// not even in the moments while its chamber is being stopped.
func (k *Keeper) courierSettings(record host.Record) (chamber.Config, error) {
	record.Held = record.Held || record.Agent != nil
	return k.Settings(record)
}

// checkChannels says what is wrong with the URLs in the settings.
func checkChannels(config chamber.Config) (err error) {
	for i, address := range config.Notify {
		if bad := notify.Check(address); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: entry %d of notify: %w", chamber.ConfigFile, i+1, bad))
		}
	}
	for i, target := range config.AlertTargets {
		if notify.CheckWeb(target) != nil && notify.CheckEmail(target) != nil {
			err = errors.Join(err, fmt.Errorf("%s: entry %d of alert_targets must be an email address, or a URL that starts with https:// or http://", chamber.ConfigFile, i+1))
		}
	}
	if config.HeartbeatURL != "" {
		if bad := notify.CheckWeb(config.HeartbeatURL); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: heartbeat_url: %w", chamber.ConfigFile, bad))
		}
	}
	return err
}
