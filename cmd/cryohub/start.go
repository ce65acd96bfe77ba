package main

import (
	"context"
	"os"
	"time"

	"golang.org/x/term"

	"cryochamber/internal/cli"
	"cryochamber/internal/hub"
)

type startCommand struct {
	Host         string        `placeholder:"ADDRESS" help:"The address to listen on. Like the next three, it is saved in cryohub.toml."`
	Port         *int          `placeholder:"PORT" help:"The port to listen on."`
	Public       *bool         `negatable:"" help:"Allow invites, and an address that other machines can reach."`
	DefaultAgent string        `placeholder:"COMMAND" help:"The agent for chambers made in the console."`
	Idle         time.Duration `placeholder:"3m" help:"How long the hub's process stays after the last request."`
	Foreground   bool          `help:"Serve from this terminal until interrupted, and install nothing."`
}

func (c startCommand) Run(ctx context.Context, h hub.Hub) error {
	flags := hub.Flags{Host: c.Host, Port: c.Port, Public: c.Public, DefaultAgent: c.DefaultAgent, Idle: c.Idle}
	if c.Foreground {
		return h.Foreground(ctx, flags, func(setup hub.Setup, warnings []string) error {
			cli.Printf("The hub is serving %s until you interrupt it.\n", setup.URL())
			// A server's output that is not a terminal is somebody's log.
			return welcome(h, setup, warnings, term.IsTerminal(int(os.Stdout.Fd())))
		})
	}
	setup, warnings, err := h.Start(ctx, flags)
	if err != nil {
		return err
	}
	cli.Printf("The hub is at %s. It runs only while it is in use.\n", setup.URL())
	return welcome(h, setup, warnings, true)
}

func welcome(h hub.Hub, setup hub.Setup, warnings []string, showLink bool) error {
	for _, warning := range warnings {
		cli.Warn(warning)
	}
	secret, err := h.Tokens().Owner(false)
	if err != nil {
		return err
	}
	if !showLink {
		cli.Printf("`cryohub token owner` prints the sign-in link.\n")
		return nil
	}
	cli.Printf("Sign in with this link, and keep it private:\n")
	for _, link := range setup.Links(secret) {
		cli.Printf("  %s\n", link)
	}
	return nil
}

type restartCommand struct{}

func (restartCommand) Run(ctx context.Context, h hub.Hub) error { return startCommand{}.Run(ctx, h) }

type stopCommand struct{}

func (stopCommand) Run(ctx context.Context, h hub.Hub) error {
	started, err := h.Stop(ctx)
	switch {
	case err != nil:
	case started:
		cli.Printf("The hub is stopped. Chambers carry on without it.\n")
	default:
		cli.Printf("The hub was not started.\n")
	}
	return err
}
