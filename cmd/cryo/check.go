package main

import (
	"context"
	"strings"

	"cryochamber/internal/cli"
	"cryochamber/scheduler"
)

type checkCommand struct {
	Name string `arg:"" help:"The NAME of a [checks.NAME] table."`
}

func (checkCommand) Help() string {
	return "It runs as a wake would run it, and nothing is recorded.\n\n" + cli.Examples("cryo check upstream")
}

func (c checkCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	trial, err := k.TryCheck(ctx, c.Name)
	if err != nil {
		return err
	}
	return g.report(trial, func() {
		effect := "This would not wake the agent."
		if trial.Baseline {
			effect = "A first reading like this sets the baseline."
		} else if trial.WouldWake {
			effect = "This would wake the agent."
		}
		if trial.Output != "" {
			cli.Printf("%s\n", strings.TrimRight(trial.Output, "\n"))
		}
		cli.Printf("--- exit %d. %s\n", trial.Exit, effect)
	})
}
