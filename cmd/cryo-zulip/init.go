package main

import (
	"context"
	"fmt"
	"os"

	"cryochamber/internal/cli"
	"cryochamber/internal/text"
	"cryochamber/internal/zulip"
)

type initCommand struct {
	Config      string   `help:"The bot's zuliprc. It is copied, and can be deleted afterwards." placeholder:"ZULIPRC" type:"path" env:"ZULIP_CONFIG" default:"~/.zuliprc"`
	Stream      string   `help:"The stream, which newer servers call a channel." placeholder:"NAME" required:""`
	Topic       string   `help:"The topic. By default ${default}." placeholder:"TOPIC" default:"cryochamber"`
	History     bool     `help:"Also pull the topic's past messages, and post all of the outbox."`
	AllowSender []string `help:"Hear only this person, by email or user ID, and as the owner. May be repeated." placeholder:"WHO"`
}

func (c initCommand) Run(ctx context.Context, g *grammar, b *zulip.Bridge) error {
	account, err := zulip.ReadAccount(c.Config, os.Getenv)
	if err != nil {
		return err
	}
	linked, err := b.Init(ctx, zulip.Setup{Account: account, Stream: c.Stream, Topic: c.Topic, Senders: c.AllowSender, History: c.History})
	if err != nil {
		return err
	}
	if len(linked.Senders) == 0 {
		cli.Warn("anyone who can post in this topic can wake the agent; name yourself with --allow-sender to shut others out")
	}
	if linked.Shared {
		cli.Warn("another chamber uses this topic too, so each message will wake both; give this one its own with --topic")
	}
	if b.Exposes(c.Config) {
		cli.Warn("the agent can read " + c.Config + ", which is no longer needed; move it out of the chamber")
	}

	said := fmt.Sprintf("Linked to %s on %s, as %s.", linked.Topic, account.Site, account.Email)
	if linked.Waiting > 0 {
		said += fmt.Sprintf("\n%s in the outbox will be posted.", text.Count(linked.Waiting, "message"))
	}
	if linked.Skipped > 0 {
		said += fmt.Sprintf(" %d older went to messages/outbox/archive instead.", linked.Skipped)
	}
	if linked.Schedule == nil {
		said += "\nNext: `cryo-zulip sync`."
	}
	return g.report(map[string]any{
		"site": account.Site, "stream": linked.Topic.Stream, "topic": linked.Topic.Name, "waiting": linked.Waiting, "skipped": linked.Skipped,
	}, "%s", said)
}
