package main

import (
	"cmp"
	"os"
	"strings"
	"time"

	"cryochamber/internal/cli"
	"cryochamber/internal/when"
)

type timeCommand struct {
	Expr []string `arg:"" optional:"" help:"A time; by default now."`
}

func (timeCommand) Help() string {
	return cli.Examples("cryo-agent time '+1 day'", "cryo-agent time 'monday 9am Asia/Tokyo'")
}

func (c timeCommand) Run(g *grammar) error {
	// It works outside a chamber too, in the host's zone.
	now := when.Now().In(when.HostZone(os.Getenv("TZ")))
	if a, err := g.open(); err == nil {
		now = a.Now
	}
	t, err := when.Parse(cmp.Or(strings.Join(c.Expr, " "), "now"), now)
	if err == nil {
		cli.Printf("%s\n", t.Format(time.RFC3339))
	}
	return err
}
