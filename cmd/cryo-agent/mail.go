package main

import (
	"fmt"
	"slices"
	"strings"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/text"
)

type outgoing struct {
	cli.Text
	Question bool     `help:"It stays open until a person writes back."`
	Attach   []string `help:"Attach a file." placeholder:"FILE" sep:"none"`
}

func (o outgoing) send(a *chamber.Agent, quiet, isReply bool) error {
	body, err := o.Read()
	if err != nil {
		return err
	}
	attachments, err := a.AttachFiles(o.Attach)
	if err != nil {
		return err
	}
	if err := a.Send(chamber.Message{Body: body, Question: o.Question, Quiet: quiet, Attachments: attachments}, isReply); err != nil {
		return err
	}
	cli.Printf("Sent.\n")
	return nil
}

type replyCommand struct {
	Message outgoing `embed:""`
}

func (replyCommand) Help() string {
	return cli.Examples("cryo-agent reply 'Done: the ferns are watered.'")
}

func (c replyCommand) Run(a *chamber.Agent) error { return c.Message.send(a, false, true) }

type sendCommand struct {
	Message outgoing `embed:""`
	Quiet   bool     `help:"Keep it off the owner's notification channels."`
}

func (sendCommand) Help() string {
	return cli.Examples("cryo-agent send --question 'May I merge the release branch?'")
}

func (c sendCommand) Run(a *chamber.Agent) error { return c.Message.send(a, c.Quiet, false) }

type receiveCommand struct{}

func (receiveCommand) Help() string { return cli.Examples("cryo-agent receive") }

func (receiveCommand) Run(a *chamber.Agent) error {
	printed, left, err := a.Receive(func(quoted string) error {
		_, err := fmt.Print(quoted)
		return err
	})
	if err == nil && printed == 0 {
		cli.Printf("No new messages.\n")
	} else if left > 0 {
		cli.Printf("%s more did not fit. Run `cryo-agent receive` again.\n", text.Count(left, "message"))
	}
	return err
}

type dialogCommand struct {
	Last int `help:"How many messages; 0 is all." default:"50" placeholder:"N"`
}

func (dialogCommand) Help() string { return cli.Examples("cryo-agent dialog --last 30") }

func (c dialogCommand) Run(a *chamber.Agent) error {
	page, err := a.Dialog(0, max(c.Last, 0))
	if err != nil {
		return err
	}
	var quotes []string
	size, limit := 0, a.Terms.PageLimit
	for _, m := range slices.Backward(page.Messages) {
		quoted := a.Quote(m, a.Now.Location(), limit/2)
		if size += len(quoted); c.Last > 0 && len(quotes) == c.Last || limit > 0 && size > limit {
			break
		}
		quotes = append(quotes, quoted)
	}
	switch {
	case len(quotes) == 0:
		cli.Printf("No messages yet.\n")
	case len(quotes) < len(page.Messages) || page.Older > 0:
		cli.Printf("(Older messages are in %q.)\n\n", a.Path(chamber.MessagesDir))
	}
	slices.Reverse(quotes)
	cli.Printf("%s", strings.Join(quotes, "\n"))
	return nil
}
