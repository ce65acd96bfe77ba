package rig

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// Process is a live process on a machine.
type Process struct {
	PID int
	// Command is the arguments, joined by spaces.
	Command string

	environ string
	cgroup  string
}

func (p Process) String() string { return fmt.Sprintf("%d %s", p.PID, p.Command) }

// everything is the machine's processes, its service manager's included. A
// process is the machine's if it is in its cgroup, was started from its
// directory, or has that directory in its environment.
func (m *Machine) everything() []Process {
	all, err := allProcesses()
	m.check(err)
	root := m.Root + "/"
	return slices.DeleteFunc(all, func(p Process) bool {
		return !strings.HasPrefix(p.cgroup+"/", "/"+m.name+"/") &&
			!strings.HasPrefix(p.Command, root) &&
			!strings.Contains(p.environ, root)
	})
}

// Processes lists what runs on the machine, apart from its service manager.
func (m *Machine) Processes() []Process {
	all := m.everything()
	if m.Backend.Owns == nil {
		return all
	}
	return slices.DeleteFunc(all, m.Backend.Owns)
}

// Find lists the machine's processes whose command line matches the pattern.
func (m *Machine) Find(pattern string) []Process {
	re, err := regexp.Compile(pattern)
	m.check(err)
	return slices.DeleteFunc(m.Processes(), func(p Process) bool { return !re.MatchString(p.Command) })
}

// Signal signals what [Machine.Find] finds, and returns how many that was.
func (m *Machine) Signal(signal syscall.Signal, pattern string) int {
	return signalAll(signal, m.Find(pattern))
}

func signalAll(signal syscall.Signal, processes []Process) (reached int) {
	for _, p := range processes {
		if syscall.Kill(p.PID, signal) == nil {
			reached++
		}
	}
	return reached
}

// NoProcesses is an error while anything but the service manager runs.
func (m *Machine) NoProcesses() error {
	// A process that hands over to a child can slip through one listing.
	for range 2 {
		if left := m.Processes(); len(left) > 0 {
			return fmt.Errorf("still running: %q", left)
		}
	}
	return nil
}

// killEverything freezes the processes first, so that none sees another die.
func (m *Machine) killEverything() error {
	return Poll(Patience, func() error {
		signalAll(syscall.SIGSTOP, m.everything())
		left := m.everything()
		if signalAll(syscall.SIGKILL, left) > 0 {
			return fmt.Errorf("cannot kill %q", left)
		}
		return nil
	})
}
