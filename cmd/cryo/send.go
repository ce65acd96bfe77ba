package main

import (
	"context"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/scheduler"
)

type sendCommand struct {
	cli.Text
	From    string   `help:"The sender's name." default:"human" placeholder:"NAME"`
	Subject string   `help:"By default the start of the text." placeholder:"TEXT"`
	Attach  []string `help:"Attach a file." placeholder:"FILE" sep:"none"`
	Wait    bool     `help:"Wait for the reply and print it."`
}

func (sendCommand) Help() string {
	return "Once this exits 0 the message is on disk, and is shown until the agent has dealt with it.\n\n" +
		cli.Examples("cryo send --wait 'What is left to do?'", "git log -5 | cryo send --stdin --from ci --subject 'New commits'")
}

func (c sendCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	body, err := c.Read()
	if err != nil {
		return err
	}
	attachments, err := k.Chamber.AttachFiles(c.Attach)
	if err != nil {
		return err
	}
	receipt, err := k.Send(ctx, chamber.Message{From: c.From, Subject: c.Subject, Body: body, Attachments: attachments})
	if err != nil {
		return err
	}
	if receipt.Delay != "" {
		cli.Warn("the message is stored, but " + receipt.Delay)
	}
	if !c.Wait {
		return g.report(receipt, func() { cli.Printf("Sent.\n") })
	}
	replies := []chamber.Message{}
	err = k.AwaitReply(ctx, receipt, func(m chamber.Message) {
		if replies = append(replies, m); !g.JSON {
			printBody(k.Chamber, m)
		}
	})
	if g.JSON {
		_ = cli.PrintJSON(map[string]any{"message": receipt.Message, "delay": receipt.Delay, "replies": replies})
	}
	return err
}

func printBody(c chamber.Chamber, m chamber.Message) {
	cli.Printf("%s\n", m.Body)
	for _, attachment := range m.Attachments {
		cli.Printf("Attached: %s\n", c.Path(attachment))
	}
}
