package rig_test

import (
	"net"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cryochamber/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) {
	t.Parallel()
	rig.Scripts(t, testscript.Params{Dir: "testdata"})
}

func TestPowerCutSparesOtherMachines(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, cut *rig.Machine) {
		spared := rig.New(t, cut.Backend)
		for _, m := range []*rig.Machine{cut, spared} {
			m.Run("sh", "-c", "sleep 600 >/dev/null 2>&1 &")
		}
		cut.PowerOff()
		if err := cut.NoProcesses(); err != nil {
			t.Error(err)
		}
		if spared.NoProcesses() == nil {
			t.Error("the other machine's process is gone")
		}
	})
}

func TestOnlyLoopbackIsUp(t *testing.T) {
	rig.NeedIsolation(t)
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, each := range interfaces {
		if up, loopback := each.Flags&net.FlagUp != 0, each.Flags&net.FlagLoopback != 0; up != loopback {
			t.Errorf("%s has the flags %v", each.Name, each.Flags)
		}
	}
}

func TestMatch(t *testing.T) {
	const document = `{"state": "new", "next": null, "runs": [{"n": 1}, {"n": 20000000}]}`
	for condition, want := range map[string]bool{
		"state=new": true, "state=ne": false, "state!=old": true, "state~^n": true, "state!~^n": false,
		"next=null": true, "absent=null": false, "absent!=x": false, "state": false,
		"runs.len=2": true, "runs.-1.n=20000000": true, "runs.2.n=1": false, "runs.*.n=1,20000000": true,
		"runs.0.n<2": true, "runs.0.n>1": false, "state>1": false,
	} {
		if err := rig.Match(document, condition); (err == nil) != want {
			t.Errorf("%s: got %v, want it to hold: %v", condition, err, want)
		}
	}
}
