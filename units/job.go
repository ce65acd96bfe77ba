// Package units describes a job and renders it as systemd units or a launchd
// plist. Values go in and bytes come out: nothing here touches the system, so
// every format is tested on every OS.
package units

import (
	"strings"
	"time"
)

// Job is a command that the OS runs on our behalf. A chamber, the hub and chat
// sync are all jobs.
//
// A run must be harmless when nothing is due, and must take its own lock: a
// back end may start it early, late, twice, or beside another run. A run that
// exits non-zero or is killed is started again after about ten seconds.
type Job struct {
	// ID is unique on the host, starts with "cryo" and is made of ASCII
	// letters, digits, '-' and '_'.
	ID          string `json:"id"`
	Description string `json:"description"`
	// Command starts with the absolute path of one of our binaries, whose main
	// calls platform.RunHelper first.
	Command []string `json:"command"`
	// Env holds NAME=value pairs. It is written to unit files, so no secrets.
	Env []string `json:"env,omitempty"`
	// AtBoot runs the command once after each boot or login.
	AtBoot bool `json:"at_boot,omitempty"`
	// Every runs the command at this interval, also after a reboot.
	Every time.Duration `json:"every,omitempty"`
	// Listen is an IP:port at which a connection starts the command, also after
	// a reboot. The command gets the socket from platform.Listener.
	Listen string `json:"listen,omitempty"`
}

// Status is what the OS says of a job.
type Status struct {
	Installed bool
	// Running is true while a run is alive or about to start.
	Running bool
	// Armed is the instant that the timer stands for; zero when there is none.
	Armed time.Time
	// Watching is true while changes in the watched directories start a run.
	Watching bool
	// Serving is true while the job's interval or socket is live.
	Serving bool
}

// Finding is one thing that a back end knows about the host.
type Finding struct {
	// Name is a word or two, such as "manager".
	Name string
	// Problem is empty when all is well.
	Problem string
	// Remedy is the command or step that mends the problem.
	Remedy string
	// Fatal is true when jobs cannot run at all, and false when they run with a
	// limit, such as not surviving a reboot.
	Fatal bool
}

// Sentence is the problem with its remedy; empty when all is well.
func (f Finding) Sentence() string { return strings.TrimSuffix(f.Problem+"; "+f.Remedy, "; ") }
