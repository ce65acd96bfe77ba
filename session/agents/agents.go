// Package agents knows how each agent CLI is run with nobody at the terminal,
// and how to read what it prints. There is a file per CLI. Nothing here starts a
// process, and output that is not recognised is never an error.
package agents

import (
	"path/filepath"
	"time"
)

// Agent is one kind of CLI.
type Agent interface {
	Traits() Traits
	// Launch turns the owner's command into a headless one.
	Launch(Options) Launch
	// Permits says in one line what the agent may do under these options.
	Permits(Options) string
	// NewReader returns a reader for the output of one run. now gives the time in
	// the agent's zone, for reset times that are printed without a date.
	NewReader(o Options, now func() time.Time) Reader
}

// Traits are the fixed facts about a CLI.
type Traits struct {
	// Name is empty for a command that we do not know.
	Name string
	// Resumes is true if a conversation can be continued by its id.
	Resumes     bool
	ReportsCost bool
	// TokensAccumulate and CostAccumulates are true if a resumed run reports the
	// total of the whole conversation.
	TokensAccumulate, CostAccumulates bool
	// WantsInterrupt is true if a run that must be ended reports what it cost only
	// when it is sent SIGINT first.
	WantsInterrupt bool
}

// Options are the inputs of one run.
type Options struct {
	// Command is the owner's command, split into words.
	Command []string
	// Env is the environment that the agent will get, as NAME=value.
	Env              []string
	Chamber, Workdir string
	PromptFile       string
	// Private is a directory outside the agent's reach, for Launch.Files.
	Private string
	// Resume is the conversation to continue; empty starts a new one.
	Resume  string
	Allow   []string
	Network bool
}

// Launch is how to start a run. The prompt goes to standard input.
type Launch struct {
	Args []string
	// Env is added to Options.Env, and wins.
	Env []string
	// Files are written before the run, by absolute path under Options.Private.
	Files map[string][]byte
}

// Reader follows one run's output, a line at a time, in constant memory.
type Reader interface {
	// Line takes a line without its line break, and must not keep it. It returns
	// what a person should read in its place, as whole lines or nothing.
	Line(line []byte, stderr bool) string
	// Report says what is known so far. It is cheap. Ask every few seconds even when
	// no line comes: some CLIs sit out a limit in silence.
	Report() Report
}

// Report is what a run's output told us.
type Report struct {
	Conversation string
	// Tokens and CostUSD are nil when the CLI gave none.
	Tokens  *int64
	CostUSD *float64
	// Denied holds commands that the CLI refused to run; at most 20. Remedy
	// turns them into the settings that would let them through.
	Denied []string
	// Failure is the CLI's own final error, or nil.
	Failure *Failure
	// Stalled is true when the CLI is sitting out a long usage limit, which
	// Failure describes, and should be ended.
	Stalled bool
}

// FailureKind sorts errors by what to do about them.
type FailureKind int

// The kinds of final error.
const (
	OtherError FailureKind = iota
	LoginRefused
	UsageLimit
)

// Failure is a CLI's final error.
type Failure struct {
	Kind FailureKind
	// Message is one short line.
	Message string
	// Reset is when a usage limit ends; zero if the CLI did not say.
	Reset time.Time
}

// For returns the agent that a command runs, going by the program's base name.
func For(command []string) Agent {
	if len(command) == 0 {
		return generic{}
	}
	own := flags(command[1:])
	switch filepath.Base(command[0]) {
	case "pi":
		return pi{own}
	case "claude":
		return claude{own}
	case "codex":
		return codex{own}
	case "opencode":
		return opencode{own}
	case "kimi":
		return kimi{own}
	case "gemini":
		return gemini{own}
	}
	return generic{}
}

// Names lists the CLIs that For knows, the default first.
func Names() []string {
	return []string{"pi", "claude", "codex", "opencode", "kimi", "gemini"}
}
