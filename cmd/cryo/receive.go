package main

import (
	"cryochamber/internal/cli"
	"cryochamber/internal/when"
	"cryochamber/scheduler"
)

type receiveCommand struct {
	All bool `help:"Print those that you have read too."`
}

func (receiveCommand) Help() string {
	return "No file is moved.\n\n" + cli.Examples("cryo receive --all")
}

func (c receiveCommand) Run(g *grammar, k *scheduler.Keeper) error {
	if err := k.Require(); err != nil {
		return err
	}
	read, err := k.Chamber.ReadMark()
	if err != nil {
		return err
	}
	if c.All {
		read = 0
	}
	messages, sent, err := k.Chamber.SentAfter(read)
	if err != nil {
		return err
	}
	now := k.Now()
	if err := g.report(messages, func() {
		if len(messages) == 0 {
			cli.Printf("No unread messages.\n")
		}
		for i, m := range messages {
			if i > 0 {
				cli.Printf("\n")
			}
			kind := ""
			if m.Question {
				kind = ", a question"
			}
			cli.Printf("--- %s, %s%s\n", m.From, when.Show(m.Time, now), kind)
			printBody(k.Chamber, m)
		}
	}); err != nil {
		return err
	}
	if err := k.Chamber.MarkRead(sent); err != nil {
		cli.Warn("they stay unread: " + err.Error())
	}
	return nil
}
