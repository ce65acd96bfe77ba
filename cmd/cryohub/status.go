package main

import (
	"context"

	"cryochamber/internal/cli"
	"cryochamber/internal/hub"
)

type statusCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c statusCommand) Run(ctx context.Context, h hub.Hub) error {
	status, err := h.Status(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		err = cli.PrintJSON(status)
	} else {
		printStatus(status)
	}
	if err == nil && len(status.Problems) > 0 {
		return cli.Exit(1)
	}
	return err
}

func printStatus(status hub.Status) {
	row := func(label string, value any) { cli.Printf("%-15s%v\n", label+":", value) }
	row("State", status.State+map[string]string{
		"stopped":   "; `cryohub start` starts it",
		"listening": "; no process until the next request",
	}[status.State])
	row("Address", status.URL)
	if status.Backend != "" {
		row("Back end", status.Backend)
	}
	row("Public", status.Public)
	row("Console", status.Console)
	row("Chamber root", status.ChamberRoot)
	row("Default agent", status.DefaultAgent)
	row("Settings", status.SettingsFile)
	for _, problem := range status.Problems {
		row("Problem", problem)
	}
	for _, warning := range status.Warnings {
		row("Warning", warning)
	}
}
