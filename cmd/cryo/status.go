package main

import (
	"context"
	"fmt"
	"time"

	"cryochamber/internal/cli"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/scheduler"
	"cryochamber/scheduler/policy"
)

type statusCommand struct{}

func (statusCommand) Help() string {
	return "It asks the OS whether the timer is really armed, and exits 1 if there is a problem.\n\n" + cli.Examples("cryo status --json")
}

func (statusCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	s, err := k.Status(ctx)
	if err == nil {
		err = g.report(s, func() { printStatus(s, k.Now()) })
	}
	if err == nil && len(s.Problems) > 0 {
		return cli.Exit(1)
	}
	return err
}

// headline says in one line what the chamber is doing, or why it waits.
func headline(s scheduler.Status, now time.Time) string {
	if s.State == scheduler.Sleeping && s.NextWake != nil && s.NextWake.After(now) {
		return fmt.Sprintf("sleeping until %s: %s", when.Show(*s.NextWake, now), s.Reason)
	}
	return s.State + ": " + s.Reason
}

func printStatus(s scheduler.Status, now time.Time) {
	row := func(label, value string) {
		if value != "" {
			cli.Printf("  %-10s %s\n", label, text.Line(value, 2000))
		}
	}
	cli.Printf("%s is %s\n", s.Name, headline(s, now))
	row("Chamber", s.Dir)
	if s.Workdir != s.Dir {
		row("Workdir", s.Workdir)
	}
	row("Agent", s.Agent)
	row("Provider", s.Provider)
	row("Back end", s.Backend)
	row("Time zone", s.Timezone)
	if s.NextWake != nil && s.State != scheduler.Sleeping {
		row("Next wake", when.Show(*s.NextWake, now))
	}
	if last := s.LastSession; last != nil {
		row("Session", fmt.Sprintf("%d %s, %s", last.Session, last.Outcome, when.Show(last.Ended, now)))
	} else if s.Session > 0 {
		row("Session", fmt.Sprint(s.Session))
	}
	row("Summary", text.Line(s.Summary, 300))
	if s.CostTodayUSD != nil {
		row("Today", policy.Dollars(*s.CostTodayUSD))
	}
	if s.OpenTodos > 0 {
		row("TODOs", fmt.Sprintf("%d open", s.OpenTodos))
	}
	if s.Waiting > 0 {
		row("Inbox", text.Count(s.Waiting, "message")+" waiting for the agent")
	}
	if s.Unread > 0 {
		row("Unread", text.Count(s.Unread, "message")+"; run `cryo receive`")
	}
	if s.Question != nil {
		row("Question", text.Line(s.Question.Body, 300))
	}
	for _, warning := range s.Warnings {
		row("Note", warning)
	}
	for _, problem := range s.Problems {
		row("PROBLEM", problem)
	}
}
