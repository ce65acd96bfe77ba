// Command cryo-zulip links a chamber to a Zulip topic, and is the one-shot that the
// OS runs to keep the two in step.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/internal/zulip"
	"cryochamber/platform"
	"cryochamber/scheduler"
)

type grammar struct {
	Dir     string           `help:"The chamber. By default CRYO_CHAMBER_DIR, or the nearest one at or above here." placeholder:"DIR"`
	JSON    bool             `help:"Print JSON."`
	Version kong.VersionFlag `help:"Print the version."`

	Init   initCommand   `cmd:"" help:"Link the chamber to a topic."`
	Sync   syncCommand   `cmd:"" help:"Have the OS carry messages both ways from now on."`
	Unsync unsyncCommand `cmd:"" help:"Stop that. The link is kept."`
	Pull   pullCommand   `cmd:"" help:"Fetch the topic's new messages now."`
	Push   pushCommand   `cmd:"" help:"Post the outbox now."`
	Status statusCommand `cmd:"" help:"Show the link, and any problem."`
	Pass   passCommand   `cmd:"" hidden:"" help:"Make one pass. The OS runs this."`
}

const description = `Talk to a chamber's agent in a Zulip topic, with no daemon.

Example:

    cryo-zulip init --config ~/Downloads/zuliprc --stream garden
    cryo-zulip sync`

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if code, ran := platform.RunHelper(args); ran {
		return code
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var g grammar
	parser := cli.New("cryo-zulip", description, &g, args, kong.BindTo(ctx, (*context.Context)(nil)), kong.BindToProvider(g.open))
	return cli.Run(parser, args, &g)
}

func (g *grammar) open() (*zulip.Bridge, error) {
	k, err := scheduler.Open(host.Current(), g.Dir)
	if err != nil {
		return nil, err
	}
	return zulip.Open(k.Host, k.Chamber, keeper{k}), nil
}

// report prints v if --json was given, and else a line for people.
func (g *grammar) report(v any, format string, args ...any) error {
	if g.JSON {
		return cli.PrintJSON(v)
	}
	cli.Printf(format+"\n", args...)
	return nil
}

// keeper is the scheduler as a bridge needs it.
type keeper struct{ *scheduler.Keeper }

func (k keeper) Config() (chamber.Config, error) {
	record, err := k.Entry.Record()
	if err != nil {
		return chamber.Config{}, err
	}
	return k.Settings(record)
}
