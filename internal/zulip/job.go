package zulip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/platform"
	"cryochamber/units"
)

// missingLimit is how long the job of a chamber that is gone stays installed.
const missingLimit = 7 * 24 * time.Hour

// schedule is the job as it was installed.
type schedule struct {
	Backend string        `json:"backend"`
	Binary  string        `json:"binary"`
	Every   time.Duration `json:"every"`
	// Fixed is true if Every came from --interval, and not from cryo.toml.
	Fixed bool `json:"fixed,omitzero"`
}

func (b *Bridge) job(s schedule) (platform.Backend, units.Job, error) {
	backend, err := platform.Open(s.Backend, b.host.StateDir())
	return backend, units.Job{
		ID:          b.entry.JobID(host.ChatJob),
		Description: "Cryochamber Zulip sync of " + b.chamber.Dir,
		Command:     []string{s.Binary, "pass", "--dir", b.chamber.Dir},
		// The back end's name lets a job remove itself after its link was deleted.
		Env:   append(b.host.JobEnv(), "CRYO_BACKEND="+s.Backend),
		Every: s.Every,
	}, err
}

// install starts the timer, and a first pass that sets the watch.
func (b *Bridge) install(ctx context.Context, link Link) error {
	backend, job, err := b.job(*link.Schedule)
	if err == nil {
		err = backend.Install(ctx, job)
	}
	if err == nil {
		err = backend.Kick(ctx, job)
	}
	return err
}

func (b *Bridge) remove(ctx context.Context, s schedule) error {
	backend, job, err := b.job(s)
	if err != nil {
		return err
	}
	return backend.Remove(ctx, job)
}

// Sync has the OS run binary's passes: at every interval, or with 0 at the
// chamber's zulip_poll_interval, and whenever the outbox changes. It returns the
// limits of this host's back end.
func (b *Bridge) Sync(ctx context.Context, binary string, interval time.Duration) (limits []string, err error) {
	wanted := schedule{Backend: platform.Detect(), Binary: binary, Every: interval, Fixed: interval != 0}
	if !wanted.Fixed {
		config, err := b.keeper.Config()
		if err != nil {
			return nil, err
		}
		wanted.Every = config.ZulipPollInterval.Duration
	}
	link, _, err := b.load()
	if err == nil {
		err = b.chamber.Present()
	}
	if err == nil {
		limits, err = b.examine(ctx, wanted)
	}
	if err == nil && link.Schedule != nil && link.Schedule.Backend != wanted.Backend {
		err = b.Unsync(ctx)
	}
	if err != nil {
		return nil, err
	}
	return limits, b.exclusively(ctx, func() error {
		p, err := b.newPass()
		if err != nil {
			return err
		}
		if _, err := p.client.me(ctx); classify(err) == lockedOut {
			return fmt.Errorf("%w; run `cryo-zulip init` with a fresh zuliprc", err)
		}
		p.link.Schedule, p.at.LockedOut = &wanted, ""
		if !p.at.Trouble.Throttled {
			p.at.Trouble = trouble{}
		}
		if err := errors.Join(p.save(), b.saveLink(p.link)); err != nil {
			return err
		}
		if err = b.install(ctx, p.link); err != nil {
			p.link.Schedule = nil
			err = errors.Join(err, b.saveLink(p.link), b.remove(ctx, wanted))
		}
		return errors.Join(err, b.report(p.link, p.at))
	})
}

func (b *Bridge) examine(ctx context.Context, s schedule) (limits []string, err error) {
	backend, _, err := b.job(s)
	if err != nil {
		return nil, err
	}
	return platform.Limits(ctx, backend, true, b.chamber.Dir)
}

// Unsync ends a pass that is under way and removes the job. The link and the
// progress stay, so a later sync picks up what was said meanwhile.
func (b *Bridge) Unsync(ctx context.Context) error {
	var link Link
	if found, err := disk.ReadJSON(b.entry.Path(linkFile), &link); err != nil || !found {
		return cmp.Or(err, ErrNoLink)
	}
	installed := link.Schedule
	if link.Schedule = nil; installed == nil {
		return nil
	}
	// Once to end the pass that holds the lock, and once for what it put back.
	if err := b.remove(ctx, *installed); err != nil {
		return err
	}
	if err := b.exclusively(ctx, func() error { return errors.Join(b.saveLink(link), b.report(link, progress{})) }); err != nil {
		return err
	}
	return b.remove(ctx, *installed)
}

// Run is one run of the job. What goes wrong with the exchange is recorded and is
// no error here: an error has the OS start the run again.
func (b *Bridge) Run(ctx context.Context) error {
	var link Link
	if _, err := disk.ReadJSON(b.entry.Path(linkFile), &link); err != nil {
		return errors.Join(err, b.entry.Report(reporter, err.Error()))
	}
	if link.Schedule == nil {
		return b.remove(ctx, schedule{Backend: platform.Detect()})
	}
	backend, job, err := b.job(*link.Schedule)
	if err != nil {
		return err
	}
	for again := true; again; {
		keep, err := b.takeTurn(ctx, backend, job)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // told to stop; the next pass carries on
		}
		if err != nil {
			_ = b.entry.Report(reporter, "Zulip sync cannot run: "+err.Error()) // the disk may be the cause
		}
		if !keep {
			return err
		}
		if again, err = backend.Settle(ctx, job, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// takeTurn makes one pass, unless another run already waits to make one. keep is
// false when the job had no more work and was removed.
func (b *Bridge) takeTurn(ctx context.Context, backend platform.Backend, job units.Job) (keep bool, err error) {
	leaveQueue, err := disk.FileLock(b.entry.Path(nextLockFile)).Try()
	if leaveQueue == nil {
		return true, err
	}
	defer leaveQueue()
	keep = true
	err = b.exclusively(ctx, func() error {
		leaveQueue()
		p, err := b.newPass()
		if err != nil {
			return err
		}
		// Under the lock, or it could take away what a sync has just installed.
		if keep, err = p.scheduled(ctx, backend, job); !keep {
			err = errors.Join(err, backend.Remove(ctx, job))
		}
		return err
	})
	return keep, err
}

func (p *pass) scheduled(ctx context.Context, backend platform.Backend, job units.Job) (keep bool, err error) {
	if p.link.Schedule == nil || p.at.LockedOut != "" {
		return false, nil
	}
	if err := p.chamber.Present(); errors.Is(err, chamber.ErrMissing) {
		// Its disk may not be mounted yet.
		p.at.MissingSince = cmp.Or(p.at.MissingSince, p.now())
		return p.now().Sub(p.at.MissingSince) < missingLimit, p.save()
	}
	p.at.MissingSince = time.Time{}
	// Without the watch, a post only waits for the timer.
	_ = backend.Watch(ctx, job, []string{p.chamber.Path(chamber.OutboxDir)})
	if p.at.Trouble.wait(p.now()) <= 0 {
		_ = p.exchange(ctx, Push|Pull) // it records its failure
	}
	if err := p.save(); err != nil || p.at.LockedOut != "" {
		return p.at.LockedOut == "", err
	}
	return true, p.followInterval(ctx)
}

// followInterval moves the timer to a changed zulip_poll_interval.
func (p *pass) followInterval(ctx context.Context) error {
	s := p.link.Schedule
	if s.Fixed {
		return nil
	}
	// Settings that do not load are for the scheduler to report.
	if config, err := p.keeper.Config(); err == nil && config.ZulipPollInterval.Duration != s.Every {
		s.Every = config.ZulipPollInterval.Duration
		if err := p.install(ctx, p.link); err != nil {
			return err
		}
		return p.saveLink(p.link)
	}
	return nil
}
