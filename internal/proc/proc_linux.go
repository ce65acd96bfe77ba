package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Adopt makes orphaned descendants children of this process, or stops doing so.
// It reports whether the OS can.
func Adopt(on bool) bool {
	var flag uintptr
	if on {
		flag = 1
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0) == nil
}

// Start times count from boot, so they name the boot too.
var boot = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
})

func sinceBoot(id ID) bool { return id.PID > 0 && strings.HasPrefix(id.Start, boot()+"+") }

func inspect(pid int) (process, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The command's name comes first, in brackets, and may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) < 20 {
		return process{}, false
	}
	// A process whose first thread has exited also shows as a zombie.
	p := process{ID: ID{pid, boot() + "+" + fields[19]}, zombie: fields[0] == "Z" && fields[17] == "1"}
	p.parent, _ = strconv.Atoi(fields[1])
	p.session, _ = strconv.Atoi(fields[3])
	return p, true
}

func list() []process {
	entries, _ := os.ReadDir("/proc")
	var all []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := inspect(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

func environ(pid int) []string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return strings.Split(string(data), "\x00")
}

// BeingWritten reports whether any process has the file open for writing: the
// kernel grants a read lease only if none has.
func BeingWritten(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	// NFS refuses a lease with the same error, whoever has the file open.
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil || system.Type == unix.NFS_SUPER_MAGIC {
		return false
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return err == unix.EAGAIN
}
