// Package launchd runs jobs as macOS user agents.
//
// A launchd job cannot reload itself, and each write in ~/Library/LaunchAgents
// shows the user a notification. So a job's command runs in a runner that is
// written once, and all that changes lives in throw-away helpers, loaded from a
// private folder:
//
//	ID              the runner; started by a file in its bell directory, a login or a tick
//	ID.timer.NONCE  rings the bell in the minute before the armed instant
//	ID.watch.NONCE  rings it when a watched directory changes
//	ID.reload.NONCE loads a runner whose plist changed during a run
//
// The bell is a queue directory, which launchd tests again after each exit, so a
// ring during a run is kept. A job is installed while its runner's plist exists.
package launchd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"cryochamber/internal/when"
	"cryochamber/units"
)

// Backend is launchd, as seen through launchctl.
type Backend struct {
	stateDir string

	mu      sync.Mutex
	watched map[string]map[string]time.Time // by job and directory: its mtime at the last Watch
}

// New returns a back end that keeps a folder for each job in stateDir.
func New(stateDir string) *Backend {
	return &Backend{stateDir: stateDir, watched: map[string]map[string]time.Time{}}
}

func (b *Backend) folder(job units.Job) folder { return folder(filepath.Join(b.stateDir, job.ID)) }

// Kick rings the job's bell.
func (b *Backend) Kick(ctx context.Context, job units.Job) error {
	f := b.folder(job)
	if !f.installed() {
		return f.notInstalled()
	}
	return f.kick(ctx)
}

// Settle returns true if the bell has rung or a watched directory has changed
// since Watch. When next is too near for a timer, it waits for one of those or
// for next.
func (b *Backend) Settle(ctx context.Context, job units.Job, next time.Time) (bool, error) {
	f := b.folder(job)
	for holding := false; ctx.Err() == nil && f.installed(); holding = true {
		if rung, err := f.emptyBell(); rung || err != nil {
			return rung, err
		}
		if b.changedSinceWatch(job) {
			return true, nil
		}
		now := when.Now()
		if next.IsZero() || !tooNear(next, now) {
			return holding, nil // if the clock was set back, the timer needs another look
		}
		if !now.Before(next) {
			return true, nil
		}
		_ = when.Pause(ctx, min(next.Sub(now), step))
	}
	return false, nil
}

// Inspect asks launchd about each job, a few at a time.
func (b *Backend) Inspect(ctx context.Context, jobs ...units.Job) ([]units.Status, error) {
	statuses, errs := make([]units.Status, len(jobs)), make([]error, len(jobs))
	slots := make(chan struct{}, 8)
	var group sync.WaitGroup
	for i, job := range jobs {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			statuses[i], errs[i] = b.folder(job).inspect(ctx)
		})
	}
	group.Wait()
	return statuses, errors.Join(errs...)
}

func (f folder) inspect(ctx context.Context) (status units.Status, err error) {
	if !f.installed() {
		return status, nil
	}
	// A run swaps its helpers under this lock.
	unlock, err := f.lock(ctx)
	if errors.Is(err, os.ErrNotExist) {
		return status, nil
	} else if err != nil {
		return status, err
	}
	defer unlock()
	if status.Installed, err = isLoaded(ctx, f.id()); !status.Installed {
		return status, err
	}
	job, err := f.job()
	if err != nil {
		return status, err
	}
	status.Serving = job.Every > 0 || job.Listen != ""
	timer, timerErr := f.liveHelper(ctx, timerKind)
	watch, watchErr := f.liveHelper(ctx, watchKind)
	if timer.At.After(when.Now()) {
		status.Armed = timer.At
	}
	status.Watching = watch.Label != ""
	status.Running = f.starting() || f.running()
	return status, errors.Join(timerErr, watchErr)
}

func (f folder) notInstalled() error {
	return fmt.Errorf("launchd job %s is not installed", f.id())
}
