package agents

import (
	"time"
)

// pi has no permission system. In JSON mode it exits 0 even after an error.
type pi struct{ own flags }

func (a pi) structured() bool { return a.own.value("json", "--mode") == "json" }

func (a pi) Traits() Traits {
	ownSession := a.own.has("--no-session", "--continue", "-c", "--resume", "-r", "--session", "--session-id", "--fork")
	return Traits{Name: "pi", Resumes: a.structured() && !ownSession, ReportsCost: a.structured()}
}

func (a pi) Launch(o Options) Launch {
	c := extend(o.Command)
	c.fallback("-p --print")
	c.fallback("--mode", "json")
	if o.Resume != "" && a.Traits().Resumes {
		c.add("--session-id", o.Resume)
	}
	return Launch{Args: c.words()}
}

func (pi) Permits(Options) string { return unrestricted }

func (a pi) NewReader(_ Options, now func() time.Time) Reader {
	if !a.structured() {
		return plainReader{}
	}
	return &piReader{tally{now: now}}
}

type piReader struct{ tally }

type piEvent struct {
	Type, ID, ToolName, ErrorMessage string

	DelayMs int64
	Args    toolInput
	Result  struct{ Content content }
	Message struct {
		Role, StopReason, ErrorMessage string

		Content content
		Usage   struct {
			Input, Output, CacheRead, CacheWrite int64

			Cost struct{ Total float64 }
		}
	}
}

func (r *piReader) Line(line []byte, stderr bool) string {
	var e piEvent
	if stderr || !decode(line, &e) || e.Type == "" {
		return verbatim(line)
	}
	switch e.Type {
	case "session":
		r.conversation(e.ID)
	case "tool_execution_start":
		return called(e.ToolName, e.Args)
	case "tool_execution_end":
		return returned(string(e.Result.Content))
	case "auto_retry_start":
		r.retryingIn(e.DelayMs, 0, e.ErrorMessage) // message_end has shown it
	case "message_end":
		if e.Message.Role != "assistant" {
			break
		}
		usage := e.Message.Usage
		r.report.Tokens = plus(r.report.Tokens, usage.Input, usage.Output, usage.CacheRead, usage.CacheWrite)
		r.report.CostUSD = plus(r.report.CostUSD, usage.Cost.Total)
		if e.Message.StopReason == "error" {
			return r.fail(classify(0, e.Message.ErrorMessage, r.now()))
		}
		r.progress()
		return said(string(e.Message.Content))
	}
	return ""
}
