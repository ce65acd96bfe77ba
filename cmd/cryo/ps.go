package main

import (
	"context"
	"fmt"
	"strconv"

	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/scheduler"
)

type psCommand struct{}

func (psCommand) Help() string { return cli.Examples("cryo ps") }

func (psCommand) Run(ctx context.Context, g *grammar) error {
	all, err := scheduler.List(ctx, host.Current())
	if err != nil {
		return err
	}
	return g.report(all, func() {
		if len(all) == 0 {
			cli.Printf("No chamber has been started on this host. Make one with `cryo init`.\n")
			return
		}
		rows := [][]string{{"NAME", "STATE", "SESSION", "NEXT WAKE", "UNREAD", "PROBLEMS", "DIRECTORY"}}
		for _, s := range all {
			next := "-"
			if s.NextWake != nil && s.State != scheduler.Stopped {
				next = when.Distance(*s.NextWake, when.Now())
			}
			rows = append(rows, []string{s.Name, s.State, strconv.Itoa(s.Session), next, orDash(s.Unread), orDash(len(s.Problems)), s.Dir})
		}
		cli.PrintTable(rows)
	})
}

func orDash(n int) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n)
}
