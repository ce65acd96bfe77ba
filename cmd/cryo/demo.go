package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/platform"
	"cryochamber/scheduler"
	"cryochamber/templates"
)

type demoCommand struct{}

func (demoCommand) Help() string {
	return "A shell script plays the agent, in a temporary chamber that is removed afterwards.\n\n" + cli.Examples("cryo demo")
}

func (demoCommand) Run(ctx context.Context) (err error) {
	root, err := os.MkdirTemp("", "cryo-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	cli.Printf("$ cryo init plants\n")
	k, _, err := scheduler.Init(ctx, host.Under(root), filepath.Join(root, "plants"), scheduler.InitOptions{Agent: "sh agent.sh", Plan: "Keep the ferns alive.\n"})
	if err != nil {
		return err
	}
	if err := disk.Write(k.Chamber.Path("agent.sh"), []byte(templates.DemoAgent)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, k.Stop(context.WithoutCancel(ctx))) }()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return live(ctx, k)
}

func live(ctx context.Context, k *scheduler.Keeper) error {
	cli.Printf("  The plan is \"Keep the ferns alive\". A shell script plays the agent.\n\n$ cryo start\n")
	options := scheduler.StartOptions{Env: os.Environ(), LeaveHost: true}
	started, err := k.Start(ctx, options)
	if err != nil && ctx.Err() == nil && platform.Detect() != platform.Portable {
		cli.Warn(err.Error() + "\nThe demo goes on without it.")
		options.Backend = platform.Portable
		started, err = k.Start(ctx, options)
	}
	if err != nil {
		return err
	}
	keeper := "No process of ours is running: " + started.Backend + " keeps the appointment."
	if started.Backend == platform.Portable {
		keeper = "There is no service manager here, so one small waiter keeps the appointment."
	}
	cli.Printf("  Started on %s.\n", started.Backend)
	if err := narrate(ctx, k, 1, scheduler.Sleeping); err != nil {
		return err
	}
	cli.Printf("  %s\n\n  ... the timer rings ...\n", keeper)
	if err := narrate(ctx, k, 2, scheduler.Sleeping); err != nil {
		return err
	}
	const question = "Are the ferns all right?"
	cli.Printf("\n$ cryo send --wait '%s'\n", question)
	receipt, err := k.Send(ctx, chamber.Message{Body: question})
	if err == nil {
		err = k.AwaitReply(ctx, receipt, func(m chamber.Message) { cli.Printf("  %s: %s\n", m.From, m.Body) })
	}
	if err == nil {
		err = narrate(ctx, k, 3, scheduler.Complete)
	}
	if err == nil {
		cli.Printf("\nThe timers and the demo's files are removed. For a real agent: cryo init my-job --agent claude\n")
	}
	return err
}

// narrate waits for a session to end, and says how it went.
func narrate(ctx context.Context, k *scheduler.Keeper, session int, state string) error {
	for changes := disk.Changes(ctx, k.Chamber.Dir, k.Entry.Dir); ; {
		s, err := k.Status(ctx)
		if last := s.LastSession; err != nil {
			return err
		} else if last != nil && last.Error != "" {
			return fmt.Errorf("the demo's agent failed: %s", last.Error)
		} else if last != nil && (last.Session > session || last.Session == session && s.State == state) {
			cli.Printf("  Session %d (%s) %s: %s\n  Now %s\n", last.Session, last.Trigger, last.Outcome, last.Summary, headline(s, k.Now()))
			return nil
		}
		select {
		case <-changes:
		case <-ctx.Done():
			return fmt.Errorf("session %d did not end (%w); run `cryo doctor`", session, ctx.Err())
		}
	}
}
