//go:build !linux

package rig

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("not Linux")

func runIsolated() (int, error) { return 0, errNotLinux }

func runInit() (int, error) { return 0, errNotLinux }

func (cgroup) start(*exec.Cmd) error { return errNotLinux }
