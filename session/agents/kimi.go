package agents

import (
	"strings"
	"time"
)

// kimi is Kimi Code. Headless, it runs everything, and reports no usage.
type kimi struct{ own flags }

func (a kimi) structured() bool {
	return a.own.value("stream-json", "--output-format") == "stream-json"
}

func (a kimi) Traits() Traits {
	// It refuses to resume together with a custom agent.
	ownSession := a.own.has("--continue", "-c", "--session", "-S", "--agent", "--agent-file")
	return Traits{Name: "kimi", Resumes: a.structured() && !ownSession}
}

func (a kimi) Launch(o Options) Launch {
	c := extend(o.Command)
	c.fallback("--output-format", "stream-json")
	c.fallback("-p --prompt")
	c.fallback("--stdin")
	if o.chamberIsApart() {
		c.add("--add-dir", o.Chamber)
	}
	if o.Resume != "" && a.Traits().Resumes {
		c.add("--session", o.Resume)
	}
	return Launch{Args: c.words(), Env: o.envDefaults("KIMI_DISABLE_CRON=1")}
}

func (kimi) Permits(Options) string { return unrestricted }

func (a kimi) NewReader(_ Options, now func() time.Time) Reader {
	if !a.structured() {
		return plainReader{}
	}
	return &kimiReader{tally: tally{now: now}}
}

// kimiFatal starts its final error. That goes to standard error, where the output
// of the agent's commands is echoed too.
const kimiFatal = "error: failed to run prompt: "

type kimiReader struct {
	tally
	// fatal is the last line that looks like the final error. It is one only if
	// the run did not finish, and commands printed fewer such lines than we saw.
	// Counting holds in whatever order the two streams arrive.
	fatal                     Failure
	fatalSeen, fatalFromTools int
	started, finished         bool
}

type kimiEvent struct {
	Role, Type string

	Content   content
	SessionID string `json:"session_id"`
	ToolCalls []struct {
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
	DelayMs      int64  `json:"delay_ms"`
	Status       int    `json:"status_code"`
	ErrorMessage string `json:"error_message"`
}

func (r *kimiReader) Line(line []byte, stderr bool) string {
	var e kimiEvent
	if stderr {
		return r.errorLine(verbatim(line))
	}
	if !decode(line, &e) || e.Role == "" {
		return verbatim(line)
	}
	switch {
	case e.Role == "assistant":
		r.progress()
		var out strings.Builder
		out.WriteString(said(string(e.Content)))
		for _, call := range e.ToolCalls {
			var input toolInput
			decode([]byte(call.Function.Arguments), &input)
			out.WriteString(called(call.Function.Name, input))
		}
		return out.String()
	case e.Role == "tool":
		r.fatalFromTools += strings.Count("\n"+string(e.Content), "\n"+kimiFatal)
		return returned(string(e.Content))
	case e.Type == "session.resume_hint":
		r.progress()
		r.conversation(e.SessionID)
		r.finished = true
	case e.Type == "turn.step.retrying":
		return r.retryingIn(e.DelayMs, e.Status, e.ErrorMessage)
	case e.Type == "system.version":
		r.started = true
	}
	return ""
}

var kimiComplaint = pattern(`(?i)^(?:\w*error|fatal|warning|see log)\b`)

// errorLine drops the echo, which the transcript has as the command's result.
func (r *kimiReader) errorLine(text string) string {
	if message, ok := strings.CutPrefix(text, kimiFatal); ok {
		r.fatal = classify(0, message, r.now())
		r.fatalSeen++
	}
	if r.started && !kimiComplaint().MatchString(text) {
		return ""
	}
	return text
}

func (r *kimiReader) Report() Report {
	report := r.tally.Report()
	if !r.finished && r.fatalSeen > r.fatalFromTools {
		fatal := r.fatal
		report.Failure, report.Stalled = &fatal, false
	}
	return report
}
