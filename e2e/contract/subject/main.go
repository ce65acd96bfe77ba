// Command subject is the least job that keeps to package platform's rules, and
// a command line for the back end's methods. It works in one directory:
//
//	job.json  the job
//	due       an instant to be woken at
//	watch     directories to watch, one a line
//	orders/   files to take; one named remove has the run remove its job
//	fail, die the next run to end exits 1, or is killed
//	gate-X    while it exists, a run stops at the point X
//	events    what the runs did, and when
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/units"
)

type subject struct {
	platform.Backend
	job units.Job
}

func main() {
	if code, ran := platform.RunHelper(os.Args[1:]); ran {
		os.Exit(code)
	}
	if err := command(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "subject:", err)
		os.Exit(1)
	}
}

func command(verb, dir string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var s subject
	if err := os.Chdir(dir); err != nil {
		return err
	}
	if _, err := disk.ReadJSON("job.json", &s.job); err != nil {
		return err
	}
	if s.Backend, err = platform.Open(platform.Detect(), filepath.Join(os.Getenv("HOME"), "state")); err != nil {
		return err
	}
	switch verb {
	case "install":
		return s.Install(ctx, s.job)
	case "kick":
		return s.Kick(ctx, s.job)
	case "remove":
		return s.Remove(ctx, s.job)
	case "examine":
		return json.NewEncoder(os.Stdout).Encode(s.Examine(ctx, false, dir))
	case "inspect":
		statuses, err := s.Inspect(ctx, units.Job{ID: "cryo-unknown"}, s.job)
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(statuses))
	}
	record("start %q %q", os.Args[3:], os.Getenv("NOTE"))
	if listener, err := platform.Listener(); err != nil {
		return err
	} else if listener != nil {
		return serve(listener)
	}
	if err := s.run(ctx); ctx.Err() == nil {
		return err
	}
	record("terminated")
	return nil
}

func record(format string, args ...any) {
	file, err := os.OpenFile("events", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintln(file, when.Now().Format(time.RFC3339Nano), fmt.Sprintf(format, args...))
}

// serve answers one connection, if one is waiting.
func serve(listener net.Listener) error {
	defer time.AfterFunc(5*time.Second, func() { _ = listener.Close() }).Stop()
	conn, err := listener.Accept()
	if err != nil {
		return nil //nolint:nilerr // A start for nothing is allowed.
	}
	_, err = io.WriteString(conn, "hello")
	return errors.Join(err, conn.Close())
}

func (s subject) run(ctx context.Context) error {
	for {
		release, err := disk.DirLock(".").Wait(ctx)
		if err != nil {
			return err
		}
		next, removed, err := s.look(ctx)
		if err != nil || removed {
			return err
		}
		release()
		gate(ctx, "looked")
		if again, err := s.Settle(ctx, s.job, next); err != nil || !again {
			gate(ctx, "settled")
			if os.Remove("die") == nil {
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			if os.Remove("fail") == nil {
				return errors.New("failing as ordered")
			}
			return err
		}
	}
}

func (s subject) look(ctx context.Context) (next time.Time, removed bool, err error) {
	for {
		list, _ := os.ReadFile("watch")
		dirs := strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' })
		if err := s.Watch(ctx, s.job, dirs); err != nil {
			return next, false, err
		}
		taken := take(append(dirs, "orders"))
		switch {
		case slices.Contains(taken, "remove"):
			err := s.Remove(ctx, s.job)
			record("removed %v", err)
			return next, true, err
		case len(taken) > 0:
			continue
		}
		due, _ := os.ReadFile("due")
		next, _ = time.Parse(time.RFC3339Nano, string(due))
		isDue := func() bool { return !next.IsZero() && !when.Now().Before(next) }
		if isDue() {
			record("due")
			_ = os.Remove("due")
			continue
		}
		if err := s.Arm(ctx, s.job, next); err != nil || !isDue() {
			return next, false, err
		}
	}
}

func take(dirs []string) (names []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if os.Remove(filepath.Join(dir, entry.Name())) == nil {
				record("took %s", entry.Name())
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

func gate(ctx context.Context, point string) {
	if disk.Exists("gate-" + point) {
		record("at %s", point)
	}
	for disk.Exists("gate-"+point) && ctx.Err() == nil {
		_ = when.Pause(ctx, 50*time.Millisecond)
	}
}
