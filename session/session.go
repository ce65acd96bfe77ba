// Package session runs one agent, or one check, once. It never decides when.
//
// When a run returns, no process that it started is left.
package session

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/proc"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/session/agents"
)

// Spec is one run of an agent.
type Spec struct {
	Chamber chamber.Chamber
	Command Command
	// Options has all but the command and the chamber's paths.
	Options agents.Options
	Prompt  string
	Token   string
	// Limit is the session's time; 0 is no limit.
	Limit  time.Duration
	Zone   *time.Location
	Redact text.Redactor
	// Started is told the agent's process.
	Started func(proc.ID)
	// Look is called when the chamber may have changed, and at least every second. It
	// returns the agent's last hibernate, and when to call it again if sooner.
	// blocked says whether a hibernate is waiting out its reply window.
	Look func(blocked bool) (*chamber.Hibernate, time.Time)
}

// Ending is why a run ended.
type Ending int

// The endings.
const (
	Exited Ending = iota
	NotStarted
	TimedOut
	Stalled
	Cancelled
)

// Result is how a run went. Whether the agent hibernated is in the chamber.
type Result struct {
	Ending Ending
	// Cause says what went wrong, should the agent not have hibernated.
	Cause  string
	Report agents.Report
}

// Failed is the result of a run that could not begin.
func Failed(err error) Result { return Result{Ending: NotStarted, Cause: err.Error()} }

// Run runs the agent until it exits, its time is up or ctx ends. The error is only
// for a process that could not be ended.
func Run(ctx context.Context, spec Spec) (Result, error) {
	options := spec.Options
	options.Command, options.Chamber, options.PromptFile = spec.Command.Words, spec.Chamber.Dir, spec.Chamber.Path(chamber.PromptFile)
	command, err := prepare(spec, options)
	if err != nil {
		return Failed(err), nil
	}
	output := &transcript{log: spec.Chamber.AgentLog(), redact: spec.Redact}
	if spec.Command.Traits().Name != "" {
		output.adapter = spec.Command.NewReader(options, func() time.Time { return when.Now().In(spec.Zone) })
	}
	agent, err := startChild(command, spec.Token, spec.Prompt, output.from(false), output.from(true))
	if err != nil {
		return Failed(fmt.Errorf("cannot start the agent: %w", err)), nil
	}
	// From here on the garbage is the agent's output, of which there can be any amount.
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	spec.Started(agent.family.Head)
	ending := supervise(ctx, spec, agent, output)
	if ending != Exited && spec.Command.Traits().WantsInterrupt {
		// Such a CLI reports what it spent on SIGINT, and not on SIGTERM.
		agent.family.Head.Signal(syscall.SIGINT)
		select {
		case <-agent.exited:
		case <-time.After(3 * time.Second):
		}
	}
	stalled := output.report().Failure
	err = agent.end()
	result := Result{Ending: ending, Report: output.report()}
	_, status := agent.status()
	switch failure := result.Report.Failure; {
	case ending == Stalled:
		result.Report.Failure, result.Cause = stalled, stalled.Message
	case ending == TimedOut:
		result.Cause = "the agent ran past its time limit of " + when.Length(spec.Limit) + " (max_session_duration)"
	case failure != nil:
		result.Cause = failure.Message
	case output.lastWords() != "":
		result.Cause = fmt.Sprintf("the agent %s and did not hibernate; its last line was: %s", status, output.lastWords())
	default:
		result.Cause = "the agent " + status + " and did not hibernate"
	}
	result.Cause = spec.Redact.Redact(result.Cause)
	return result, err
}

func prepare(spec Spec, options agents.Options) (*exec.Cmd, error) {
	if err := CheckWorkdir(options.Workdir); err != nil {
		return nil, err
	}
	program, err := spec.Command.Locate(options.Env, options.Chamber, options.Workdir)
	if err != nil {
		return nil, err
	}
	launch := spec.Command.Launch(options)
	for path, content := range launch.Files {
		if err := disk.Write(path, content); err != nil {
			return nil, err
		}
	}
	if err := disk.Write(options.PromptFile, []byte(spec.Prompt)); err != nil {
		return nil, err
	}
	env := slices.Concat(options.Env, launch.Env, []string{chamber.PromptVariable + "=" + options.PromptFile})
	return &exec.Cmd{Path: program, Args: launch.Args, Dir: options.Workdir, Env: env}, nil
}

// CheckWorkdir says why the agent cannot work in dir.
func CheckWorkdir(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the workdir %s is not a directory; create it, or correct `workdir` in cryo.toml", dir)
	}
	return nil
}

const (
	// watchAfter spares a short session the cost of a file watcher.
	watchAfter = 100 * time.Millisecond
	// lookPause keeps an agent that writes all the time from keeping us busy too.
	lookPause = 5 * time.Millisecond
)

func supervise(ctx context.Context, spec Spec, agent *child, output *transcript) Ending {
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	orphans := make(chan os.Signal, 1)
	signal.Notify(orphans, syscall.SIGCHLD)
	defer signal.Stop(orphans)
	var changes <-chan struct{}
	budget, alarm, swept := newClock(spec.Limit, time.Now()), time.NewTimer(watchAfter), time.Now()
	for {
		select {
		case <-agent.exited:
			return Exited
		case <-ctx.Done():
			return Cancelled
		case <-changes:
		case <-alarm.C:
		}
		if c := spec.Chamber; changes == nil {
			changes = disk.Changes(watching, c.Dir, c.Path(chamber.InboxDir), c.Path(chamber.OutboxDir))
		}
		if time.Since(swept) >= time.Second {
			swept = time.Now()
			agent.keepUp(orphans)
		}
		blocked := spec.Chamber.HasParked()
		hibernate, again := spec.Look(blocked)
		budget.observe(hibernate, blocked || spec.Chamber.HasParked(), time.Now())
		left, limited := budget.remaining()
		switch report := output.report(); {
		case limited && left <= 0:
			return TimedOut
		case report.Stalled && report.Failure != nil:
			return Stalled
		case !limited:
			left = time.Hour
		}
		if !again.IsZero() {
			left = min(left, again.Sub(when.Now()))
		}
		alarm.Reset(left)
		select {
		case <-agent.exited:
		case <-time.After(lookPause):
		}
	}
}

// keepUp collects adopted orphans that have ended or, where none are adopted,
// notes the descendants while their parents can still be seen.
func (c *child) keepUp(orphans <-chan os.Signal) {
	if !c.family.Adopted {
		c.family.Members()
		return
	}
	select {
	case <-orphans:
		proc.Reap(func(pid int) bool { return pid == c.command.Process.Pid })
	default:
	}
}
