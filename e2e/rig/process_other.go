//go:build !linux

package rig

import (
	"os/exec"
	"strconv"
	"strings"
)

func allProcesses() ([]Process, error) {
	commands, err := ps()
	if err != nil {
		return nil, err
	}
	withEnviron, err := ps("-E")
	if err != nil {
		return nil, err
	}
	var all []Process
	for pid, command := range commands {
		if environ, ok := strings.CutPrefix(withEnviron[pid], command); ok {
			all = append(all, Process{PID: pid, Command: command, environ: environ})
		}
	}
	return all, nil
}

func ps(flags ...string) (map[int]string, error) {
	out, err := exec.Command("ps", append(flags, "-xww", "-o", "pid=,command=")...).Output()
	commands := map[int]string{}
	for line := range strings.Lines(string(out)) {
		first, command, _ := strings.Cut(strings.TrimSpace(line), " ")
		if pid, err := strconv.Atoi(first); err == nil {
			commands[pid] = command
		}
	}
	return commands, err
}
