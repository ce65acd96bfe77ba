// Command launchctl is the simulated Mac's tools, told apart by the name that
// it is called by:
//
//	launchctl ARGS            passes the call to the simulator
//	caffeinate -i -w PID      lives as long as PID
//	sim-sleep DURATION        waits on the simulated clock
//	sim-date                  prints the simulated time
//	sim-confine DIR PROGRAM…  runs a program that cannot enter DIR
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"cryochamber/internal/when"
)

func main() {
	if err := run(filepath.Base(os.Args[0]), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(64)
	}
}

func run(name string, args []string) error {
	switch {
	case name == "launchctl":
		return launchctl(args)
	case name == "caffeinate" && len(args) == 3 && args[0] == "-i" && args[1] == "-w":
		pid, err := strconv.Atoi(args[2])
		for err == nil && syscall.Kill(pid, 0) == nil {
			time.Sleep(100 * time.Millisecond)
		}
		return err
	case name == "sim-sleep" && len(args) == 1:
		d, err := time.ParseDuration(args[0])
		if err != nil {
			return err
		}
		return when.Pause(context.Background(), d)
	case name == "sim-date":
		fmt.Println(when.Now().UTC().Format(time.RFC3339Nano))
		return nil
	case name == "sim-confine" && len(args) >= 2:
		return confine(args[0], args[1:])
	}
	return errors.New("this is not simulated")
}

func launchctl(args []string) error {
	conn, err := net.Dial("unix", os.Getenv("CRYO_SIM_CLOCK")+".ctl")
	if err != nil {
		return err
	}
	if err := json.NewEncoder(conn).Encode(map[string]any{"Args": args, "Parent": os.Getppid()}); err != nil {
		return err
	}
	var code int
	if _, err := fmt.Fscanln(conn, &code); err != nil {
		return err
	}
	fmt.Println("this output is not an interface")
	if code != 0 {
		fmt.Fprintln(os.Stderr, "Failed:", code)
	}
	os.Exit(code)
	return nil
}
