package launchsim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cryochamber/e2e/rig"
)

const (
	throttle           = 10 * time.Second
	defaultExitTimeout = 5
	maxRemoval         = 5 * time.Second
)

var (
	gui  = fmt.Sprintf("gui/%d", os.Getuid())
	user = fmt.Sprintf("user/%d", os.Getuid())
)

type job struct {
	config
	domain  string
	socket  *os.File
	watched map[string]string

	pid       int
	signalled time.Time // real time
	// doomed are the descendants that a bootout will take along.
	doomed                 []int
	again, removing, stuck bool

	calendarAt time.Time
	// These are moments on the awake clock, or never.
	earliest, startAt, intervalAt, spuriousAt, killAt, goneAt time.Duration
}

func (j *job) target() string { return j.domain + "/" + j.Label }

func (m *Mac) sorted() []*job {
	return slices.SortedFunc(maps.Values(m.jobs), func(a, b *job) int { return cmp.Compare(a.target(), b.target()) })
}

func (m *Mac) load(domain string, c config) {
	j := &job{
		config: c, domain: domain, watched: map[string]string{},
		startAt: never, intervalAt: never, spuriousAt: never, killAt: never, goneAt: never,
	}
	m.jobs[j.target()] = j
	m.schedule(j, m.wall.Add(registration))
	if c.StartInterval > 0 {
		j.intervalAt = m.awake + time.Duration(c.StartInterval)*time.Second
	}
	for _, path := range c.WatchPaths {
		if state := m.fingerprint(path); state != "" || !m.MissingPathIsDead {
			j.watched[path] = state
		}
		if m.NoisyWatch {
			j.spuriousAt = m.awake + time.Minute + m.upTo(time.Minute)
		}
	}
	for _, socket := range c.Sockets {
		// As with launchd, a port that is taken does not stop the load.
		// The wait is for processes that a power cut killed a moment ago.
		_ = rig.Poll(patience, func() error {
			listener, err := net.Listen("tcp", net.JoinHostPort(socket["SockNodeName"], socket["SockServiceName"]))
			if err != nil {
				return err
			}
			j.socket, _ = listener.(*net.TCPListener).File()
			return listener.Close()
		})
	}
	if (c.RunAtLoad || c.KeepAlive != nil) && !m.WithholdsRunAtLoad {
		m.demand(j, true)
	}
}

// demand asks for a start, which the throttle postpones and does not drop.
func (m *Mac) demand(j *job, throttled bool) {
	switch {
	case j.pid != 0 || j.removing || j.stuck:
	case throttled:
		j.startAt = min(j.startAt, max(m.awake, j.earliest))
	default:
		j.startAt = m.awake
	}
}

func (m *Mac) start(j *job) {
	j.startAt, j.earliest = never, m.awake+throttle
	m.starts[j.Label]++
	cmd, err := m.spawn(j)
	if err != nil {
		m.logf("%s: exit 78: %v", j.Label, err)
		j.stuck = m.SticksAfterSetupError || j.socket != nil
		m.ended(j, false)
		return
	}
	j.pid, j.signalled = cmd.Process.Pid, time.Time{}
	m.logf("%s: started", j.Label)
	go func() {
		err := cmd.Wait()
		m.locked(func() {
			if !j.AbandonProcessGroup {
				_ = syscall.Kill(-j.pid, syscall.SIGTERM)
			}
			if m.jobs[j.target()] == j {
				m.logf("%s: %v", j.Label, cmd.ProcessState)
				m.trigger(j) // what has happened so far happened during the run
				m.ended(j, err == nil)
			}
		})
	}()
}

func (m *Mac) spawn(j *job) (*exec.Cmd, error) {
	args := j.ProgramArguments
	if m.guarded != "" {
		args = append([]string{filepath.Join(m.Bin, confineTool), m.guarded}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{
		"HOME=" + m.Home, "PATH=/usr/bin:/bin:/usr/sbin:/sbin", "XPC_SERVICE_NAME=" + j.Label,
		"TZ=" + m.zone.String(), clockVar + "=" + m.clockSocket(),
	}
	for name, value := range j.EnvironmentVariables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	streams := [2]*os.File{m.log, m.log}
	if j.socket != nil {
		cmd.Stdin, streams = j.socket, [2]*os.File{j.socket, j.socket}
	}
	for i, path := range []string{j.StandardOutPath, j.StandardErrorPath} {
		if path != "" {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			streams[i] = file
		}
	}
	cmd.Stdout, cmd.Stderr = streams[0], streams[1]
	return cmd, cmd.Start()
}

func (m *Mac) ended(j *job, success bool) {
	j.pid, j.killAt = 0, never
	for _, pid := range j.doomed {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if j.removing {
		j.goneAt = m.awake + m.upTo(maxRemoval)
	} else if j.again || !success && j.KeepAlive != nil {
		m.demand(j, true)
	}
	j.again, j.doomed = false, nil
}

// remove is the start of a bootout.
func (m *Mac) remove(j *job) {
	if j.removing {
		return
	}
	j.removing, j.calendarAt = true, time.Time{}
	j.startAt, j.intervalAt, j.spuriousAt = never, never, never
	if j.pid == 0 {
		m.ended(j, true)
		return
	}
	if m.BootoutKillsAll {
		for _, p := range m.Processes() {
			if p.PID != j.pid && m.jobOf(p.PID) == j {
				j.doomed = append(j.doomed, p.PID)
			}
		}
	}
	m.terminate(j)
}

func (m *Mac) terminate(j *job) {
	m.signal(j, syscall.SIGTERM)
	j.killAt = m.awake + time.Duration(cmp.Or(j.ExitTimeOut, defaultExitTimeout))*time.Second
}

func (m *Mac) signal(j *job, signal syscall.Signal) {
	if j.pid != 0 {
		m.logf("%s: %v", j.Label, signal)
		j.signalled = time.Now()
		_ = syscall.Kill(j.pid, signal)
	}
}

func (m *Mac) forget(j *job) {
	if j.socket != nil {
		_ = j.socket.Close()
	}
	delete(m.jobs, j.target())
}

// jobOf is the job from whose process pid descends, if any.
func (m *Mac) jobOf(pid int) *job {
	for ; pid > 1; pid = parentOf(pid) {
		for _, j := range m.jobs {
			if j.pid == pid {
				return j
			}
		}
	}
	return nil
}

func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}
