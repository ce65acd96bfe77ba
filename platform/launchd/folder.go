package launchd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"cryochamber/internal/disk"
	"cryochamber/internal/when"
	"cryochamber/units"
)

// folder is the private directory of one job, named by the job's ID.
type folder string

const (
	bellDir    = "bell"         // a file here starts the runner
	helpersDir = "jobs"         // the helpers' plists
	jobFile    = "job.json"     // what the runner runs, so that its plist need not change
	loadedFile = "loaded.plist" // the runner as launchd was given it
	logFile    = "run.log"      // the command's output
	crashFile  = "crashes.json" // runs that failed in a row
	runLock    = "run.lock"     // held by the runner for its whole life
)

func (f folder) id() string { return filepath.Base(string(f)) }

func (f folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

func (f folder) create() error {
	return errors.Join(disk.MakeDir(f.path(bellDir)), disk.MakeDir(f.path(helpersDir)))
}

func (f folder) runnerPlist() string {
	return filepath.Join(os.Getenv("HOME"), "Library", "LaunchAgents", f.id()+".plist")
}

func (f folder) installed() bool {
	_, err := os.Stat(f.runnerPlist())
	return !errors.Is(err, os.ErrNotExist)
}

func (f folder) job() (job units.Job, err error) {
	if _, err = disk.ReadJSON(f.path(jobFile), &job); err == nil && len(job.Command) == 0 {
		err = fmt.Errorf("%s is missing or names no command; run `cryo start` again", f.path(jobFile))
	}
	return job, err
}

// lock guards the folder's files and the launchctl calls that go with them. It is
// never held across a run.
func (f folder) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		lock := flock.New(string(f), flock.SetFlag(os.O_RDONLY))
		if err := acquire(ctx, lock); err != nil {
			return nil, fmt.Errorf("lock %s: %w", f, err)
		}
		// The last holder may have removed the folder that we waited for.
		held, heldErr := lock.Stat()
		current, currentErr := os.Stat(string(f))
		if heldErr == nil && currentErr == nil && os.SameFile(held, current) {
			return func() { _ = lock.Close() }, nil
		}
		_ = lock.Close()
	}
}

// acquire waits for a lock and, unlike disk.Lock, makes no folder to keep it in.
func acquire(ctx context.Context, lock *flock.Flock) error {
	for {
		if got, err := lock.TryLock(); got || err != nil {
			return err
		}
		if err := when.Pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

// lockInstalled is lock for those who must add nothing to a job that was removed.
func (f folder) lockInstalled(ctx context.Context) (unlock func(), err error) {
	unlock, err = f.lock(ctx)
	if !f.installed() {
		if err == nil {
			unlock()
		}
		return nil, f.notInstalled()
	}
	return unlock, err
}

func (f folder) running() bool { return disk.FileLock(f.path(runLock)).Held() }

// ringName sorts by time.
func ringName(t time.Time) string { return t.UTC().Format("20060102T150405-") }

func (f folder) ring() error {
	file, err := os.CreateTemp(f.path(bellDir), ringName(when.Now()))
	if err != nil {
		return err
	}
	return file.Close()
}

// kick rings, and tells launchd so, as it can hold back a start that it was not asked for.
func (f folder) kick(ctx context.Context) error {
	if err := f.ring(); err != nil || f.running() {
		return err
	}
	return kickstart(ctx, f.id())
}

// starting is true while a ring is fresh. One that waits longer than any throttle
// means that launchd has given up on the runner.
func (f folder) starting() bool {
	entries, _ := os.ReadDir(f.path(bellDir))
	return len(entries) > 0 && entries[0].Name() > ringName(when.Now().Add(-time.Minute))
}

// emptyBell takes out every entry, whoever made it: launchd restarts the runner
// for as long as one is left.
func (f folder) emptyBell() (rung bool, err error) {
	entries, err := os.ReadDir(f.path(bellDir))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(f.path(bellDir, entry.Name())))
	}
	return len(entries) > 0 && err == nil, err
}
