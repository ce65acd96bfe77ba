package main

import (
	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
)

type noteCommand struct {
	cli.Text
	Keep bool `help:"Put it in every prompt, however old it gets."`
}

func (noteCommand) Help() string {
	return cli.Examples("cryo-agent note --keep 'The owner wants no messages on Sundays.'")
}

func (c noteCommand) Run(a *chamber.Agent) error {
	note, err := c.Read()
	if err == nil {
		err = a.AddNote(note, c.Keep, a.Now)
	}
	if err == nil {
		a.Event("agent noted: %s", note)
		cli.Printf("Noted.\n")
	}
	return err
}
