package proc

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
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
	session, _ := unix.Getsid(int(info.Proc.P_pid))
	return process{
		ID:      ID{int(info.Proc.P_pid), fmt.Sprintf("%d.%06d", start.Sec, start.Usec)},
		parent:  int(info.Eproc.Ppid),
		session: session,
		zombie:  info.Proc.P_stat == zombie,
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

func sinceBoot(id ID) bool {
	boot, err := unix.SysctlTimeval("kern.boottime")
	start, _ := strconv.ParseFloat(id.Start, 64)
	return err == nil && id.PID > 0 && int64(start) >= boot.Sec
}

// environ is empty for Apple's own programs, whose environment the kernel hides.
func environ(pid int) []string {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	if len(data) < 4 {
		return nil
	}
	// The count of arguments, the program's path, padding, the arguments, the environment.
	arguments := int(binary.NativeEndian.Uint32(data))
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[min(arguments, len(words)):]
}
