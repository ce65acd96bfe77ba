package main

import (
	"context"
	"os"
	"strings"
	"time"

	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/scheduler"
)

type startCommand struct {
	Agent              string         `help:"Override the agent of cryo.toml, until a cancel." placeholder:"CMD"`
	MaxSessionDuration *when.Duration `help:"Override the time limit of a session; 0 is none." placeholder:"SECS"`
}

func (startCommand) Help() string {
	return "Your environment is saved for every wake, so export API keys first. It is safe to repeat.\n\n" +
		cli.Examples("cryo start", "cryo start --agent claude --max-session-duration 3600")
}

func (c startCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	overrides := host.Overrides{Agent: c.Agent}
	if c.MaxSessionDuration != nil {
		overrides.MaxSeconds = new(int64((c.MaxSessionDuration.Duration + time.Second - 1) / time.Second))
	}
	return launch(ctx, g, k, k.Start, overrides)
}

type restartCommand struct{}

func (restartCommand) Help() string {
	return "The overrides are kept, and nothing is stopped unless the start has been checked.\n\n" +
		cli.Examples("export ANTHROPIC_API_KEY=...", "cryo restart")
}

func (restartCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	return launch(ctx, g, k, k.Restart, host.Overrides{})
}

func launch(ctx context.Context, g *grammar, k *scheduler.Keeper, start func(context.Context, scheduler.StartOptions) (scheduler.Started, error), overrides host.Overrides) error {
	if err := ownerOnly(k); err != nil {
		return err
	}
	started, err := start(ctx, scheduler.StartOptions{Env: os.Environ(), Overrides: overrides})
	if err != nil {
		return err
	}
	return g.report(started, func() {
		cli.Printf("Started %s on %s.\nAgent: %s. It %s.\nTime zone: %s\n",
			k.Chamber.Name(), started.Backend, started.Agent, strings.TrimSuffix(started.Permits, "."), started.Timezone)
		if s, err := k.Status(ctx); err == nil {
			cli.Printf("It is %s\n", headline(s, k.Now()))
		}
		if len(started.Dropped) > 0 {
			cli.Warn("these variables were saved before and are not set now, so they are dropped: " + strings.Join(started.Dropped, ", "))
		}
		warn(started.Warnings)
	})
}
