package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// runIsolated runs the test binary again in new namespaces and returns its exit
// code. An error means that no test ran.
func runIsolated() (int, error) {
	if os.Geteuid() != 0 {
		return 0, errors.New("not root")
	}
	parent, err := ownCgroup()
	if err != nil {
		return 0, err
	}
	group := cgroup(filepath.Join(string(parent), filepath.Base(scratch)))
	defer func() { _ = group.destroy() }()

	// The init stage writes here why it could not set up, or else just closes it.
	verdict, verdictEnd, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _ = verdict.Close() }()

	cmd, err := again(stageInit)
	if err != nil {
		return 0, err
	}
	cmd.ExtraFiles = []*os.File{verdictEnd}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWCGROUP | unix.CLONE_NEWNET,
		Pdeathsig:  syscall.SIGKILL,
	}
	runtime.LockOSThread() // Pdeathsig follows the thread, not the process.
	defer runtime.UnlockOSThread()
	err = group.start(cmd)
	_ = verdictEnd.Close()
	if err != nil {
		return 0, err
	}

	// End the namespace on a signal, and live on to remove the cgroup and files.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	go func() {
		<-signals
		_ = cmd.Process.Kill()
	}()

	refusal, _ := io.ReadAll(verdict)
	_ = cmd.Wait()
	if len(refusal) > 0 {
		return 0, errors.New(string(refusal))
	}
	return cmd.ProcessState.ExitCode(), nil
}

func again(stage string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(os.Environ(), stageVar+"="+stage, scratchVar+"="+scratch)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd, nil
}

// runInit is PID 1 of the namespaces. It furnishes them, starts the tests and
// reaps orphans. When it returns, the kernel ends whatever is left.
func runInit() (int, error) {
	if os.Getpid() != 1 {
		return 0, errors.New(stageVar + " is set outside the rig's namespaces")
	}
	verdict := os.NewFile(3, "verdict")
	if err := furnish(); err != nil {
		_, err = fmt.Fprint(verdict, err)
		return 1, err
	}
	_ = verdict.Close()

	scratch = os.Getenv(scratchVar)
	tests, err := again(stageTests)
	if err != nil {
		return 0, err
	}
	if err := tests.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, err
		}
		if pid == tests.Process.Pid {
			return status.ExitStatus(), nil
		}
	}
}

// furnish makes the namespaces look like a host that booted with systemd and has
// lingering turned on. The new /run also hides the real host's buses.
func furnish() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make mounts private: %w", err)
	}
	_ = unix.Unmount(cgroupRoot, unix.MNT_DETACH) // If this matters, the mount below fails.
	for dir, kind := range map[string]string{"/proc": "proc", "/run": "tmpfs", cgroupRoot: "cgroup2"} {
		if err := unix.Mount(kind, dir, kind, 0, ""); err != nil {
			return fmt.Errorf("mount %s: %w", dir, err)
		}
	}
	if err := os.MkdirAll("/run/systemd/system", 0o755); err != nil {
		return err
	}
	if unix.Mount("tmpfs", "/var/lib/systemd", "tmpfs", 0, "") == nil {
		if err := os.Mkdir("/var/lib/systemd/linger", 0o755); err != nil {
			return err
		}
		if err := os.WriteFile("/var/lib/systemd/linger/root", nil, 0o644); err != nil {
			return err
		}
	}
	return raiseLoopback()
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// start makes the cgroup and starts cmd inside it.
func (c cgroup) start(cmd *exec.Cmd) error {
	if err := os.Mkdir(string(c), 0o755); err != nil {
		return err
	}
	dir, err := os.Open(string(c))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(dir.Fd())
	return cmd.Start()
}

func ownCgroup() (cgroup, error) {
	for _, mount := range []string{cgroupRoot, cgroupRoot + "/unified"} {
		var info unix.Statfs_t
		if unix.Statfs(mount, &info) == nil && info.Type == unix.CGROUP2_SUPER_MAGIC {
			return cgroup(filepath.Join(mount, cgroupOf("self"))), nil
		}
	}
	return "", errors.New("cgroup2 is not mounted")
}
