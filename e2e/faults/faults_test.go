// Package faults_test breaks the host under a chamber, in one way at a time. Each
// fault must give a clear status and no loop, and must end with its cause.
package faults_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"cryochamber/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent") }

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"mount":   mount,
	"no-loop": noLoop,
}

func TestFaults(t *testing.T) {
	t.Parallel()
	rig.Scripts(t, testscript.Params{Dir: "testdata", Cmds: commands}, rig.Systemd)
}

// A user namespace has its own limits, so they can be lowered for one manager.
func TestFaultsInAUserNamespace(t *testing.T) {
	t.Parallel()
	confined := rig.Systemd
	confined.Boot = func(m *rig.Machine) error { return rig.BootSystemd(m, "unshare", "--user", "--map-root-user") }
	rig.Scripts(t, testscript.Params{Dir: "testdata/userns", Cmds: commands}, confined)
}

// mount runs mount(8), and unmounts its last argument when the script ends.
func mount(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("mount", args...))
	target := ts.MkAbs(args[len(args)-1])
	ts.Defer(func() { _, _ = rig.MachineOf(ts).Try("umount", "--lazy", target) })
}

// noLoop fails if the manager is kept busy. A run and its timer take about three
// of its jobs, and a loop takes dozens a second.
func noLoop(ts *testscript.TestScript, _ bool, _ []string) {
	const span, allowed = 4 * time.Second, 15
	jobs := func() int {
		out := rig.MachineOf(ts).Run("systemctl", "--user", "show", "--value", "--property=NInstalledJobs")
		n, err := strconv.Atoi(strings.TrimSpace(out))
		ts.Check(err)
		return n
	}
	before := jobs()
	ts.Check(rig.Hold(span, func() error {
		if n := jobs() - before; n > allowed {
			return fmt.Errorf("the manager ran %d jobs within %v", n, span)
		}
		return nil
	}))
}
