package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"cryochamber/internal/cli"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/internal/zulip"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, g *grammar, b *zulip.Bridge) error {
	s, err := b.Status(ctx)
	if err != nil {
		return err
	}
	var rows []string
	row := func(label, value string) { rows = append(rows, fmt.Sprintf("%-11s%s", label+":", value)) }
	row("Topic", fmt.Sprintf("#%s > %s on %s", s.Stream, s.Topic, s.Site))
	row("Bot", s.Bot)
	if len(s.Senders) > 0 {
		row("Hears", "only user "+strings.Trim(fmt.Sprint(s.Senders), "[]"))
	} else {
		row("Hears", "anyone who posts in the topic")
	}
	if s.Syncing {
		row("Sync", "every "+every(s))
	} else {
		row("Sync", "off; `cryo-zulip sync` turns it on")
	}
	if s.LastSync != nil {
		row("Last sync", when.Show(*s.LastSync, when.Now()))
	}
	row("To post", text.Count(s.Waiting, "message"))
	for _, problem := range s.Problems {
		row("Problem", problem)
	}
	if err := g.report(s, "%s", strings.Join(rows, "\n")); err != nil || len(s.Problems) == 0 {
		return err
	}
	return cli.Exit(1)
}

func every(s zulip.Status) string {
	return when.Length(time.Duration(s.Interval * float64(time.Second)))
}
