package launchd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"cryochamber/internal/disk"
	"cryochamber/internal/when"
	"cryochamber/units"
)

// runMarker is set for a job's command, to the job's ID and the runner's PID.
const runMarker = "CRYO_LAUNCHD_RUN"

const (
	// maxCrashes failures in a row end the restarts every ten seconds. Rings and
	// the tick still start the job.
	maxCrashes = 30
	maxLog     = 1 << 20
)

// RunHelper is the main function of the processes that launchd starts. args are
// those after "_launchd".
func RunHelper(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	if err := runVerb(ctx, args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func runVerb(ctx context.Context, args []string) error {
	if len(args) >= 2 {
		switch verb, f, rest := args[0], folder(args[1]), args[2:]; {
		case verb == "run" && len(rest) == 0:
			return f.run(ctx)
		case verb == "ring" && len(rest) >= 1:
			return f.ringFor(ctx, rest[0], rest[1:])
		case verb == "reload" && len(rest) == 1:
			return f.reload(ctx, rest[0])
		case verb == "probe" && len(rest) >= 1:
			return f.answerProbe(rest[0], rest[1:])
		}
	}
	return errors.New("_launchd is for launchd to call, not for people")
}

// inside is true in the job's command, and not in that command's descendants.
func (f folder) inside() bool { return os.Getenv(runMarker) == f.marker(os.Getppid()) }

func (f folder) marker(runner int) string { return fmt.Sprintf("%s:%d", f.id(), runner) }

// run is the runner. It is the command's parent so that it can do, after the
// command has ended, what would kill the command: retire or be reloaded.
func (f folder) run(ctx context.Context) error {
	if !f.installed() {
		return f.retire(ctx)
	}
	alive := flock.New(f.path(runLock))
	defer alive.Close()
	if err := acquire(ctx, alive); errors.Is(err, os.ErrNotExist) {
		return nil // the folder's disk is not mounted; the tick looks again
	} else if err != nil {
		return err
	}
	err := f.runCommand(ctx)
	switch {
	case ctx.Err() != nil:
		// After a bootout or at logout the status is ignored. After a stray
		// signal it brings the job back.
		return ctx.Err()
	case !f.installed():
		return f.retire(ctx)
	case f.stale():
		f.askForReload(ctx)
	}
	return f.countCrash(err)
}

func (f folder) runCommand(ctx context.Context) (err error) {
	// Here too, so that a command that never calls Watch is not restarted for ever.
	if _, err := f.emptyBell(); err != nil {
		return err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(f.path(logFile)); err == nil && info.Size() > maxLog {
		flags |= os.O_TRUNC
	}
	log, logErr := os.OpenFile(f.path(logFile), flags, 0o600)
	if logErr != nil {
		log = os.Stderr // a full disk must not keep the command from reporting it
	} else {
		defer log.Close()
	}
	defer func() {
		if err != nil {
			_, _ = fmt.Fprintln(log, when.Now().Format(time.RFC3339), "run failed:", err)
		}
	}()
	job, err := f.job()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, job.Command[0], job.Command[1:]...)
	cmd.Env = slices.Concat(os.Environ(), job.Env, []string{runMarker + "=" + f.marker(os.Getpid())})
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	// launchd's SIGKILL would reach only the runner.
	cmd.WaitDelay = units.LaunchdExitTimeout - 2*time.Second
	return cmd.Run()
}

// countCrash has a failed run repeated, unless too many came before it.
func (f folder) countCrash(failure error) error {
	if failure == nil {
		return disk.Remove(f.path(crashFile))
	}
	var crashes int
	_, _ = disk.ReadJSON(f.path(crashFile), &crashes)
	if crashes >= maxCrashes {
		return nil
	}
	// The ring is for a listening job, which has no KeepAlive.
	return errors.Join(failure, disk.WriteJSON(f.path(crashFile), crashes+1), f.ring())
}

// retire is the end of a runner whose plist is gone. A failure starts it again.
func (f folder) retire(ctx context.Context) error {
	unlock, err := f.lock(ctx)
	if errors.Is(err, os.ErrNotExist) {
		return bootoutSelf(ctx, f.id())
	} else if err != nil {
		return err
	}
	defer unlock()
	if f.installed() {
		return nil
	}
	if err := f.dropHelpers(ctx, "", ""); err != nil {
		return err
	}
	if err := bootoutSelf(ctx, f.id()); err != nil {
		return err
	}
	return os.RemoveAll(string(f))
}

// bootoutSelf takes the SIGTERM that ends ctx for success.
func bootoutSelf(ctx context.Context, label string) error {
	if err := bootout(ctx, label); ctx.Err() == nil {
		return err
	}
	return nil
}

// ringFor is the timer and the watcher. A timer is given its minute, and is
// silent when one of its spare calendar entries fires before that.
func (f folder) ringFor(ctx context.Context, label string, minute []string) error {
	if !f.installed() {
		return bootoutSelf(ctx, label)
	}
	if len(minute) > 0 {
		if due, err := time.Parse(time.RFC3339, minute[0]); err == nil && due.Sub(when.Now()) > lead {
			return nil
		}
	}
	if err := f.kick(ctx); err != nil || len(minute) > 0 {
		return err
	}
	// launchd may have dropped events while that call took its time.
	return f.ring()
}

// askForReload leaves the reload to another job. If it fails, the next run asks again.
func (f folder) askForReload(ctx context.Context) {
	unlock, err := f.lockInstalled(ctx)
	if err != nil {
		return
	}
	defer unlock()
	job, err := f.job()
	if err != nil || f.dropHelpers(ctx, reloadKind, "") != nil {
		return
	}
	label, err := f.loadHelper(ctx, reloadKind, func(label, domain string) units.Plist {
		return helperPlist(label, job.Command[0], domain, "reload", string(f), label).UntilSuccess()
	})
	if err == nil {
		_ = kickstart(ctx, label)
	}
}

// reload is the helper that loads a changed runner between two runs.
func (f folder) reload(ctx context.Context, label string) error {
	idle := flock.New(f.path(runLock))
	defer idle.Close()
	if err := acquire(ctx, idle); errors.Is(err, os.ErrNotExist) {
		return bootoutSelf(ctx, label)
	} else if err != nil {
		return err
	}
	unlock, err := f.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if f.installed() && f.stale() {
		domain, err := loginDomain(ctx)
		if err != nil {
			return err
		}
		if err := f.load(ctx, domain); err != nil {
			return err
		}
		if err := errors.Join(f.ring(), kickstart(ctx, f.id())); err != nil {
			return err
		}
	}
	if err := bootoutSelf(ctx, label); err != nil {
		return err
	}
	return disk.Remove(f.helperFile(label))
}

// Listener returns the socket that launchd listens on for this job, or nil if
// launchd did not start this process with one.
func Listener() (net.Listener, error) {
	if os.Getenv(runMarker) == "" {
		return nil, nil
	}
	return stdinListener()
}

func stdinListener() (net.Listener, error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode().Type() != os.ModeSocket {
		return nil, nil
	}
	listener, err := net.FileListener(os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("take the socket from launchd: %w", err)
	}
	// Children must not inherit the socket.
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	return listener, unix.Dup2(int(null.Fd()), 0)
}
