package session

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/proc"
)

// termGrace is the time between SIGTERM and SIGKILL.
const termGrace = 5 * time.Second

// child is a running program with all its descendants.
type child struct {
	command *exec.Cmd
	family  proc.Family
	// exited is closed when the program itself has ended.
	exited  chan struct{}
	pipes   []*os.File
	readers sync.WaitGroup
}

func mark(token string) string { return chamber.SessionVariable + "=" + token }

// startChild starts command in a session of its own. Each reader gets one output
// stream; a single one gets both.
func startChild(command *exec.Cmd, token, input string, readers ...func(io.Reader)) (*child, error) {
	c := &child{command: command, exited: make(chan struct{})}
	var theirs []*os.File
	defer func() {
		for _, end := range theirs {
			_ = end.Close()
		}
	}()
	stdin, feed, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	theirs, c.pipes = append(theirs, stdin), append(c.pipes, feed)
	for _, read := range readers {
		source, sink, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		theirs, c.pipes = append(theirs, sink), append(c.pipes, source)
		c.readers.Go(func() { read(source) })
	}
	command.Stdin, command.Stdout, command.Stderr = stdin, theirs[1], theirs[len(theirs)-1]
	command.Env = append(command.Env, mark(token))
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.family = proc.Family{Mark: mark(token), Adopted: proc.Adopt(true)}
	if err := command.Start(); err != nil {
		proc.Adopt(false)
		c.closePipes()
		return nil, err
	}
	c.family.Head = proc.Identify(command.Process.Pid)
	go func() {
		// A program need not read its input.
		_, _ = io.WriteString(feed, input)
		_ = feed.Close()
	}()
	go func() {
		_ = command.Wait()
		close(c.exited)
	}()
	return c, nil
}

func (c *child) hasExited() bool {
	select {
	case <-c.exited:
		return true
	default:
		return false
	}
}

// errSurvivor means that a process is stuck in the kernel, or belongs to another user.
var errSurvivor = errors.New("a process of the last session cannot be ended; no new one starts until it has gone")

// end leaves no process of the family, and reads the last of its output.
func (c *child) end() (err error) {
	// With nothing adopted there is no descendant, and no need to list processes.
	if !c.hasExited() || !c.family.Adopted || !proc.Childless() {
		if !c.family.End(termGrace) {
			err = errSurvivor
		} else {
			<-c.exited
			proc.Childless()
		}
	}
	proc.Adopt(false)
	drained := time.AfterFunc(2*time.Second, c.closePipes)
	c.readers.Wait()
	drained.Stop()
	c.closePipes()
	return err
}

func (c *child) closePipes() {
	for _, pipe := range c.pipes {
		_ = pipe.Close()
	}
}

// status is the exit code as a shell gives it, and the ending in words.
func (c *child) status() (code int, words string) {
	if !c.hasExited() {
		return -1, "would not end"
	}
	state := c.command.ProcessState
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), "was ended by a signal (" + status.Signal().String() + ")"
	}
	return state.ExitCode(), "ended with " + state.String()
}

// EndLeftovers ends the processes of a session whose wake was killed.
func EndLeftovers(token string, head proc.ID) error {
	if !(&proc.Family{Head: head, Mark: mark(token)}).End(termGrace) {
		return errSurvivor
	}
	return nil
}
