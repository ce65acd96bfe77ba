package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"cryochamber/internal/cli"
	"cryochamber/internal/hub"
	"cryochamber/internal/hub/token"
	"cryochamber/internal/text"
)

// A token goes to standard output by itself, for scripts. How to use it goes to standard error.
type tokenCommand struct {
	Owner  ownerCommand  `cmd:"" help:"Print the owner's token and sign-in link."`
	Create createCommand `cmd:"" help:"Make an invite, or a webhook's token. It is shown only once."`
	List   listCommand   `cmd:"" help:"List invites and webhooks."`
	Revoke revokeCommand `cmd:"" help:"End an invite or a webhook at once."`
}

func explain(format string, args ...any) {
	fmt.Fprintln(os.Stderr, text.Plain(fmt.Sprintf(format, args...)))
}

func explainLinks(setup hub.Setup, secret string) {
	for _, link := range setup.Links(secret) {
		explain("Sign in: %s", link)
	}
}

type ownerCommand struct {
	Rotate bool `help:"Replace the token, which signs every device out."`
	JSON   bool `help:"Print JSON."`
}

func (c ownerCommand) Run(h hub.Hub) error {
	setup, err := h.Setup()
	if err != nil {
		return err
	}
	secret, err := h.Tokens().Owner(c.Rotate)
	if err != nil {
		return err
	}
	if c.JSON {
		return cli.PrintJSON(map[string]any{"token": secret, "links": setup.Links(secret)})
	}
	cli.Printf("%s\n", secret)
	explainLinks(setup, secret)
	return nil
}

type createCommand struct {
	Name     string   `required:"" help:"Who it is for. Their messages are signed with it."`
	Chambers []string `required:"" name:"chamber" aliases:"chambers" help:"A chamber's name, directory or id. An invite can have several."`
	Webhook  bool     `help:"It can only post to the chamber's inbox."`
	JSON     bool     `help:"Print JSON."`
}

func (c createCommand) Run(ctx context.Context, h hub.Hub) error {
	setup, err := h.Setup()
	if err != nil {
		return err
	}
	ids := make([]string, len(c.Chambers))
	for i, given := range c.Chambers {
		if ids[i], err = h.FindChamber(ctx, given); err != nil {
			return err
		}
	}
	role := token.Guest
	if c.Webhook {
		role = token.Webhook
	}
	grant, secret, err := h.Grant(role, c.Name, ids)
	if err != nil {
		return err
	}
	if c.JSON {
		return cli.PrintJSON(hub.Issued{Grant: grant, Token: secret})
	}
	cli.Printf("%s\n", secret)
	if c.Webhook {
		explain(`POST {"body": "…"} to %s/api/chambers/%s/send with this as the bearer token.`, setup.URL(), ids[0])
	} else {
		explainLinks(setup, secret)
	}
	explain("It is not shown again. To end it: cryohub token revoke %s", grant.ID)
	return nil
}

type listCommand struct {
	JSON bool `help:"Print JSON."`
}

func (c listCommand) Run(h hub.Hub) error {
	grants, err := h.Tokens().List()
	switch {
	case err != nil:
		return err
	case c.JSON:
		return cli.PrintJSON(grants)
	case len(grants) == 0:
		cli.Printf("There are no invites or webhooks.\n")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tROLE\tNAME\tCREATED\tCHAMBERS")
	for _, g := range grants {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", g.ID, g.Role, g.Name, g.Created.Format(time.DateOnly), strings.Join(g.Chambers, ", "))
	}
	return table.Flush()
}

type revokeCommand struct {
	Token string `arg:"" help:"Its id or name."`
}

func (c revokeCommand) Run(h hub.Hub) error {
	grant, err := h.Tokens().Revoke(c.Token)
	if err == nil {
		cli.Printf("Revoked the %s %s.\n", grant.Role, grant.Name)
	}
	return err
}
