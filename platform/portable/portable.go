// Package portable runs jobs where there is no service manager. Each job has one
// small detached waiter, which starts its runs. Nothing comes back after a reboot.
//
// The waiter reads its orders from files and listens on a FIFO, which also shows
// whether it lives. Any call that needs a waiter starts one.
package portable

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/proc"
	"cryochamber/units"
)

// HelperWord is the first argument that makes one of our binaries a waiter.
const HelperWord = "_waiter"

// What can be said on the FIFO.
const (
	sayReread = 'r'
	sayKick   = 'k'
	sayQuit   = 'q'
)

// jobDir holds one job's files.
type jobDir string

func (d jobDir) file(name string) string { return filepath.Join(string(d), name) }
func (d jobDir) job() string             { return d.file("job.json") }
func (d jobDir) alarm() string           { return d.file("alarm.json") }
func (d jobDir) watched() string         { return d.file("watched.json") }
func (d jobDir) fifo() string            { return d.file("fifo") }
func (d jobDir) running() string         { return d.file("running") }
func (d jobDir) deaf() string            { return d.file("deaf") }

// mark is in the environment of the job's runs.
func (d jobDir) mark() string { return units.RingVariable + "=" + string(d) }

// say reports whether a waiter was there to hear it.
func (d jobDir) say(words ...byte) bool {
	fifo, err := syscall.Open(d.fifo(), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fifo)
	_, err = syscall.Write(fifo, words)
	return err == nil
}

// Backend keeps its jobs in a directory.
type Backend struct{ Dir string }

func (b Backend) dir(job units.Job) jobDir { return jobDir(filepath.Join(b.Dir, job.ID)) }

// tell passes a word to the job's waiter, which it starts if there is none.
func (b Backend) tell(ctx context.Context, job units.Job, word byte) error {
	dir := b.dir(job)
	if dir.say(word) {
		return nil
	}
	if !disk.Exists(dir.job()) {
		return fmt.Errorf("%s is not installed", job.ID)
	}
	release, err := disk.DirLock(string(dir)).Wait(ctx)
	if err != nil {
		return err
	}
	defer release()
	if dir.say(word) {
		return nil
	}
	if err := startWaiter(job.Command[0], dir); err != nil {
		return err
	}
	if !dir.say(word) {
		return fmt.Errorf("the waiter of %s ended at once", job.ID)
	}
	return nil
}

// startWaiter returns once the waiter listens, or with what kept it from that.
func startWaiter(binary string, dir jobDir) error {
	// systemd would kill it, and any run under way, when that service ends.
	if strings.HasSuffix(os.Getenv(units.RingVariable), ".service") {
		return errors.New("its waiter is not running, and a systemd job cannot start one that lasts")
	}
	complaint, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer complaint.Close()
	waiter := exec.Command(binary, HelperWord, string(dir)) // it outlives the caller
	waiter.Dir, waiter.Stdout = "/", writer
	waiter.Env = append(managerEnv(), proc.Independent, "GOMAXPROCS=1")
	waiter.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(waiter.Start(), writer.Close()); err != nil {
		return err
	}
	go waiter.Wait() //nolint:errcheck // only so that a long-lived caller keeps no zombie
	_ = complaint.SetReadDeadline(time.Now().Add(30 * time.Second))
	said, err := io.ReadAll(complaint)
	if len(said) > 0 {
		return errors.New(string(said))
	}
	return err
}

// managerEnv is about what a service manager would give a job: no secrets.
func managerEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !strings.HasPrefix(name, "XDG_") && !slices.Contains([]string{"HOME", "PATH", "USER", "LANG", "TMPDIR"}, name)
	})
}

func (d jobDir) endWaiter(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for d.say(sayQuit) {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the waiter in %s does not end: %w", d, ctx.Err())
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}

// store writes an order unless it stands already.
func store[T any](path string, order T, same func(a, b T) bool) error {
	var old T
	if found, _ := disk.ReadJSON(path, &old); found && same(old, order) {
		return nil
	}
	return disk.WriteJSON(path, order)
}

// Install stores the job and starts its waiter.
func (b Backend) Install(ctx context.Context, job units.Job) error {
	dir := b.dir(job)
	old, _ := readOrders(dir)
	err := store(dir.job(), job, func(a, b units.Job) bool { return reflect.DeepEqual(a, b) })
	// Only a new waiter can say that an address is taken.
	if err == nil && old.job.Listen != job.Listen {
		err = dir.endWaiter(ctx)
	}
	if err != nil {
		return err
	}
	return b.tell(ctx, job, sayReread)
}

// order stores an order for a job that is installed, and has it read.
func order[T any](ctx context.Context, b Backend, job units.Job, path string, value T, same func(a, b T) bool) error {
	if disk.Exists(b.dir(job).job()) {
		if err := store(path, value, same); err != nil {
			return err
		}
	}
	return b.tell(ctx, job, sayReread)
}

// Watch does not wait for the watch to stand: the waiter rings once when it does.
func (b Backend) Watch(ctx context.Context, job units.Job, dirs []string) error {
	if err := order(ctx, b, job, b.dir(job).watched(), dirs, slices.Equal); err != nil {
		return err
	}
	if cause, err := os.ReadFile(b.dir(job).deaf()); err == nil && len(dirs) > 0 {
		return errors.New(string(cause))
	}
	return nil
}

// Arm tells the waiter when to ring.
func (b Backend) Arm(ctx context.Context, job units.Job, at time.Time) error {
	return order(ctx, b, job, b.dir(job).alarm(), at, time.Time.Equal)
}

// Kick has the waiter start a run, so that it can start it again if it is killed.
func (b Backend) Kick(ctx context.Context, job units.Job) error { return b.tell(ctx, job, sayKick) }

// Settle has nothing to do: the waiter is never deaf.
func (Backend) Settle(context.Context, units.Job, time.Time) (bool, error) { return false, nil }

// Inspect reads each job's orders, which count only while its waiter lives.
func (b Backend) Inspect(_ context.Context, jobs ...units.Job) ([]units.Status, error) {
	statuses := make([]units.Status, len(jobs))
	for i, job := range jobs {
		dir, status := b.dir(job), &statuses[i]
		if status.Installed = disk.Exists(dir.job()); !dir.say() {
			continue
		}
		orders, err := readOrders(dir)
		if err != nil {
			return nil, err
		}
		if orders.alarm.After(time.Now()) {
			status.Armed = orders.alarm
		}
		status.Running = disk.Exists(dir.running())
		status.Watching = len(orders.watched) > 0 && !disk.Exists(dir.deaf())
		status.Serving = orders.job.Every > 0 || orders.job.Listen != ""
	}
	return statuses, nil
}

// Remove ends the waiter and, from outside, the runs.
func (b Backend) Remove(ctx context.Context, job units.Job) error {
	dir := b.dir(job)
	if !disk.Exists(string(dir)) {
		return nil
	}
	// First, so that a run that is ending cannot start another waiter.
	if err := errors.Join(disk.Remove(dir.job()), dir.endWaiter(ctx)); err != nil {
		return err
	}
	if !slices.Contains(os.Environ(), dir.mark()) {
		(&proc.Family{Mark: dir.mark()}).End(15 * time.Second)
	}
	return os.RemoveAll(string(dir))
}

// Examine states the one limit of this back end.
func (Backend) Examine(context.Context, bool, ...string) []units.Finding {
	return []units.Finding{{
		Name:    "manager",
		Problem: "no service manager is in use, so nothing wakes after a reboot",
		Remedy:  "run `cryo start` after each boot; it picks up where it left off",
	}}
}
