package main

import (
	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
)

type alertCommand struct {
	Action string `arg:"" help:"notify (the desktop), email or webhook."`
	Target string `arg:"" help:"An address or a URL from the owner's alert_targets, or any word."`
	cli.Text
}

func (alertCommand) Help() string {
	return "The owner gets the text if no later session has hibernated in time.\n\n" +
		cli.Examples("cryo-agent alert notify owner 'The nightly backup has not been checked.'")
}

func (c alertCommand) Run(a *chamber.Agent) error {
	message, err := c.Read()
	if err != nil {
		return err
	}
	allowed, err := a.SetAlert(c.Action, c.Target, message)
	if err != nil {
		return err
	}
	if cli.Printf("The dead-man switch is set until your next session hibernates.\n"); !allowed {
		cli.Printf("That target is not in alert_targets, so the owner's own channels will be used.\n")
	}
	return nil
}
