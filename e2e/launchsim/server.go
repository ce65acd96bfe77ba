package launchsim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	clockVar    = "CRYO_SIM_CLOCK"
	confineTool = "sim-confine"
)

// Call is one use of launchctl.
type Call struct {
	Args []string
	// Parent is the process that ran launchctl.
	Parent int
}

// Fault is what goes wrong with a call.
type Fault struct {
	// Kind is empty for a call that goes well.
	Kind FaultKind
	// After lets the call take effect first.
	After bool
}

// FaultKind is a way to go wrong.
type FaultKind string

// A call exits 5, never returns, or has its caller killed.
const (
	Fail  FaultKind = "fail"
	Hang  FaultKind = "hang"
	Crash FaultKind = "crash"
)

// Inject has choose decide the fate of each later call. It must not call the Mac.
func (m *Mac) Inject(choose func(Call) Fault) { m.locked(func() { m.faults = choose }) }

func (m *Mac) clockSocket() string { return filepath.Join(m.Root, "clock") }

func (m *Mac) serve() (err error) {
	m.Setenv(clockVar, m.clockSocket())
	for _, name := range []string{"caffeinate", "sim-sleep", "sim-date", confineTool} {
		err = errors.Join(err, os.Symlink("launchctl", filepath.Join(m.Bin, name)))
	}
	if err != nil {
		return err
	}
	if m.log, err = os.OpenFile(m.ManagerLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	done := make(chan struct{})
	m.t.Cleanup(func() { close(done) })
	for path, handle := range map[string]func(net.Conn){m.clockSocket(): m.serveClock, m.clockSocket() + ".ctl": m.serveCall} {
		listener, err := net.Listen("unix", path)
		if err != nil {
			return err
		}
		m.t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() {
					defer conn.Close()
					handle(conn)
				}()
			}
		}()
	}
	go m.drive(done)
	return nil
}

// serveClock answers when.Now and when.Pause.
func (m *Mac) serveClock(conn net.Conn) {
	var pid int
	var d time.Duration
	if _, err := fmt.Fscanln(conn, &pid, &d); err != nil {
		return
	}
	if d <= 0 {
		_, _ = fmt.Fprintln(conn, m.Now().UnixNano())
		return
	}
	w := &waiter{pid: pid, since: time.Now(), done: make(chan time.Time, 1)}
	m.locked(func() {
		w.job, w.until = m.jobOf(pid), m.awake+d
		m.waiters = append(m.waiters, w)
	})
	left := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		close(left)
	}()
	select {
	case now := <-w.done:
		_, _ = fmt.Fprintln(conn, now.UnixNano())
	case <-left:
		m.locked(func() { m.waiters = slices.DeleteFunc(m.waiters, func(other *waiter) bool { return other == w }) })
	}
}

func (m *Mac) serveCall(conn net.Conn) {
	var call Call
	if json.NewDecoder(conn).Decode(&call) != nil {
		return
	}
	var fault Fault
	code := 5
	m.locked(func() {
		if m.faults != nil {
			fault = m.faults(call)
		}
		if m.on && (fault.Kind == "" || fault.After) {
			code = m.launchctl(call.Args)
			m.dispatch()
		}
		m.logf("launchctl %s: %d %s", strings.Join(call.Args, " "), code, fault.Kind)
	})
	switch fault.Kind {
	case Hang:
		m.locked(func() { m.hung++ })
		_, _ = io.Copy(io.Discard, conn)
		m.locked(func() { m.hung-- })
	case Crash:
		_ = syscall.Kill(call.Parent, syscall.SIGKILL)
	case Fail:
		code = 5
	}
	_, _ = fmt.Fprintln(conn, code)
}

// launchctl returns the exit code of a call.
func (m *Mac) launchctl(args []string) int {
	restart := slices.Contains(args, "-k")
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-k" })
	if len(args) < 2 || (args[0] == "bootstrap") != (len(args) == 3) {
		return 64
	}
	verb, target := args[0], args[1]
	domain, label := target, ""
	if parts := strings.SplitN(target, "/", 3); len(parts) == 3 {
		domain, label = parts[0]+"/"+parts[1], parts[2]
	}
	if domain != user && (domain != gui || m.headless) {
		if verb == "bootstrap" {
			return m.code(125, 5)
		}
		return m.code(125, 112)
	}
	j := m.jobs[target]
	switch {
	case verb == "bootstrap":
		return m.bootstrap(target, args[2])
	case verb == "enable" || verb == "disable":
		m.disabled[label] = verb == "disable"
	case verb == "print" && (label == "" || j != nil):
	case verb == "bootout" && j == nil:
		return m.code(3, 113)
	case (verb == "print" || verb == "kickstart") && j == nil:
		return 113
	case verb == "bootout":
		if j.pid != 0 && !j.removing {
			m.signalled = append(m.signalled, j.Label)
		}
		m.remove(j)
	case verb == "kickstart" && restart && j.pid != 0:
		m.signalled, j.again = append(m.signalled, j.Label), true
		m.terminate(j)
	case verb == "kickstart":
		m.demand(j, m.ThrottlesKickstart)
	default:
		return 64
	}
	return 0
}

func (m *Mac) code(usual, other int) int {
	if m.OtherCodes {
		return other
	}
	return usual
}

func (m *Mac) bootstrap(domain, path string) int {
	c, err := readPlist(path)
	if err != nil {
		m.logf("%s: %v", path, err)
		return 5
	}
	if m.jobs[domain+"/"+c.Label] != nil || m.disabled[c.Label] || !c.loadsInto(domain) {
		return 5
	}
	m.load(domain, c)
	return 0
}
