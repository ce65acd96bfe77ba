package main

import (
	"context"
	"errors"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

type hibernateCommand struct {
	Wake         string         `help:"When to wake next." placeholder:"TIME"`
	UntilMessage bool           `help:"Sleep with no wake of your own."`
	Complete     bool           `help:"The job is done for good."`
	Summary      string         `help:"What you did, and what is next." placeholder:"TEXT"`
	Stdin        bool           `help:"Read the summary from standard input."`
	Linger       *when.Duration `help:"How long a message still continues this session: 300 unless given, 86400 at most, 0 for not at all." placeholder:"SECS"`
	Exit         int            `help:"Anything but 0 says that you are blocked." placeholder:"N"`
}

func (hibernateCommand) Help() string {
	return cli.Examples(
		"cryo-agent hibernate --wake 'tomorrow 09:00' --summary 'Sent the draft'",
		"cryo-agent hibernate --wake '+6 hours' --exit 1 --summary 'The token has expired'",
		"cryo-agent hibernate --complete --summary 'Merged'")
}

func (c hibernateCommand) Run(a *chamber.Agent) error {
	summary, err := cli.Text{Words: []string{c.Summary}, Stdin: c.Stdin}.ReadOptional()
	if err != nil {
		return err
	}
	sleep := chamber.Sleep{Wake: c.Wake, Summary: summary, Linger: chamber.DefaultLinger, Exit: c.Exit, Complete: c.Complete, UntilMessage: c.UntilMessage}
	if c.Linger != nil {
		sleep.Linger = c.Linger.Duration
	}
	state, todos, err := a.Hibernate(sleep)
	if err != nil {
		return err
	}
	if c.Complete {
		cli.Printf("The job is complete. End your turn now.\n")
		return nil
	}
	cli.Printf("%s\n", policy.ForecastSleep(policy.Foreseen(a.Terms, state, todos), a.Terms, a.Now))
	if parked := state.Run.Hibernate; parked.Parked {
		cli.Printf("Waiting for a reply until %s.\n", when.Show(parked.Until, a.Now))
		if a.AwaitRelease(context.Background(), parked) == chamber.ForMessage {
			return errors.New("a message has arrived, so the session goes on; run `cryo-agent receive`, answer it, then hibernate again")
		}
	}
	cli.Printf("Hibernated. End your turn now.\n")
	return nil
}
