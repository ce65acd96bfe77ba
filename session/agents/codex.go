package agents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"
)

// codex runs any command, inside a sandbox that limits writing and the network.
type codex struct{ own flags }

func (a codex) Traits() Traits {
	return Traits{Name: "codex", Resumes: !a.own.has("--ephemeral", "resume", "fork", "--"), TokensAccumulate: true}
}

// setting returns the value that the owner gave a key with -c.
func (a codex) setting(key string) (value string, given bool) {
	for _, entry := range a.own.values("-c", "--config") {
		if name, v, _ := strings.Cut(entry, "="); strings.TrimSpace(name) == key {
			value, given = strings.Trim(v, `"' `), true
		}
	}
	return value, given
}

// sandbox returns the sandbox mode, and whether the owner chose it.
func (a codex) sandbox() (mode string, given bool) {
	switch {
	case a.own.has("--dangerously-bypass-approvals-and-sandbox", "--yolo"):
		return "danger-full-access", true
	case a.own.has("-s", "--sandbox", "--approve-for-me"):
		return a.own.value("workspace-write", "-s", "--sandbox"), true
	}
	if mode, given = a.setting("sandbox_mode"); given {
		return mode, true
	}
	return "workspace-write", false
}

const codexNetwork = "sandbox_workspace_write.network_access"

func (a codex) online(o Options) bool {
	if mode, _ := a.sandbox(); mode == "danger-full-access" {
		return true
	}
	if value, given := a.setting(codexNetwork); given {
		return value == "true"
	}
	return o.Network
}

func allowsGit(o Options) bool {
	return slices.ContainsFunc(o.commands(), func(command string) bool { return strings.Fields(command)[0] == "git" })
}

func (a codex) Launch(o Options) Launch {
	c := extend(o.Command)
	c.head = slices.DeleteFunc(c.head, func(word string) bool { return word == "-" })
	c.subcommand("exec", "e")
	// The options of exec come before any subcommand of its own.
	if i := slices.IndexFunc(c.head, func(word string) bool { return word == "resume" || word == "fork" }); i > 0 {
		c.head, c.tail = c.head[:i:i], slices.Concat(c.head[i:], c.tail)
	}
	set := func(key, value string) {
		if _, given := a.setting(key); !given {
			c.add("-c", key+"="+value)
		}
	}
	c.fallback("--json")
	c.fallback("--skip-git-repo-check")
	mode, given := a.sandbox()
	if !given {
		c.add("-s", mode)
	}
	if mode == "read-only" {
		// cryo-agent must write, so the mode becomes a profile with one exception.
		c.head = withoutValue(c.head, "read-only", "-s", "--sandbox")
		chamber, _ := json.Marshal(o.Chamber) // a JSON string is a TOML one
		c.add("-c", `default_permissions="cryochamber"`, "-c", fmt.Sprintf(
			`permissions.cryochamber={filesystem={":root"="read",%s="write"},network={enabled=%t}}`, chamber, o.Network))
	}
	// A login shell would drop cryo-agent from PATH.
	set("allow_login_shell", "false")
	if !a.own.has("--approve-for-me") {
		set("approval_policy", `"never"`)
	}
	// Goals and sleeping keep the process going, which is hibernate's job.
	set("features.goals", "false")
	set("features.sleep_tool", "false")
	set(codexNetwork, fmt.Sprint(o.Network))
	if mode == "workspace-write" && (o.chamberIsApart() || a.own.has("-C", "--cd", "--worktree")) {
		c.add("--add-dir", o.Chamber)
	}
	if mode == "workspace-write" && allowsGit(o) {
		// The sandbox keeps .git read-only unless it is named.
		for _, dir := range gitDirs(o.workdir()) {
			c.add("--add-dir", dir)
		}
	}
	if o.Resume != "" && a.Traits().Resumes {
		c.add("resume", o.Resume, "-")
	}
	// A command that the sandbox stops at once leaves no event, only this log line.
	return Launch{Args: c.words(), Env: o.envDefaults("RUST_LOG=error,codex_sandboxing::violation=warn")}
}

func (a codex) Permits(o Options) string {
	mode, _ := a.sandbox()
	if mode == "danger-full-access" {
		return unrestricted
	}
	places, network := o.places()+" (not in .git) and /tmp", "no network"
	if mode == "read-only" {
		places = "the chamber"
	} else if allowsGit(o) {
		places = o.places() + " and /tmp"
	}
	if a.online(o) {
		network = "the network"
	}
	return "may run any command in a sandbox that writes only in " + places + ", with " + network
}

func (a codex) NewReader(o Options, now func() time.Time) Reader {
	mode, _ := a.sandbox()
	return &codexReader{
		// It prints nothing while the model reasons, which can take minutes.
		tally:     tally{now: now, silence: 5 * patience},
		online:    a.online(o),
		gitLocked: mode == "workspace-write" && !allowsGit(o) && len(gitDirs(o.workdir())) > 0,
	}
}

type codexReader struct {
	tally
	online, gitLocked bool
}

type codexEvent struct {
	Type, Message string

	ThreadID string `json:"thread_id"`
	Error    struct{ Message string }
	Item     codexItem
	Usage    struct {
		Input  int64 `json:"input_tokens"`
		Output int64 `json:"output_tokens"`
	}
}

type codexItem struct {
	Type, Text, Message, Command, Status, Query, Server, Tool string

	Output   string `json:"aggregated_output"`
	ExitCode int    `json:"exit_code"`
	Changes  []struct{ Path, Kind string }
}

func (r *codexReader) Line(line []byte, stderr bool) string {
	if _, what, ok := bytes.Cut(line, []byte("recorded sandbox violation: ")); ok && stderr {
		return r.violation(string(what))
	}
	if stderr && string(line) == "Reading prompt from stdin..." {
		return ""
	}
	var e codexEvent
	if stderr || !decode(line, &e) || e.Type == "" {
		return verbatim(line)
	}
	switch e.Type {
	case "thread.started":
		r.conversation(e.ThreadID)
	case "item.started":
		if e.Item.Type == "command_execution" {
			r.progress()
			return called("", toolInput{Command: unwrapShell(e.Item.Command)})
		}
	case "item.completed":
		return r.item(&e.Item)
	case "error":
		// Not final: turn.failed follows the last one, and repeats it.
		if shown := r.retrying(classify(0, e.Message, r.now())); strings.HasPrefix(e.Message, "Reconnecting") {
			return shown
		}
	case "turn.failed":
		return r.fail(classify(0, e.Error.Message, r.now()))
	case "turn.completed":
		r.progress()
		r.report.Tokens = plus(nil, e.Usage.Input, e.Usage.Output)
	}
	return ""
}

func (r *codexReader) item(item *codexItem) string {
	if item.Type == "error" {
		return problem(item.Message)
	}
	r.progress()
	switch item.Type {
	case "agent_message":
		return said(item.Text)
	case "command_execution":
		r.noteRefusal(item)
		return returned(item.Output)
	case "file_change":
		var out strings.Builder
		for _, change := range item.Changes {
			out.WriteString(called(change.Kind, toolInput{Path: change.Path}))
		}
		return out.String()
	case "web_search":
		return called("search", toolInput{Query: item.Query})
	case "mcp_tool_call":
		return called(item.Server+"."+item.Tool, toolInput{})
	}
	return ""
}

var (
	offlineWording = pattern(`(?i)could not resolve|couldn't connect|error connecting to|failure in name resolution|network is unreachable|` +
		`EAI_AGAIN|ENOTFOUND|(?:socket|connect):? (?:operation not permitted|EPERM)`)
)

func (r *codexReader) violation(what string) string {
	call := "[sandbox] a write to a read-only place"
	switch {
	case !r.online && !strings.Contains(what, "reason=read_only_file_system"):
		call = "[network] a connection, or something else that the sandbox forbids"
	case r.gitLocked:
		call = deniedGitWrite
	}
	r.deny(call)
	return problem("the sandbox stopped a command: " + what)
}

// noteRefusal recognises a missing network by the errors it causes, since codex
// does not count those as the sandbox's.
func (r *codexReader) noteRefusal(item *codexItem) {
	if item.Status != "declined" && item.ExitCode == 0 {
		return
	}
	command, end := unwrapShell(item.Command), item.Output[max(0, len(item.Output)-maxMessage):]
	switch {
	case item.Status == "declined":
		r.deny(command)
	case !r.online && offlineWording().MatchString(end):
		r.deny("[network] " + command)
	}
}

// unwrapShell turns "/bin/bash -c 'ls -l'" into "ls -l".
func unwrapShell(command string) string {
	if len(command) > 64<<10 || !shellCall().MatchString(command) {
		return command
	}
	if words, err := shell.Fields(command, func(string) string { return "" }); err == nil && len(words) == 3 {
		return words[2]
	}
	return command
}

var shellCall = pattern(`^\S*sh -l?c `)
