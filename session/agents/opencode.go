package agents

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// opencode runs any command unless its owner has set rules, but keeps its file
// tools inside the working directory.
type opencode struct{ own flags }

func (a opencode) structured() bool { return a.own.value("json", "--format") == "json" }

func (a opencode) Traits() Traits {
	ownSession := a.own.has("--continue", "-c", "--session", "-s")
	return Traits{Name: "opencode", Resumes: a.structured() && !ownSession, ReportsCost: a.structured()}
}

func (a opencode) Launch(o Options) Launch {
	c := extend(o.Command)
	c.subcommand("run")
	c.fallback("--format", "json")
	// Without a title it pays for a request to make one up.
	c.fallback("--title", "cryochamber")
	// Its log is the only sign that it is waiting out a limit.
	c.fallback("--print-logs")
	c.fallback("--log-level", "ERROR")
	if o.Resume != "" && a.Traits().Resumes {
		c.add("--session", o.Resume)
	}
	launch := Launch{Args: c.words(), Env: []string{"OPENCODE_PERMISSION=" + opencodeRules(o)}}
	// By default a refused tool ends the run, before the agent can hibernate. The
	// setting goes in whichever of two variables the owner has left free.
	const carryOn = `{"experimental":{"continue_loop_on_deny":true}}`
	if o.getenv("OPENCODE_CONFIG_CONTENT") == "" {
		launch.Env = append(launch.Env, "OPENCODE_CONFIG_CONTENT="+carryOn)
	} else if o.getenv("OPENCODE_CONFIG") == "" {
		config := filepath.Join(o.Private, "opencode.json")
		launch.Env = append(launch.Env, "OPENCODE_CONFIG="+config)
		launch.Files = map[string][]byte{config: []byte(carryOn)}
	}
	return launch
}

// opencodeRules puts our rules after the owner's, since the last match wins. A
// key is a pattern: "bash*" adds to the owner's "bash" rules, where "bash" could
// replace them.
func opencodeRules(o Options) string {
	commands := map[string]string{}
	for _, command := range o.commands() {
		commands[command+" *"] = "allow"
	}
	rules := map[string]any{"bash*": commands}
	if o.chamberIsApart() {
		rules["external_directory*"] = map[string]string{o.Chamber + "/*": "allow"}
	}
	if o.Network {
		rules["webfetch*"], rules["websearch*"] = "allow", "allow"
	}
	ours, _ := json.Marshal(rules) // strings always encode

	theirs := strings.TrimSpace(o.getenv("OPENCODE_PERMISSION"))
	var parsed map[string]any
	if json.Unmarshal([]byte(theirs), &parsed) != nil || len(parsed) == 0 {
		return string(ours)
	}
	// Joined as text, because decoding would lose their order.
	return strings.TrimSuffix(theirs, "}") + "," + string(ours[1:])
}

func (opencode) Permits(Options) string {
	return unrestricted + ", unless its own settings say otherwise"
}

func (a opencode) NewReader(_ Options, now func() time.Time) Reader {
	if !a.structured() {
		return plainReader{}
	}
	return &opencodeReader{tally: tally{now: now, silence: patience}}
}

type opencodeReader struct {
	tally
	askedAboutCommand bool
}

type opencodeEvent struct {
	Type, SessionID string

	Part struct {
		Text, Tool string

		State struct {
			Output, Error string

			Input toolInput
		}
		Cost   float64
		Tokens struct {
			Input, Output, Reasoning int64

			Cache struct{ Read, Write int64 }
		}
	}
	Error struct {
		Name string
		Data struct {
			Message         string
			StatusCode      int
			ResponseHeaders map[string]string
		}
	}
}

var (
	opencodeStreamError = pattern(`^timestamp=\S+ level=ERROR .*message="stream error" .*\bsession\.id=(\S+) small=false .*\bmode=primary .*error\.error=("(?:[^"\\]|\\.)*")`)
	opencodeRefusal     = pattern(`^The user (?:rejected permission|has specified a rule)`)
)

func (r *opencodeReader) Line(line []byte, stderr bool) string {
	if stderr {
		return r.logLine(line)
	}
	var e opencodeEvent
	if !decode(line, &e) || e.Type == "" {
		return verbatim(line)
	}
	r.conversation(e.SessionID)
	switch part := &e.Part; e.Type {
	case "text":
		r.progress()
		return said(part.Text)
	case "tool_use":
		r.progress()
		if call := part.State.Input.call(part.Tool); opencodeRefusal().MatchString(part.State.Error) {
			// Unless the owner has rules for commands, only a path is ever asked about.
			if !strings.Contains(part.State.Error, `"permission":"bash"`) && !r.askedAboutCommand {
				call = outside(call)
			}
			r.deny(call)
		}
		return called(part.Tool, part.State.Input) + returned(cmp.Or(part.State.Error, part.State.Output))
	case "step_start":
		r.progress()
	case "step_finish":
		used := part.Tokens
		r.report.Tokens = plus(r.report.Tokens, used.Input, used.Output, used.Reasoning, used.Cache.Read, used.Cache.Write)
		r.report.CostUSD = plus(r.report.CostUSD, part.Cost)
	case "error":
		data := e.Error.Data
		failure := classify(data.StatusCode, cmp.Or(data.Message, e.Error.Name), r.now())
		if e.Error.Name == "ProviderAuthError" {
			failure.Kind = LoginRefused
		}
		if reset := retryAfter(data.ResponseHeaders["retry-after"], r.now()); failure.Kind == UsageLimit && !reset.IsZero() {
			failure.Reset = reset
		}
		return r.fail(failure)
	}
	return ""
}

// logLine reads opencode's own log. What its tools print never goes there.
func (r *opencodeReader) logLine(line []byte) string {
	if !bytes.HasPrefix(line, []byte("timestamp=")) {
		r.askedAboutCommand = r.askedAboutCommand || bytes.Contains(line, []byte("permission requested: bash "))
		return verbatim(line)
	}
	match := opencodeStreamError().FindSubmatch(line)
	if match == nil {
		if bytes.Contains(line, []byte(" message=process ")) {
			return "" // the stack trace of an error that comes as an event too
		}
		return problem(string(line))
	}
	if r.report.Failure != nil {
		return "" // the two streams can arrive in either order
	}
	r.conversation(string(match[1]))
	message, _ := strconv.Unquote(string(match[2]))
	message = strings.TrimPrefix(message, "AI_APICallError: ")
	r.retrying(classify(0, message, r.now()))
	return problem(message)
}
