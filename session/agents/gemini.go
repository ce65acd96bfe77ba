package agents

import (
	"bytes"
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// gemini is Gemini CLI. Headless, it has no shell unless a policy file gives it one.
type gemini struct{ own flags }

func (a gemini) structured() bool {
	return a.own.value("stream-json", "-o", "--output-format") == "stream-json"
}

func (a gemini) Traits() Traits {
	ownSession := a.own.has("--resume", "-r", "--session-id", "--session-file")
	return Traits{Name: "gemini", Resumes: a.structured() && !ownSession}
}

func (a gemini) Launch(o Options) Launch {
	policy := filepath.Join(o.Private, "gemini-policy.toml")
	c := extend(o.Command)
	c.fallback("--skip-trust")
	c.fallback("--output-format -o", "stream-json")
	c.fallback("--approval-mode --yolo -y", "auto_edit")
	if !a.own.has("--policy") {
		// Naming any policy stops it from reading the owner's usual ones.
		c.add("--policy", filepath.Join(cmp.Or(o.getenv("GEMINI_CLI_HOME"), o.getenv("HOME")), ".gemini", "policies"))
	}
	c.add("--policy", policy)
	if o.chamberIsApart() {
		c.add("--include-directories", o.Chamber)
	}
	if o.Resume != "" && a.Traits().Resumes {
		c.add("--resume", o.Resume)
	}
	return Launch{Args: c.words(), Files: map[string][]byte{policy: geminiPolicy(o)}}
}

func geminiPolicy(o Options) []byte {
	type rule = map[string]any
	web := "deny"
	if o.Network {
		web = "allow"
	}
	rules := []rule{
		{"toolName": "run_shell_command", "commandPrefix": o.commands(), "decision": "allow", "priority": 100},
		// It takes a quoted heredoc for a redirection, and backticks in one for a substitution.
		// A command that really is substituted must still pass the rules by itself.
		{
			"toolName": "run_shell_command", "commandPrefix": helper, "decision": "allow", "priority": 999,
			"allowRedirection": true, "allowCommandSubstitution": true,
		},
		{"toolName": []string{"web_fetch", "google_web_search"}, "decision": web, "priority": 1, "modes": []string{"default", "autoEdit"}},
	}
	policy, _ := toml.Marshal(map[string][]rule{"rule": rules}) // plain values always encode
	return policy
}

func (a gemini) Permits(o Options) string {
	switch mode := a.own.value("auto_edit", "--approval-mode"); {
	case mode == "yolo", a.own.has("--yolo", "-y"):
		return unrestricted
	case mode == "auto_edit":
		return allowListPermits(o)
	default:
		return "may run " + strings.Join(o.commands(), ", ") + ", and what its approval mode " + mode + " allows"
	}
}

func (a gemini) NewReader(_ Options, now func() time.Time) Reader {
	if !a.structured() {
		return plainReader{}
	}
	return &geminiReader{tally: tally{now: now}}
}

type geminiReader struct {
	tally
	calls calls
	// unsaid is the start of a line of the model's, which comes in pieces.
	unsaid string
	// The final error comes without its HTTP status, which ends the stack trace that
	// is dumped on standard error.
	status  int
	inTrace bool
	final   string
}

type geminiEvent struct {
	Type, Role, Content, Status, Output, Message string

	SessionID  string `json:"session_id"`
	ToolName   string `json:"tool_name"`
	ToolID     string `json:"tool_id"`
	Parameters toolInput
	Error      struct{ Type, Message string }
	Stats      struct {
		Total *int64 `json:"total_tokens"`
	}
}

func (r *geminiReader) Line(line []byte, stderr bool) string {
	var e geminiEvent
	if stderr {
		return r.errorLine(line)
	}
	if !decode(line, &e) || e.Type == "" {
		return verbatim(line)
	}
	if e.Type == "message" {
		if e.Role != "assistant" {
			return ""
		}
		r.progress()
		return r.piece(e.Content)
	}
	out := said(r.unsaid)
	r.unsaid = ""
	return out + r.event(&e)
}

var (
	geminiChatter = pattern(`^(?:\[STARTUP\]|Warning: 256-color|Ripgrep is not available|Error executing tool )`)
	geminiStatus  = pattern(`^  status: (\d{3})`)
)

func (r *geminiReader) errorLine(line []byte) string {
	if r.inTrace && (bytes.HasPrefix(line, []byte(" ")) || string(line) == "}") {
		if match := geminiStatus().FindSubmatch(line); match != nil {
			r.status, _ = strconv.Atoi(string(match[1]))
			if r.report.Failure != nil { // the two streams can arrive in either order
				r.fail(classify(r.status, r.final, r.now()))
			}
		}
		return ""
	}
	r.inTrace = bytes.HasPrefix(line, []byte("Error when talking to Gemini API"))
	if geminiChatter().Match(line) {
		return ""
	}
	return verbatim(line)
}

// piece returns the lines that a piece of the model's text completes.
func (r *geminiReader) piece(text string) string {
	text = r.unsaid + text
	if end := strings.LastIndexByte(text, '\n') + 1; len(text)-end < 16<<10 {
		r.unsaid = strings.Clone(text[end:])
		return text[:end]
	}
	r.unsaid = ""
	return text + "\n"
}

func (r *geminiReader) event(e *geminiEvent) string {
	switch e.Type {
	case "init":
		r.conversation(e.SessionID)
	case "tool_use":
		r.progress()
		r.calls.add(e.ToolID, e.Parameters.call(e.ToolName))
		return called(e.ToolName, e.Parameters)
	case "tool_result":
		if e.Error.Type == "policy_violation" {
			r.deny(r.calls.find(e.ToolID))
		}
		return returned(cmp.Or(e.Output, e.Error.Message))
	case "error":
		return problem(e.Message)
	case "result":
		if e.Stats.Total != nil {
			r.report.Tokens = plus(nil, *e.Stats.Total)
		}
		if e.Status == "error" {
			r.final = e.Error.Message[:min(len(e.Error.Message), maxMessage)]
			return r.fail(classify(r.status, r.final, r.now()))
		}
		r.progress()
	}
	return ""
}
