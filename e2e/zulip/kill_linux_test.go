package zulip

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"cryochamber/e2e/rig"
	"cryochamber/internal/zulip/zuliptest"
)

// busyPair has work for every step of a pass: files both ways, a message in two
// equal posts, and two equal messages each way. The check is that all crossed once.
func busyPair(t *testing.T, m *rig.Machine, dir string) (p pair, crossedOnce func() error) {
	server := zuliptest.New(t)
	server.SetMaxLength(1000)
	p = link(t, m, dir, server)
	photo := "[photo](" + server.Upload("fern.jpg", []byte("jpeg")) + ")"
	half := strings.Repeat("x", 900)
	for _, content := range []string{photo, "yes", "yes"} {
		p.say(content)
	}
	for _, body := range []string{half + "\n\n" + half, "ok", "ok", "[plan](plan.md)"} {
		p.send(body)
	}
	return p, func() error {
		posts := server.BotTexts()
		if len(posts) != 5 || len(p.files("messages/outbox")) > 0 || !strings.HasPrefix(posts[4], "[plan](/user_uploads/") {
			return fmt.Errorf("%s: the bot posted %.20q", dir, posts)
		}
		if err := p.posted(half, half, "ok", "ok", posts[4])(); err != nil {
			return err
		}
		return p.pulled(photo, "yes", "yes")()
	}
}

func awaitAll(m *rig.Machine, checks []func() error) {
	for _, check := range checks {
		m.Eventually(check)
	}
	// A double could still come from a pass that systemd has yet to restart.
	m.Eventually(func() error {
		if units := m.Run("systemctl", "--user", "list-units", "--no-legend", "--type=service", "cryo*"); units != "" {
			return fmt.Errorf("still at work: %s", units)
		}
		return nil
	})
	for _, check := range checks {
		m.Eventually(check)
	}
}

// The pass that systemd runs is killed at its nth request, both before and after
// the server has acted on it. The interval is so long that only the restart helps.
func TestAKillAtEachRequest(t *testing.T) {
	t.Parallel()
	m := rig.New(t, rig.Systemd)
	// An upload, five posts, a page, and two requests for the photo.
	const requests = 9
	var checks []func() error
	for step := range 2 * requests {
		p, crossedOnce := busyPair(t, m, fmt.Sprint("c", step))
		var seen, killed atomic.Int64
		p.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/users/me") || seen.Add(1) != int64(step/2+1) {
				next.ServeHTTP(w, r)
				return
			}
			if step%2 == 1 {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			killed.Add(int64(m.Signal(syscall.SIGKILL, `cryo-zulip pass --dir `+regexp.QuoteMeta(p.dir)+`$`)))
		})
		p.zulip("sync", "--interval", "1h")
		checks = append(checks, func() error {
			if killed.Load() == 0 {
				return fmt.Errorf("step %d: nothing was killed in %d requests", step, seen.Load())
			}
			return crossedOnce()
		})
	}
	awaitAll(m, checks)
}

// Every change on disk lies between two fsyncs. A push or a pull is killed at its
// nth, and passes under systemd finish the work.
func TestAKillAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"push", "pull"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			m := rig.New(t, rig.Systemd)
			var checks []func() error
			for killed := true; killed; {
				p, crossedOnce := busyPair(t, m, fmt.Sprint("c", len(checks)))
				checks = append(checks, crossedOnce)
				killed = killAtSync(t, m.Command("cryo-zulip", command, "--dir", p.dir), len(checks))
				p.zulip("sync", "--interval", "1h")
			}
			if t.Logf("killed at %d steps", len(checks)-1); len(checks) < 10 {
				t.Error("that is too few for the work")
			}
			awaitAll(m, checks)
		})
	}
}

// killAtSync runs a command under ptrace and kills it as it enters its nth fsync.
// It returns false if the command ends before that.
func killAtSync(t *testing.T, cmd *exec.Cmd, n int) bool {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	must(t, cmd.Start())
	defer func() { _ = cmd.Process.Release() }()
	pid := cmd.Process.Pid
	for {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		must(t, err)
		if !status.Stopped() {
			if thread == pid {
				return status.Signaled()
			}
			continue
		}
		// From here on, a call may fail because the thread has been killed.
		deliver := status.StopSignal()
		switch deliver {
		case unix.SIGTRAP, unix.SIGSTOP: // the exec, or a new thread
			deliver, _ = 0, unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL)
		case unix.SIGTRAP | 0x80:
			if deliver = 0; entersSync(thread) {
				if n--; n == 0 {
					must(t, unix.Kill(pid, unix.SIGKILL))
				}
			}
		}
		_ = unix.PtraceSyscall(thread, int(deliver))
	}
}

func entersSync(thread int) bool {
	// The start of struct ptrace_syscall_info.
	var info struct {
		op     uint8
		_      [23]byte
		number uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return errno == 0 && info.op == unix.PTRACE_SYSCALL_INFO_ENTRY && info.number == unix.SYS_FSYNC
}
