package proc

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Adopt reports that macOS cannot hand orphans to anyone but launchd.
func Adopt(bool) bool { return false }

// BeingWritten is always false: macOS has no cheap way to ask.
func BeingWritten(string) bool { return false }

func describe(info *unix.KinfoProc) process {
	const zombie = 5 // SZOMB in sys/proc.h
	start := info.Proc.P_starttime
	return process{
		ID:     ID{int(info.Proc.P_pid), fmt.Sprintf("%d.%06d", start.Sec, start.Usec)},
		parent: int(info.Eproc.Ppid),
		group:  int(info.Eproc.Pgid),
		zombie: info.Proc.P_stat == zombie,
	}
}

func inspect(pid int) (process, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 {
		return process{}, false
	}
	return describe(info), true
}

func list() []process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	all := make([]process, len(infos))
	for i := range infos {
		all[i] = describe(&infos[i])
	}
	return all
}

// environ includes the arguments, which come in the same block.
func environ(pid int) []string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Split(string(data), "\x00")
}
