package main

import (
	"context"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/scheduler"
)

type wakeCommand struct {
	cli.Text
	Trigger string `help:"Do only what is due, in this process. The OS runs this form." placeholder:"NAME"`
}

func (wakeCommand) Help() string {
	return "The session starts whatever holds it back. Any text is sent as a message.\n\n" + cli.Examples("cryo wake 'The deploy is out; check it now.'")
}

func (c wakeCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	if c.Trigger != "" {
		self, _ := scheduler.OwnPath()
		return k.Wake(ctx, self, c.Trigger)
	}
	body, err := c.ReadOptional()
	if err == nil {
		err = ownerOnly(k)
	}
	if err == nil {
		err = k.WakeNow(ctx, chamber.Message{Body: body})
	}
	if err != nil {
		return err
	}
	return g.report(map[string]any{"dir": k.Chamber.Dir, "woken": true}, func() {
		cli.Printf("Asked for a session now. `cryo watch` shows it.\n")
	})
}

type deliverCommand struct{}

func (deliverCommand) Run(ctx context.Context, k *scheduler.Keeper) error { return k.Deliver(ctx) }
