package main

import (
	"context"

	"cryochamber/internal/cli"
	"cryochamber/scheduler"
)

type reloadCommand struct{}

func (reloadCommand) Help() string {
	return "A running session and the saved environment are kept.\n\n" + cli.Examples("$EDITOR cryo.toml && cryo reload")
}

func (reloadCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	if err := ownerOnly(k); err != nil {
		return err
	}
	reloaded, err := k.Reload(ctx)
	if err != nil {
		return err
	}
	return g.report(reloaded, func() {
		if len(reloaded.Changes) == 0 {
			cli.Printf("cryo.toml is valid, and has no change to accept.\n")
		} else {
			cli.Printf("Accepted:\n")
		}
		for _, change := range reloaded.Changes {
			cli.Printf("  %s: %s -> %s\n", change.Key, change.Old, change.New)
		}
		warn(reloaded.Warnings)
	})
}
