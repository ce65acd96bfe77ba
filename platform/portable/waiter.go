package portable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/proc"
	"cryochamber/internal/when"
	"cryochamber/units"
)

const (
	restartDelay = 10 * time.Second
	// Go's timers stand still while the host is suspended, so naps are short.
	longestNap = 15 * time.Second
	// One run works and one waits for it; more rings can wait here.
	maxRuns = 2
)

type orders struct {
	job     units.Job
	alarm   time.Time
	watched []string
}

func readOrders(dir jobDir) (o orders, err error) {
	for path, v := range map[string]any{dir.job(): &o.job, dir.alarm(): &o.alarm, dir.watched(): &o.watched} {
		_, failure := disk.ReadJSON(path, v)
		err = errors.Join(err, failure)
	}
	return o, err
}

// waiter stands in for a service manager, for one job.
type waiter struct {
	orders
	dir    jobDir
	runs   map[int]bool
	ears   ears
	socket *socket
	// owed is true while a ring has not started a run yet.
	owed                    bool
	rung, restart, interval time.Time
}

// RunHelper is the waiter's main. It closes standard output once it listens, or
// writes there why it cannot.
func RunHelper(args []string) int {
	if len(args) != 1 {
		return 2
	}
	w := &waiter{dir: jobDir(args[0]), runs: map[int]bool{}}
	words, err := w.listen()
	if err != nil {
		fmt.Print(err)
		return 1
	}
	_ = os.Stdout.Close()
	w.serve(words)
	return 0
}

func (w *waiter) listen() (<-chan byte, error) {
	var err error
	if w.orders, err = readOrders(w.dir); err != nil {
		return nil, err
	}
	if w.job.Listen != "" {
		if w.socket, err = openSocket(w.job.Listen); err != nil {
			return nil, err
		}
	}
	if err := syscall.Mkfifo(w.dir.fifo(), uint32(disk.FileMode)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	fifo, err := os.OpenFile(w.dir.fifo(), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	words := make(chan byte)
	go func() {
		for word := make([]byte, 1); ; words <- word[0] {
			if _, err := fifo.Read(word); err != nil {
				word[0] = sayQuit
			}
		}
	}()
	return words, nil
}

func (w *waiter) serve(words <-chan byte) {
	proc.Adopt(true)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	_ = disk.Remove(w.dir.running())
	w.startInterval()
	for len(w.job.Command) > 0 {
		nap := w.ringIfDue()
		select {
		case word := <-words:
			if word == sayQuit {
				return
			}
			w.owed = w.owed || word == sayKick
			if fresh, err := readOrders(w.dir); err == nil {
				every := w.job.Every
				if w.orders = fresh; w.job.Every != every {
					w.interval = time.Time{}
					w.startInterval()
				}
			}
		case <-exits:
			w.collect()
		case <-w.ears.events():
			w.owed = true
		case <-w.ears.failures(): //nolint:errcheck // events were dropped, so something has changed
			w.owed = true
		case <-w.socket.called(len(w.runs) == 0 && w.restart.IsZero()):
			w.owed = w.owed || w.socket.pending(0) // the last run may have taken it
		case <-time.After(nap):
			if !disk.Exists(w.dir.job()) {
				return
			}
		}
	}
}

// ringIfDue starts a run if one is owed, and says how long to nap.
func (w *waiter) ringIfDue() time.Duration {
	now, nap := when.Now(), longestNap
	added, complete := w.ears.follow(w.watched, w.dir.deaf())
	if w.owed = w.owed || added; !complete {
		nap = time.Second
	}
	alarm := w.alarm
	if alarm.Equal(w.rung) {
		alarm = time.Time{}
	}
	for _, at := range []*time.Time{&alarm, &w.restart, &w.interval} {
		switch {
		case at.IsZero():
		case at.After(now):
			nap = min(nap, at.Sub(now))
		default:
			if at == &alarm {
				w.rung = alarm
			}
			w.owed, *at = true, time.Time{}
		}
	}
	if w.socket != nil && len(w.runs) > 0 {
		w.owed = false
	}
	if w.owed && len(w.runs) < maxRuns {
		if w.owed = false; w.startRun() != nil {
			w.restart, nap = now.Add(restartDelay), min(nap, restartDelay)
		}
	}
	return nap
}

func (w *waiter) startRun() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	// exec.Cmd drops all but the last value of a name.
	env := (&exec.Cmd{Env: slices.Concat(managerEnv(), w.job.Env, []string{w.dir.mark()})}).Environ()
	attributes := &syscall.ProcAttr{Dir: "/", Env: env, Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}}
	if w.socket != nil {
		attributes.Files = append(attributes.Files, w.socket.fd)
		attributes.Env = append(attributes.Env, socketVariable+"=1")
	}
	pid, err := syscall.ForkExec(w.job.Command[0], w.job.Command, attributes)
	if err != nil {
		return err
	}
	w.runs[pid], w.interval = true, time.Time{}
	_ = os.WriteFile(w.dir.running(), nil, disk.FileMode)
	return nil
}

// collect notes the runs that have ended. What a killed one leaves behind has
// become this process's, and is ended as a service manager would end it.
func (w *waiter) collect() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			break
		}
		if w.runs[pid] {
			if delete(w.runs, pid); status.ExitStatus() != 0 {
				w.restart = when.Now().Add(restartDelay)
				(&proc.Family{Adopted: true, Spare: func(pid int) bool { return w.runs[pid] }}).End(0)
			}
			w.startInterval()
		}
	}
	if len(w.runs) == 0 && !w.owed {
		_ = disk.Remove(w.dir.running())
	}
}

func (w *waiter) startInterval() {
	if w.job.Every > 0 && len(w.runs) == 0 {
		w.interval = when.Now().Add(w.job.Every)
	}
}
