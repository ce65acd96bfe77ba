package rig

import (
	"os"
	"strconv"
	"strings"
)

// allProcesses leaves out zombies, which have no command line.
func allProcesses() ([]Process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if command := readProc(entry.Name(), "cmdline"); command != "" {
			all = append(all, Process{
				PID:     pid,
				Command: strings.TrimSpace(strings.ReplaceAll(command, "\x00", " ")),
				environ: readProc(entry.Name(), "environ"),
				cgroup:  cgroupOf(entry.Name()),
			})
		}
	}
	return all, nil
}

// readProc returns nothing for a process that has gone or is another user's.
func readProc(pid, file string) string {
	data, _ := os.ReadFile("/proc/" + pid + "/" + file)
	return string(data)
}

func cgroupOf(pid string) string {
	for line := range strings.Lines(readProc(pid, "cgroup")) {
		if path, ok := strings.CutPrefix(line, "0::"); ok {
			return strings.TrimSpace(path)
		}
	}
	return ""
}
