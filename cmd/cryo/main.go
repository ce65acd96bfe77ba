// Command cryo is the owner's command, and the one-shot that the OS runs at each wake.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/platform"
	"cryochamber/scheduler"
)

type grammar struct {
	Dir     string           `help:"The chamber. By default CRYO_CHAMBER_DIR, or the nearest one at or above here." placeholder:"DIR"`
	JSON    bool             `help:"Print JSON."`
	Version kong.VersionFlag `help:"Print the version."`

	Init    initCommand    `cmd:"" group:"Run" help:"Write a new chamber's files."`
	Start   startCommand   `cmd:"" group:"Run" help:"Hand the chamber to the OS."`
	Stop    stopCommand    `cmd:"" group:"Run" help:"End a running session and remove the timers."`
	Restart restartCommand `cmd:"" group:"Run" help:"Stop, then start with today's environment."`
	Reload  reloadCommand  `cmd:"" group:"Run" help:"Show and accept the changes to cryo.toml."`
	Cancel  cancelCommand  `cmd:"" group:"Run" help:"Stop, and forget the schedule and the overrides."`
	Clean   cleanCommand   `cmd:"" group:"Run" help:"Cancel, and delete the logs and messages."`

	Send    sendCommand    `cmd:"" group:"Talk" help:"Send the agent a message."`
	Receive receiveCommand `cmd:"" group:"Talk" help:"Print the agent's unread messages."`
	Wake    wakeCommand    `cmd:"" group:"Talk" help:"Run a session now."`
	Todo    todoCommand    `cmd:"" group:"Talk" help:"Add, list, close and remove TODOs."`

	Status  statusCommand  `cmd:"" group:"Look" help:"Show what the chamber is doing, and any problem."`
	Ps      psCommand      `cmd:"" group:"Look" help:"List this host's chambers."`
	History historyCommand `cmd:"" group:"Look" help:"List past sessions, with tokens and cost."`
	Log     logCommand     `cmd:"" group:"Look" help:"Print the event log."`
	Watch   watchCommand   `cmd:"" group:"Look" help:"Follow the events and the agent's transcript."`

	Check      checkCommand      `cmd:"" group:"More" help:"Try one of the checks in cryo.toml."`
	Doctor     doctorCommand     `cmd:"" group:"More" help:"Look for faults in the host and the chamber."`
	Demo       demoCommand       `cmd:"" group:"More" help:"Show a whole chamber life, with no API key."`
	Completion completionCommand `cmd:"" group:"More" help:"Print a shell's completion script."`
	Deliver    deliverCommand    `cmd:"" group:"More" hidden:"" help:"Carry the outbox to the owner. The OS runs this."`
}

const description = `Run AI agents for months, with no daemon: the OS wakes them.

Example:

    cryo init plants --agent claude && cd plants
    $EDITOR plan.md
    cryo start
    cryo send --wait 'How is it going?'`

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if code, ran := platform.RunHelper(args); ran {
		return code
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if slices.Contains(args, "--stdin") {
		// A read cannot be cancelled, and such a command has nothing to clean up.
		signal.Reset()
	}
	var g grammar
	parser := cli.New("cryo", description, &g, args, kong.BindTo(ctx, (*context.Context)(nil)), kong.BindToProvider(g.open))
	complete(parser)
	return cli.Run(parser, args, &g)
}

func (g *grammar) open() (*scheduler.Keeper, error) { return scheduler.Open(host.Current(), g.Dir) }

// report prints v if --json was given, and else calls human.
func (g *grammar) report(v any, human func()) error {
	if g.JSON {
		return cli.PrintJSON(v)
	}
	human()
	return nil
}

// ownerOnly keeps an agent that is not sandboxed from lifting its own limits by habit.
func ownerOnly(k *scheduler.Keeper) error {
	record, _ := k.Entry.Record()
	if record.Agent != nil && record.Agent.Token == os.Getenv(chamber.SessionVariable) {
		return errors.New("only the owner runs that, not the chamber's own session; ask with `cryo-agent send --question`")
	}
	return nil
}

func warn(warnings []string) {
	for _, warning := range warnings {
		cli.Warn(warning)
	}
}
