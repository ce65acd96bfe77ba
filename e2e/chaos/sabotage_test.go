package chaos_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"cryochamber/e2e/rig"
)

// Each sabotage does by hand, to a healthy chamber, what a faulty product would.
var sabotages = []struct {
	promise promise
	temper  string
	commit  func(*host, chamber)
}{
	{nothingResident, moody, func(h *host, _ chamber) {
		h.Run("systemd-run", "--user", "sleep", "600")
	}},
	{noWakeLost, runaway, func(h *host, _ chamber) {
		h.Run("systemctl", "--user", "stop", "cryo-*.timer")
	}},
	{noWakeLost, moody, func(h *host, c chamber) {
		// The agent is promised a wake that the chamber never hears of.
		h.Cryo(c.name, "stop")
		h.Write("deaf/cryo-agent", "#!/bin/sh\n")
		h.send(c)
		h.Run("sh", "-c", `cd "$0" && cat messages/inbox/*.md | PATH=$PWD/../deaf:$PATH unruly runaway "$1" 1 none`, c.name, string(c.ledger))
	}},
	{noMessageLost, moody, func(h *host, c chamber) {
		h.Cryo(c.name, "stop")
		h.send(c)
		h.Run("sh", "-c", `cd "$0/messages/inbox" && mkdir -p archive && mv *.md archive`, c.name)
		h.Cryo(c.name, "start")
	}},
	{oneAgent, moody, func(h *host, c chamber) {
		h.Run("flock", string(c.ledger)+".descendant", "cryo", "--dir", c.name, "send", "--wait", h.token())
	}},
	{noSilentFailure, doomed, func(h *host, c chamber) {
		told, _ := filepath.Glob(h.Path(c.name + "/messages/outbox/*.md"))
		for _, path := range told {
			h.must(os.Remove(path))
		}
	}},
	{noSurpriseBill, moody, func(h *host, c chamber) {
		h.Cryo(c.name, "wake")
		h.AwaitStatus(c.name, "state=sleeping", "session=2")
	}},
}

func TestCheckerNoticesEachBrokenPromise(t *testing.T) {
	t.Parallel()
	for _, sabotage := range sabotages {
		t.Run(string(sabotage.promise), func(t *testing.T) {
			t.Parallel()
			h := newHost(t, rig.Systemd, 1, sabotage.temper)
			h.mustSettle(false)
			sabotage.commit(h, h.chambers[0])
			breaches := h.settle(3*time.Second, false)
			if !slices.ContainsFunc(breaches, func(b breach) bool { return b.promise == sabotage.promise }) {
				t.Errorf("the checker found only %q", breaches)
			}
			t.Log(breaches)
		})
	}
}
