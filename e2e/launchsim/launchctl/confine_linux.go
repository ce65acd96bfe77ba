package main

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const confinedVar = "SIM_CONFINED"

// confine covers dir, in new namespaces, with a directory that has no permissions,
// and takes from the program the capabilities that would let root ignore that.
func confine(dir string, program []string) error {
	if os.Getenv(confinedVar) != "" {
		runtime.LockOSThread() // capabilities belong to a thread
		if err := errors.Join(
			unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=000"),
			unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_DAC_OVERRIDE, 0, 0, 0),
			unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_DAC_READ_SEARCH, 0, 0, 0),
		); err != nil {
			return err
		}
		return syscall.Exec(program[0], program, os.Environ())
	}
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	cmd := exec.Command("/proc/self/exe")
	cmd.Args, cmd.Env = os.Args, append(os.Environ(), confinedVar+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: same(os.Getuid()), GidMappings: same(os.Getgid()),
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP},
	}
	return cmd.Run()
}
