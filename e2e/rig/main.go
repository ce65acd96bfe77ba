// Package rig runs the built binaries on throwaway machines. A machine has its
// own home directory and its own service manager, and can lose power.
//
// Given root and cgroup2, the test binary runs in private mount, PID, cgroup and
// network namespaces, where each machine gets a real `systemd --user`. Without
// them only the back ends that need no privilege run. Either way, no test
// touches the developer's home directory or units.
package rig

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// These carry a run's state across the re-executions of the test binary.
const (
	stageVar   = "CRYO_RIG_STAGE"
	scratchVar = "CRYO_RIG_SCRATCH"

	stageInit  = "init"
	stageTests = "tests"
)

// Tests mostly wait for timers, so more of them than there are cores run at once.
const defaultParallel = "8"

var (
	// scratch holds the binaries and the machines of this run.
	scratch string
	// notIsolated says why the tests have no namespaces; it is nil when they do.
	notIsolated error
)

// Main is the whole of a TestMain. It builds the programs, runs the tests and
// exits. A program is a name under cmd/, such as "cryo", or the path of a main
// package from the module's root, such as "./e2e/launchd/launchctl".
func Main(m *testing.M, programs ...string) {
	code, err := runStage(m, programs)
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		code = 1
	}
	os.Exit(code)
}

func runStage(m *testing.M, programs []string) (int, error) {
	if err := flag.Set("test.parallel", defaultParallel); err != nil {
		return 0, err
	}
	switch os.Getenv(stageVar) {
	case stageInit:
		return runInit()
	case stageTests:
		scratch = os.Getenv(scratchVar)
		return m.Run(), nil
	}

	dir, err := os.MkdirTemp("", "cryo-e2e")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if scratch, err = filepath.EvalSymlinks(dir); err != nil {
		return 0, err
	}
	if err := build(programs); err != nil {
		return 0, err
	}
	var code int
	if code, notIsolated = runIsolated(); notIsolated != nil {
		code = m.Run()
	}
	return code, nil
}

// Need skips the test unless ok. Under CI=true it fails the test instead, so
// that a suite cannot pass there by not running.
func Need(t testing.TB, ok bool, reason string) {
	t.Helper()
	switch {
	case ok:
	case os.Getenv("CI") == "true":
		t.Fatal("CI must run this test: " + reason)
	default:
		t.Skip(reason)
	}
}

// NeedIsolation is [Need] for the private namespaces: root, mounts of one's own,
// and no network but loopback.
func NeedIsolation(t testing.TB) {
	t.Helper()
	Need(t, notIsolated == nil, fmt.Sprint("no private namespaces: ", notIsolated))
}

// Patience is how long a wait lasts before it fails. It suits a loaded machine.
const Patience = 60 * time.Second

// Poll calls check until it returns nil, and returns its last error once the
// limit has passed.
func Poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", limit, err)
		}
		time.Sleep(pause)
	}
}
