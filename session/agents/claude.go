package agents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// claude is Claude Code. With nobody to ask, it denies whatever no rule allows.
type claude struct{ own flags }

// claudeSchedulers compete with hibernate, and what they schedule dies with the process.
const claudeSchedulers = "ScheduleWakeup,CronCreate,CronDelete,CronList,RemoteTrigger"

func (a claude) structured() bool {
	return a.own.value("stream-json", "--output-format") == "stream-json"
}

func (a claude) Traits() Traits {
	ownSession := a.own.has("--no-session-persistence", "--continue", "-c", "--resume", "-r", "--session-id")
	return Traits{
		Name: "claude", Resumes: a.structured() && !ownSession, ReportsCost: a.structured(),
		TokensAccumulate: true, CostAccumulates: true, WantsInterrupt: true,
	}
}

func (a claude) mode() string {
	if a.own.has("--dangerously-skip-permissions") {
		return "bypassPermissions"
	}
	return a.own.value("acceptEdits", "--permission-mode")
}

func (a claude) Launch(o Options) Launch {
	c := extend(o.Command)
	c.fallback("-p --print")
	c.fallback("--output-format", "stream-json")
	if a.structured() {
		c.fallback("--verbose")
	}
	c.fallback("--permission-mode --dangerously-skip-permissions", "acceptEdits")
	// These lists add to the owner's.
	c.add("--allowedTools")
	for _, command := range o.commands() {
		c.add("Bash(" + command + " *)")
	}
	if o.Network {
		c.add("WebFetch", "WebSearch")
	}
	c.add("--disallowedTools", claudeSchedulers)
	if o.chamberIsApart() {
		c.add("--add-dir", o.Chamber)
	}
	if o.Resume != "" && a.Traits().Resumes {
		c.add("--resume", o.Resume)
	}
	return Launch{Args: c.words()}
}

func (a claude) Permits(o Options) string {
	switch mode := a.mode(); mode {
	case "bypassPermissions":
		return unrestricted
	case "acceptEdits":
		return allowListPermits(o)
	default:
		return "may run " + strings.Join(o.commands(), ", ") + ", and what its permission mode " + mode + " allows"
	}
}

func (a claude) NewReader(_ Options, now func() time.Time) Reader {
	if !a.structured() {
		return plainReader{}
	}
	return &claudeReader{tally: tally{now: now}}
}

type claudeReader struct {
	tally
	calls calls
	// reset is from the latest rate_limit_event that refused us.
	reset time.Time
}

type claudeEvent struct {
	Type, Subtype, Result string

	SessionID  string `json:"session_id"`
	ToolUseID  string `json:"tool_use_id"`
	IsError    bool   `json:"is_error"`
	IsAPIError bool   `json:"is_api_error_message"`
	Status     int    `json:"api_error_status"`
	Error      string
	Errors     []string

	RetryStatus  int   `json:"error_status"`
	RetryDelayMs int64 `json:"retry_delay_ms"`
	RateLimit    struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	Message struct {
		Content []struct {
			Type, ID, Name, Text string

			Input   toolInput
			Content content
		}
	}
	Cost       *float64 `json:"total_cost_usd"`
	ModelUsage map[string]struct {
		InputTokens, OutputTokens, CacheReadInputTokens, CacheCreationInputTokens int64
	}
	Denials []struct {
		Tool  string    `json:"tool_name"`
		Input toolInput `json:"tool_input"`
	} `json:"permission_denials"`
}

var claudeOutside = pattern(`outside (?:the |allowed )*working director|from the allowed working director`)

func (r *claudeReader) Line(line []byte, stderr bool) string {
	var e claudeEvent
	if stderr || !decode(line, &e) || e.Type == "" {
		return verbatim(line)
	}
	switch e.Type {
	case "system":
		return r.system(&e, line)
	case "rate_limit_event":
		r.reset = time.Time{}
		if e.RateLimit.Status == "rejected" {
			r.reset = plausible(time.Unix(e.RateLimit.ResetsAt, 0), r.now())
		}
	case "assistant", "user":
		return r.message(&e)
	case "result":
		return r.result(&e)
	}
	return ""
}

func (r *claudeReader) system(e *claudeEvent, line []byte) string {
	switch e.Subtype {
	case "init":
		r.conversation(e.SessionID)
	case "permission_denied":
		var why struct{ Message string }
		decode(line, &why)
		call := r.calls.find(e.ToolUseID)
		if claudeOutside().MatchString(why.Message) {
			call = outside(call)
		}
		r.deny(call)
	case "api_retry":
		return r.retryingIn(e.RetryDelayMs, e.RetryStatus, fmt.Sprintf("API error %d (%s)", e.RetryStatus, e.Error))
	}
	return ""
}

func (r *claudeReader) message(e *claudeEvent) string {
	if e.IsAPIError {
		return "" // the result repeats it
	}
	if e.Type == "assistant" {
		r.progress()
	}
	var out strings.Builder
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "text" && e.Type == "assistant":
			out.WriteString(said(block.Text))
		case block.Type == "tool_use":
			r.calls.add(block.ID, block.Input.call(block.Name))
			out.WriteString(called(block.Name, block.Input))
		case block.Type == "tool_result":
			out.WriteString(returned(string(block.Content)))
		}
	}
	return out.String()
}

// result can come more than once in a run; its totals cover the whole conversation.
func (r *claudeReader) result(e *claudeEvent) string {
	if e.Cost != nil {
		r.report.CostUSD, r.report.Tokens = plus(nil, *e.Cost), new(int64)
	}
	for _, m := range e.ModelUsage {
		r.report.Tokens = plus(r.report.Tokens, m.InputTokens, m.OutputTokens, m.CacheReadInputTokens, m.CacheCreationInputTokens)
	}
	for _, denial := range e.Denials {
		if call := denial.Input.call(denial.Tool); !slices.Contains(r.report.Denied, oneLine(outside(oneLine(call)))) {
			r.deny(call)
		}
	}
	if !e.IsError {
		r.progress()
		return ""
	}
	message := cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype)
	if strings.HasPrefix(message, "[ede_diagnostic]") {
		return "" // it was interrupted, and has no error of its own
	}
	failure := classify(e.Status, message, r.now())
	if failure.Kind == UsageLimit && !r.reset.IsZero() {
		failure.Reset = r.reset
	}
	return r.fail(failure)
}
