// Package proc finds and ends processes without cgroups. A process is known by
// its PID together with its start, so a reused PID is never mistaken for it.
package proc

import (
	"os"
	"slices"
	"syscall"
	"time"
)

// ID names one process for ever. The zero ID names none.
type ID struct {
	PID   int    `json:"pid"`
	Start string `json:"start"`
}

type process struct {
	ID
	parent, session int
	zombie          bool
}

// Identify returns the ID of the process that has this PID now.
func Identify(pid int) ID {
	p, _ := inspect(pid)
	return p.ID
}

// Alive reports whether the process still runs.
func (id ID) Alive() bool {
	p, ok := inspect(id.PID)
	return ok && p.ID == id && !p.zombie
}

// Signal sends sig to the process, if it still runs.
func (id ID) Signal(sig syscall.Signal) {
	if id.Alive() {
		_ = syscall.Kill(id.PID, sig)
	}
}

// Independent marks, in its environment, a process that belongs to no family: it
// stands in for the service manager, whoever happened to start it.
const Independent = "CRYO_WAITER=1"

// Family is a process with all that it started, however they detached. A member
// is recognised by its parent, its session or its environment.
type Family struct {
	// Head leads a session of its own.
	Head ID
	// Mark is a NAME=value pair in the environment of this family alone.
	Mark string
	// Adopted counts every child of this process as a member: see Adopt.
	Adopted bool
	// Spare, if set, leaves out a process with its descendants.
	Spare func(pid int) bool

	known   map[ID]bool
	leaders []ID
}

// Members lists the family's live processes. It remembers them, so one that is
// later orphaned stays a member.
func (f *Family) Members() []ID {
	if f.known == nil {
		f.known, f.leaders = map[ID]bool{f.Head: true}, []ID{f.Head}
	}
	all, self := list(), os.Getpid()
	all = slices.DeleteFunc(all, func(p process) bool { return p.PID == self })
	children := map[int][]process{}
	var members []process
	// A PID is not reused while its session lives. So if another process has a
	// leader's PID, or the host has booted since, that session is over.
	f.leaders = slices.DeleteFunc(f.leaders, func(leader ID) bool {
		return !sinceBoot(leader) || !slices.ContainsFunc(all, func(p process) bool { return p.session == leader.PID }) ||
			slices.ContainsFunc(all, func(p process) bool { return p.PID == leader.PID && p.ID != leader })
	})
	for _, p := range all {
		inSession := slices.ContainsFunc(f.leaders, func(leader ID) bool { return p.session == leader.PID })
		if f.known[p.ID] || inSession || f.Adopted && p.parent == self ||
			!f.Adopted && f.Mark != "" && slices.Contains(environ(p.PID), f.Mark) {
			members = append(members, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	var alive []ID
	clear(f.known)
	for i := 0; i < len(members); i++ {
		if pid := members[i].PID; f.Spare != nil && f.Spare(pid) || slices.Contains(environ(pid), Independent) {
			continue
		}
		members = append(members, children[members[i].PID]...)
		f.known[members[i].ID] = true
		if id := members[i].ID; members[i].session == id.PID && !slices.Contains(f.leaders, id) {
			f.leaders = append(f.leaders, id)
		}
		if !members[i].zombie {
			alive = append(alive, members[i].ID)
		}
	}
	return alive
}

// End sends the family SIGTERM, and after grace SIGKILL, until none is left. It
// returns false if one has outlasted that too.
func (f *Family) End(grace time.Duration) bool {
	const patience = 5 * time.Second
	began, asked := time.Now(), map[ID]bool{}
	for pause := time.Millisecond; time.Since(began) < grace+patience; pause = min(2*pause, 50*time.Millisecond) {
		members := f.Members()
		// Twice, since a member may fork and exit while the list is read.
		if len(members) == 0 && len(f.Members()) == 0 {
			return true
		}
		// While one that was asked lives, what it starts is its cleaning up.
		cleaning := slices.ContainsFunc(members, func(member ID) bool { return asked[member] })
		for _, member := range members {
			if time.Since(began) >= grace {
				member.Signal(syscall.SIGKILL)
			} else if !cleaning {
				asked[member] = true
				member.Signal(syscall.SIGTERM)
				member.Signal(syscall.SIGCONT)
			}
		}
		time.Sleep(pause)
	}
	return false
}

// Reap collects the children that have exited, except those that keep accepts,
// for which someone else waits.
func Reap(keep func(pid int) bool) {
	for _, p := range list() {
		if p.zombie && p.parent == os.Getpid() && !keep(p.PID) {
			_, _ = syscall.Wait4(p.PID, nil, syscall.WNOHANG, nil)
		}
	}
}

// Childless collects every child that has exited and reports whether none is left.
func Childless() bool {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return err == syscall.ECHILD
		}
	}
}
