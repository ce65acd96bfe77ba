package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/scheduler"
)

type initCommand struct {
	Path     string `arg:"" optional:"" name:"dir" help:"Where to make it; by default here."`
	Agent    string `help:"The agent's command; by default pi." placeholder:"CMD"`
	Workdir  string `help:"Where the agent works, such as an existing repository." placeholder:"DIR"`
	Timezone string `help:"An IANA zone; by default the host's." placeholder:"ZONE"`
}

func (initCommand) Help() string {
	return "No file is overwritten.\n\n" + cli.Examples("cryo init reviews --agent claude --workdir ~/src/app --timezone Europe/Berlin")
}

func (c initCommand) Run(ctx context.Context, g *grammar) error {
	dir := cmp.Or(c.Path, g.Dir)
	_, done, err := scheduler.Init(ctx, host.Current(), dir, scheduler.InitOptions{Agent: c.Agent, Workdir: c.Workdir, Timezone: c.Timezone})
	if err != nil {
		return err
	}
	if slices.Contains(done.Kept, chamber.ConfigFile) && c.Agent+c.Workdir+c.Timezone != "" {
		cli.Warn("cryo.toml was there already, so the flags changed nothing; edit it instead")
	}
	return g.report(done, func() {
		cli.Printf("Chamber: %s\n", done.Dir)
		if len(done.Written) > 0 {
			cli.Printf("Wrote %s.\n", strings.Join(done.Written, ", "))
		}
		if len(done.Kept) > 0 {
			cli.Printf("Kept %s.\n", strings.Join(done.Kept, ", "))
		}
		cli.Printf("Time zone: %s\nNext: write your brief in plan.md there, then run `cryo start` in that directory.\n", done.Timezone)
	})
}
