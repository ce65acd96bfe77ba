package main

import (
	"context"
	"fmt"

	"cryochamber/internal/text"
	"cryochamber/internal/zulip"
)

type pullCommand struct{}

func (pullCommand) Run(ctx context.Context, g *grammar, b *zulip.Bridge) error {
	moved, err := b.Exchange(ctx, zulip.Pull)
	return g.reportMoved("pulled", moved.Pulled, err)
}

type pushCommand struct{}

func (pushCommand) Run(ctx context.Context, g *grammar, b *zulip.Bridge) error {
	moved, err := b.Exchange(ctx, zulip.Push)
	return g.reportMoved("posted", moved.Pushed, err)
}

func (g *grammar) reportMoved(verb string, n int, err error) error {
	switch {
	case err == nil:
		return g.report(map[string]int{verb: n}, "%s %s.", text.Count(n, "message"), verb)
	case n > 0:
		return fmt.Errorf("%s %s, but %w", text.Count(n, "message"), verb, err)
	}
	return err
}
