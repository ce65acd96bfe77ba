package agents_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cryochamber/e2e/agents/model"
)

func TestTheDefaultAgentLivesAWholeLife(t *testing.T) {
	each(t, []string{"pi"}, func(_ *testing.T, c *chamber) {
		c.Write(dir+"/cryo.toml", "")
		c.turn("cryo-agent reply 'Ferns first, then.'", "cryo-agent hibernate --wake '+25 seconds' --summary 'Ferns are done' --linger 0")
		c.turn("cryo-agent hibernate --complete --summary 'All watered'")
		c.cryo("send", "Start with the ferns")
		c.cryo("start")

		c.settle("hibernated")
		c.wants("the first prompt", c.conversation(), "Start with the ferns")
		c.wants("the mail", c.cryo("receive"), "Ferns first, then.")
		c.Eventually(func() error {
			timers, err := c.Backend.Timers(c.Machine)
			if err == nil && len(timers) != 1 {
				err = fmt.Errorf("armed timers: %q", timers)
			}
			return err
		})

		c.settle("hibernated", "completed")
		c.wants("the second prompt", c.conversation(), "Ferns are done")
		c.check(c.Status(dir, "state=complete", "session=2", "problems.len=0"))
		c.Eventually(c.NoUnits)
	})
}

func TestAFollowUpResumesTheConversation(t *testing.T) {
	each(t, all, func(t *testing.T, c *chamber) {
		// Only the conversation holds this: it is in no note, message or summary.
		const aside = "The basil looked thirsty."
		c.model.Add(model.Step{Run: "cryo-agent reply 'Hello.'"}, model.Step{Run: "cryo-agent hibernate --until-message"}, model.Step{Say: aside})
		c.cryo("send", "Anyone there?")
		c.cryo("start")
		c.settle("hibernated")
		c.wants("the prompt", c.conversation(), "Anyone there?", "cryo-agent hibernate")
		c.wants("the transcript", c.Read(dir+"/cryo-agent.log"), "$ cryo-agent reply 'Hello.'\n", aside+"\n")

		c.turn("cryo-agent reply 'Watered too.'", rest)
		c.wants("the answer", c.cryo("send", "--wait", "And the orchid?"), "Watered too.")
		c.Eventually(c.NoProcesses)
		c.wants("the resumed conversation", c.conversation(), aside, "And the orchid?")
		c.check(c.Status(dir, "state=sleeping", "session=1", "failures=0", "problems.len=0"))

		var history []struct {
			Tokens int
			Cost   float64 `json:"cost_usd"`
		}
		c.check(c.JSON(&history, "cryo", "--dir", dir, "history", "--json"))
		var tokens int
		var cost float64
		for _, session := range history {
			tokens, cost = tokens+session.Tokens, cost+session.Cost
		}
		wantTokens, wantCost := 6*(model.InputTokens+model.OutputTokens), "0.0036"
		if c.cli == "kimi" {
			wantTokens = 0
		}
		if slices.Contains([]string{"codex", "kimi", "gemini"}, c.cli) {
			wantCost = "0.0000"
		}
		if tokens != wantTokens || fmt.Sprintf("%.4f", cost) != wantCost {
			t.Errorf("six answers came to %d tokens and $%v, want %d and $%s", tokens, cost, wantTokens, wantCost)
		}
	})
}

func TestAFollowUpStartsAfreshIfTheConversationIsGone(t *testing.T) {
	each(t, []string{"claude", "codex"}, func(_ *testing.T, c *chamber) {
		c.turn("cryo-agent hibernate --until-message")
		c.cryo("start")
		c.settle("hibernated")
		c.Run("rm", "-rf", c.Home+"/.claude/projects", c.Home+"/.codex/sessions")

		c.turn("cryo-agent reply 'Still here.'", rest)
		c.wants("the answer", c.cryo("send", "--wait", "Hello?"), "Still here.")
		c.Eventually(c.NoProcesses)
		c.wants("the new conversation", c.conversation(), "plan.md", "Hello?")
		c.check(c.Status(dir, "state=sleeping", "failures=0"))
	})
}

func TestNoCommandOutlivesItsSession(t *testing.T) {
	each(t, []string{"pi", "opencode"}, func(_ *testing.T, c *chamber) {
		c.turn("setsid sleep 600 </dev/null >/dev/null 2>&1 & touch started", rest)
		c.cryo("start")
		c.AwaitFile(dir + "/started")
		c.settle("hibernated")
	})
}

func TestTheCLIsOwnSchedulersAreOff(t *testing.T) {
	each(t, []string{"claude", "codex"}, func(t *testing.T, c *chamber) {
		c.turn(rest)
		c.cryo("start")
		c.settle("hibernated")
		request := c.model.Requests()[0]
		// Claude names in the conversation the tools that it can load later.
		offered := strings.Join(request.Tools, " ") + request.Text
		for _, tool := range []string{"ScheduleWakeup", "CronCreate", "create_goal"} {
			if strings.Contains(offered, tool) {
				t.Errorf("the model is offered %s", tool)
			}
		}
	})
}

// Values under [provider] are redacted, and this one is also a number in the event that holds the cost.
func TestRedactionDoesNotHideTheCost(t *testing.T) {
	each(t, []string{"claude"}, func(_ *testing.T, c *chamber) {
		c.configure("[provider]", `name = "script"`, `env = { CLAUDE_CODE_AUTO_COMPACT_WINDOW = "200000" }`)
		c.turn(rest)
		c.cryo("start")
		c.settle("hibernated")
		c.check(c.History(dir, "0.cost_usd>0"))
	})
}
