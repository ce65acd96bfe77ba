package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"cryochamber/internal/cli"
	"cryochamber/scheduler"
)

type stopCommand struct{}

func (stopCommand) Help() string {
	return "All else is kept: `cryo start` goes on with the same schedule.\n\n" + cli.Examples("cryo stop")
}

func (stopCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	return halt(ctx, g, k, k.Stop, "Stopped %s. `cryo start` goes on from here.\n")
}

type cancelCommand struct{}

func (cancelCommand) Help() string {
	return "The next `cryo start` runs a session at once.\n\n" + cli.Examples("cryo cancel")
}

func (cancelCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	return halt(ctx, g, k, k.Cancel, "Stopped %s, and forgot its schedule and overrides.\n")
}

type cleanCommand struct {
	Force bool `short:"f" help:"Do not ask."`
}

func (cleanCommand) Help() string {
	return "cryo.toml, plan.md, NOTES.md and todo.json stay.\n\n" + cli.Examples("cryo clean --force")
}

func (c cleanCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	if !c.Force && !confirmed(ctx, fmt.Sprintf("Stop %q and delete its logs, history and messages?", k.Chamber.Dir)) {
		return errors.New("nothing was deleted; answer y, or run `cryo clean --force`")
	}
	return halt(ctx, g, k, k.Clean, "Stopped %s, and deleted its logs, history and messages.\n")
}

func confirmed(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question+" [y/N] ")
	answered := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answered:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func halt(ctx context.Context, g *grammar, k *scheduler.Keeper, do func(context.Context) error, done string) error {
	if err := ownerOnly(k); err != nil {
		return err
	}
	if err := do(ctx); err != nil {
		return err
	}
	return g.report(map[string]any{"dir": k.Chamber.Dir, "stopped": true}, func() { cli.Printf(done, k.Chamber.Name()) })
}
