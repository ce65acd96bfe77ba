// Package platform asks the operating system to run jobs: at an instant, when a
// directory changes, at an interval, on a connection or at boot. It knows
// nothing of chambers.
//
// A trigger is only a doorbell. A run that keeps to this order misses none:
//
//	for {
//		Watch, then read the files, then do what is due
//		Arm, then read the clock again
//		if !Settle { break }
//	}
package platform

import (
	"context"
	"time"

	"cryochamber/units"
)

// Backend is a service manager. Every method is safe to repeat, and none hangs.
type Backend interface {
	// Install makes the job known to the OS, or updates it, and starts its
	// interval or socket. It leaves a run that is under way alone.
	Install(ctx context.Context, job units.Job) error
	// Watch makes changes to the direct entries of dirs start a run, in place of
	// the directories watched before. A run calls it before the look that it sleeps on.
	Watch(ctx context.Context, job units.Job, dirs []string) error
	// Arm sets the job's one timer; the zero time clears it. An instant that
	// passes during the call may never ring. Arm does not wait for it.
	Arm(ctx context.Context, job units.Job, at time.Time) error
	// Kick starts a run soon, or another one if a run is under way.
	Kick(ctx context.Context, job units.Job) error
	// Settle is the last act of every run that the OS started, also one that did
	// nothing. next is what the run armed. It makes sure that a trigger during
	// the run is not lost, and returns true if the run itself must look again.
	// Where timers are coarse it waits out the last seconds before next.
	Settle(ctx context.Context, job units.Job, next time.Time) (again bool, err error)
	// Inspect reports on each of the jobs, in order.
	Inspect(ctx context.Context, jobs ...units.Job) ([]units.Status, error)
	// Remove takes away all of the job. From outside it ends the job's runs. From
	// inside a run it must be the last act, and lets other runs end by themselves.
	Remove(ctx context.Context, job units.Job) error
	// Examine says whether jobs will run on this host, also after a logout or a
	// reboot, and with these directories. With fix it mends what it can.
	Examine(ctx context.Context, fix bool, dirs ...string) []units.Finding
}
