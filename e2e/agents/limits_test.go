package agents_test

import (
	"net/http"
	"testing"
	"time"

	"cryochamber/e2e/agents/model"
)

func TestARefusedLoginIsAFailureThatTheOwnerHearsOf(t *testing.T) {
	each(t, all, func(_ *testing.T, c *chamber) {
		c.model.Add(model.Step{Refuse: &model.Refusal{Status: http.StatusUnauthorized, Message: "that one is revoked"}})
		c.cryo("start")
		c.Eventually(func() error { return c.History(dir, "0.outcome=crashed") })
		c.Eventually(func() error {
			return c.Expect([]string{"cryo", "--dir", dir, "receive", "--all", "--json"}, "len=1", "0.body~(?is)log ?in.*that one is revoked|that one is revoked.*log ?in")
		})

		c.turn(rest)
		c.model.Lift()
		c.Eventually(func() error { return c.History(dir, "-1.outcome=hibernated") })
		c.AwaitStatus(dir, "state=sleeping", "failures=0", "problems.len=0")
	})
}

func TestA429IsALimitAndNotAFailure(t *testing.T) {
	each(t, all, func(_ *testing.T, c *chamber) {
		refusal, wait := &model.Refusal{Status: http.StatusTooManyRequests, RetryAfter: time.Second}, time.Hour
		switch c.cli {
		case "opencode": // passes the header on
			wait = time.Second
		case "kimi": // would sit the wait out
			refusal.RetryAfter, wait = 3*time.Hour, 3*time.Hour
		}
		c.model.Add(model.Step{Refuse: refusal})
		started := time.Now().Truncate(time.Second)
		c.cryo("start")
		c.settle("limited")
		c.check(c.Status(dir, "state=sleeping", "failures=0"))
		c.wakesBetween(started.Add(wait), time.Now().Add(wait+time.Minute+time.Second))
	})
}

func TestASubscriptionLimitIsSleptOutAndResumed(t *testing.T) {
	each(t, []string{"pi", "claude", "codex"}, func(_ *testing.T, c *chamber) {
		reset := time.Now().Add(3 * time.Hour).Truncate(time.Minute)
		refusal := &model.Refusal{Status: http.StatusTooManyRequests, Resets: reset}
		if c.cli == "pi" {
			refusal.Resets, refusal.Message = time.Time{}, "You have hit your ChatGPT usage limit (plus plan). Try again in ~180 min."
		}
		c.model.Add(model.Step{Run: "cryo-agent time '2031-02-03 04:05'"}, model.Step{Refuse: refusal})
		c.cryo("send", "Repot the ferns")
		c.cryo("start")
		c.settle("limited")
		c.check(c.Status(dir, "state=sleeping", "failures=0"))
		c.wakesBetween(reset.Add(time.Minute), time.Now().Add(3*time.Hour+time.Minute+time.Second))

		// A message does not start the agent into the same limit.
		asked := len(c.model.Requests())
		c.cryo("send", "And the basil")
		c.settle("limited")
		if len(c.model.Requests()) != asked {
			c.t.Error("the model was asked again before the reset")
		}

		c.model.Lift()
		c.turn("cryo-agent reply 'Repotted.'", rest)
		c.cryo("wake")
		c.settle("limited", "hibernated")
		c.wants("the resumed conversation", c.conversation(), "2031-02-03T04:05", "Repot the ferns", "And the basil", "half done")
		c.wants("the mail", c.cryo("receive", "--all"), "limit", "Repotted.")
	})
}

// The session ends with no hibernate, which is when a limit would be believed.
func TestAFileThatReadsLikeALimitChangesNothing(t *testing.T) {
	each(t, all, func(_ *testing.T, c *chamber) {
		const wording = "You've hit your usage limit. Try again in ~180 min."
		c.configure(`allow = ["cat"]`)
		c.Write(dir+"/errors.txt", `error: failed to run prompt: provider.rate_limit: `+wording+`
{"type":"turn.failed","error":{"message":"429 `+wording+`"}}
{"type":"result","is_error":true,"api_error_status":429,"status":"error","result":"`+wording+`"}
`)
		c.model.Add(model.Step{Run: "cat errors.txt"}, model.Step{Say: "API Error: 429 " + wording})
		c.turn(rest)
		c.cryo("start")
		c.settle("crashed", "hibernated")
		c.wants("what the model read", c.model.Requests()[1].Text, "provider.rate_limit")
	})
}

func TestTheDaysBudgetHoldsAMessageUntilMidnight(t *testing.T) {
	each(t, []string{"pi", "claude", "opencode"}, func(t *testing.T, c *chamber) {
		// A zone where midnight is hours away.
		zone := time.UTC
		if hour := time.Now().UTC().Hour(); hour >= 22 {
			zone = time.FixedZone("Etc/GMT+12", -12*3600)
		}
		c.configure("max_cost_per_day = 0.001", `timezone = "`+zone.String()+`"`)
		c.turn(rest)
		c.cryo("start")
		c.settle("hibernated")

		c.cryo("send", "One more thing")
		c.AwaitStatus(dir, "state=sleeping", "reason~max_cost_per_day", "next_wake!=null")
		c.settle("hibernated")
		year, month, day := time.Now().In(zone).Date()
		midnight := time.Date(year, month, day+1, 0, 0, 0, 0, zone)
		c.wakesBetween(midnight, midnight)
		if asked := len(c.model.Requests()); asked != 2 {
			t.Errorf("the model was asked %d times", asked)
		}
	})
}

func TestABudgetNeedsAnAgentThatReportsCost(t *testing.T) {
	each(t, []string{"codex"}, func(t *testing.T, c *chamber) {
		c.configure("max_cost_per_day = 5")
		_, err := c.Try("cryo", "--dir", dir, "start")
		if err == nil {
			t.Fatal("it started")
		}
		c.wants("the error", err.Error(), "max_cost_per_day")
		c.check(c.NoUnits())
	})
}

func TestASessionThatTimesOutStillCounts(t *testing.T) {
	each(t, []string{"pi", "claude"}, func(_ *testing.T, c *chamber) {
		c.configure("max_session_duration = 25", `allow = ["sh"]`)
		c.Write(dir+"/hang.sh", "sleep 600\n")
		c.model.Add(model.Step{Run: "sh hang.sh"})
		c.cryo("start")
		c.Eventually(func() error { return c.History(dir, "0.outcome=timeout") })
		c.check(c.History(dir, "0.cost_usd>0"))
	})
}
