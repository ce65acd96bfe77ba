// Cryohub serves every chamber of this host to a browser or a phone.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/internal/hub"
	"cryochamber/platform"
)

type grammar struct {
	Version kong.VersionFlag `help:"Print the version."`

	Start   startCommand   `cmd:"" help:"Have the OS start the hub on demand, and print the sign-in link."`
	Stop    stopCommand    `cmd:"" help:"Stop the hub. Chambers carry on."`
	Restart restartCommand `cmd:"" help:"Accept cryohub.toml and today's environment."`
	Status  statusCommand  `cmd:"" help:"Show the hub's state and address, without waking it."`
	Token   tokenCommand   `cmd:"" help:"Print the owner's token; make, list and revoke invites and webhooks."`
	Serve   serveCommand   `cmd:"" hidden:"" name:"serve"`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if code, ran := platform.RunHelper(args); ran {
		return code
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parser := cli.New("cryohub", "Serve the Agent Console: every chamber of this host, in a browser.", &grammar{}, args,
		kong.BindTo(ctx, (*context.Context)(nil)))
	return cli.Run(parser, args, hub.Hub{Host: host.Current()})
}

type serveCommand struct{}

func (serveCommand) Run(ctx context.Context, h hub.Hub) error { return h.Serve(ctx) }
