package main

import (
	"context"
	"os"
	"slices"

	"cryochamber/internal/cli"
	"cryochamber/internal/host"
	"cryochamber/scheduler"
)

type doctorCommand struct {
	Fix      bool `help:"Mend what can be mended, and forget missing chambers."`
	Notify   bool `help:"Send a test to each notification channel."`
	SelfTest bool `help:"On macOS, also measure how launchd behaves. It takes about two minutes."`
}

func (doctorCommand) Help() string {
	return "Outside a chamber it looks at all of the host's. It exits 1 if a problem is left.\n\n" + cli.Examples("cryo doctor --fix")
}

func (c doctorCommand) Run(ctx context.Context, g *grammar) error {
	k, _ := g.open()
	all, err := scheduler.Doctor(ctx, host.Current(), k, scheduler.DoctorOptions{Fix: c.Fix, Notify: c.Notify, SelfTest: c.SelfTest, Env: os.Environ()})
	if err != nil {
		return err
	}
	err = g.report(all, func() {
		cli.Printf("This host\n")
		for i, d := range all {
			if i > 0 && d.Chamber != all[i-1].Chamber {
				cli.Printf("%s\n", d.Chamber)
			}
			if d.Detail != "" {
				d.Check += ": " + d.Detail
			}
			cli.Printf("  %-9s  %s\n", d.Grade, d.Check)
		}
	})
	if err == nil && slices.ContainsFunc(all, func(d scheduler.Diagnosis) bool { return d.Grade == scheduler.Faulty }) {
		return cli.Exit(1)
	}
	return err
}
