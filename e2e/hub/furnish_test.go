package hub_test

import (
	"fmt"
	"os"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
)

// fillOutbox writes the files of a long past, one an hour up to now.
func (h hub) noWakes() error {
	if wakes := h.Find("cryo wake"); len(wakes) > 0 {
		return fmt.Errorf("still running: %q", wakes)
	}
	return nil
}

func (h hub) fillOutbox(name string, count int) {
	h.t.Helper()
	// A past is written while nothing runs.
	h.Eventually(h.noWakes)
	for i := range count {
		at := time.Now().UTC().Add(time.Duration(i-count) * time.Hour)
		file := fmt.Sprintf("%s/messages/outbox/%s_agent.md", h.dir(name), at.Format("2006-01-02T15-04-05"))
		content := fmt.Sprintf("---\nfrom: agent\ntimestamp: %s\n---\n\nReport %d.\n", at.Format(time.RFC3339), i)
		h.check(os.WriteFile(file, []byte(content), 0o600))
	}
}

const releasePlan = `# Watch the release branch

Look at **acme/billing** every two hours until 4.2 has shipped.

- Tell me when a check fails, with the likely cause.
- Keep the changelog in ` + "`CHANGELOG.md`" + ` up to date.
- Never tag or merge without asking.
`

const releaseReport = `The nightly build is green again. The failure was a flaky clock test, not the tax change.

| Check | Result | Time |
|---|---|--:|
| unit | passed | 3m 12s |
| integration | passed | 11m 40s |

The draft is in [CHANGELOG.md](CHANGELOG.md).`

// furnish makes a host with a day behind it. Script agents run each chamber's
// last session; the costs, and the history and mail before it, are made up.
func furnish(h hub) {
	h.t.Helper()
	hibernate := func(wake, summary string) string {
		return fmt.Sprintf("cryo-agent hibernate --wake '%s' --linger 0 --summary '%s'\n", wake, summary)
	}
	for _, c := range []struct {
		name, script, state string
		past                int
		every               time.Duration
		cost                float64
	}{
		{"release-watch", `echo '$ gh run list --branch release/4.2'; echo 'completed  success  nightly  11m40s'
cryo-agent note --keep 'The clock test is flaky: run it again before reporting.'
cryo-agent note 'Nightly is green. Asked about the tag.'
cryo-agent todo add 'Check staging' --at '+90 minutes'
cryo-agent todo add 'Send the weekly summary' --every '0 9 * * 5'
cryo-agent send --question 'All checks pass on release/4.2. Shall I tag v4.2.0 now, or wait for the docs review?'
` + hibernate("+95 minutes", "Nightly is green; waiting for a word on the tag."), "sleeping", 11, 2 * time.Hour, 0.11},
		{"morning-briefing", "cryo-agent send 'Five things today.'\ncryo-agent todo add 'Next briefing' --at '+8 hours'\n" +
			hibernate("+9 hours", "Sent the briefing: five items, two on battery recycling."), "sleeping", 6, 15 * time.Hour, 0.24},
		{"flaky-tests", "echo 'Running the suite, pass 14 of 50'; exec sleep 600\n", "running", 7, 3 * time.Hour, 0.38},
		{"flat-hunt", "cryo-agent todo add 'New listings' --at '+25 minutes'\n" + hibernate("+1 hour", "Looked at 14 new listings. None is under budget with a balcony."), "sleeping", 26, 55 * time.Minute, 0.02},
		{"spanish-coach", "cryo-agent todo add 'Evening quiz' --at '+5 hours'\n" + hibernate("+6 hours", "Nine of ten on the past tense. Subjunctive next."), "sleeping", 4, 8 * time.Hour, 0.05},
		{"tax-receipts", "cryo-agent hibernate --complete --summary 'All 212 receipts are sorted and totalled.'\n", "complete", 3, 5 * time.Hour, 0.3},
	} {
		dir, agent := h.dir(c.name), c.name+".sh"
		h.Write(h.Bin+"/"+agent, "#!/bin/sh\n"+c.script)
		h.Run("cryo", "init", dir, "--agent", agent)
		files, err := chamber.At(dir)
		h.check(err)
		for i := range c.past {
			started := time.Now().Add(time.Duration(i-c.past) * c.every)
			share := 0.6 + float64(i*7%10)/10
			session := chamber.Session{
				Session: i + 1, Trigger: "timer", Started: started, Ended: started.Add(time.Duration(share * float64(7*time.Minute))),
				Outcome: chamber.Hibernated, Summary: "No change since the last look.", Rounds: 1,
				Tokens: new(int64(share * c.cost * 300_000)), CostUSD: new(share * c.cost),
			}
			if i%20 == 8 {
				session.Outcome, session.Summary, session.Error = chamber.Crashed, "", "The model's service was overloaded."
			}
			h.check(disk.AppendJSON(files.Path(chamber.PrivateDir, "history.jsonl"), session))
		}
		if c.name == "release-watch" {
			furnishRelease(h, files)
		}
		h.Run("cryo", "--dir", dir, "start")
		h.Eventually(func() error { return h.Status(dir, "state="+c.state, fmt.Sprint("session=", c.past+1)) })
		entry := host.Entry{Dir: h.Home + "/.local/state/cryo/chambers/" + h.field(h.Run("cryo", "--dir", dir, "status", "--json"), "id")}
		h.check(entry.Set(func(record *host.Record) {
			record.Ledger.Spent, record.Ledger.SpentUntil = c.cost*float64(c.past/4+1), time.Now().Add(time.Hour)
		}))
	}
}

func furnishRelease(h hub, files chamber.Chamber) {
	h.Write(files.Path("plan.md"), releasePlan)
	h.Write(files.Path("CHANGELOG.md"), "# 4.2.0\n\n- Tax is rounded per line.\n")
	asked := time.Now().Add(-130 * time.Minute)
	h.Write(files.Path("messages/inbox/archive", asked.UTC().Format("2006-01-02T15-04-05")+"_human.md"),
		"---\nfrom: human\ntimestamp: "+asked.Format(time.RFC3339)+"\n---\n\nWhy did the nightly fail? Is it the tax change?\n")
	_, err := files.Post(chamber.Outbox, chamber.Message{From: "agent", Body: releaseReport, Time: asked.Add(4 * time.Minute)})
	h.check(err)
}
