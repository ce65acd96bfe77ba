package main

import (
	"context"
	"errors"
	"time"

	"cryochamber/internal/cli"
	"cryochamber/internal/when"
	"cryochamber/internal/zulip"
	"cryochamber/scheduler"
)

type syncCommand struct {
	Interval *when.Duration `help:"Seconds between polls, or a duration such as 2m. By default zulip_poll_interval." placeholder:"N"`
}

func (c syncCommand) Run(ctx context.Context, g *grammar, b *zulip.Bridge) error {
	var interval time.Duration
	if c.Interval != nil {
		if interval = c.Interval.Duration; interval < time.Second {
			return errors.New("--interval must be at least 1 second")
		}
	}
	self, err := scheduler.OwnPath()
	if err != nil {
		return err
	}
	limits, err := b.Sync(ctx, self, interval)
	if err != nil {
		return err
	}
	for _, limit := range limits {
		cli.Warn(limit)
	}
	s, err := b.Status(ctx)
	if err != nil {
		return err
	}
	return g.report(s, "Syncing with #%s > %s: polling every %s, posting at once. `cryo-zulip unsync` ends it.", s.Stream, s.Topic, every(s))
}

type unsyncCommand struct{}

func (unsyncCommand) Run(ctx context.Context, g *grammar, b *zulip.Bridge) error {
	if err := b.Unsync(ctx); err != nil {
		return err
	}
	return g.report(map[string]bool{"syncing": false}, "Not syncing. `cryo-zulip sync` goes on from here.")
}

type passCommand struct{}

func (passCommand) Run(ctx context.Context, b *zulip.Bridge) error { return b.Run(ctx) }
