package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"cryochamber/internal/cli"
	"cryochamber/internal/disk"
	"cryochamber/scheduler"
)

type logCommand struct {
	Last int `short:"n" help:"Only the last N events." placeholder:"N"`
}

func (logCommand) Help() string { return cli.Examples("cryo log --last 20") }

func (c logCommand) Run(g *grammar, k *scheduler.Keeper) error {
	if err := k.Require(); err != nil {
		return err
	}
	const longestEvent = 1 << 10
	lines, window := []string{}, int64(disk.LogLimit)
	if c.Last > 0 {
		window = min(window, min(int64(c.Last)+1, window)*longestEvent)
	}
	for _, part := range k.Chamber.EventLog().Parts() {
		if c.Last > 0 && len(lines) >= c.Last {
			break
		}
		data, _, err := disk.Log(part).ReadFrom(-window, window)
		if err != nil {
			return err
		}
		lines = slices.Concat(strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' }), lines)
	}
	if c.Last > 0 {
		lines = lines[max(len(lines)-c.Last, 0):]
	}
	return g.report(append([]string{}, lines...), func() {
		if len(lines) > 0 {
			cli.Printf("%s\n", strings.Join(lines, "\n"))
		}
	})
}

type watchCommand struct{}

func (watchCommand) Help() string {
	return "Press Ctrl-C to leave; the agent goes on.\n\n" + cli.Examples("cryo watch")
}

func (watchCommand) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	if err := k.Require(); err != nil {
		return err
	}
	transcript := follower{name: "agent", log: k.Chamber.AgentLog(), offset: -4 << 10, json: g.JSON}
	events := follower{name: "event", log: k.Chamber.EventLog(), offset: -1 << 10, json: g.JSON}
	for changes := disk.Changes(ctx, k.Chamber.Dir); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
		}
		if err := errors.Join(transcript.catchUp(), events.catchUp()); err != nil {
			return err
		}
	}
}

// follower prints a log as it grows, in whole lines.
type follower struct {
	name   string
	log    disk.Log
	offset int64
	json   bool
}

func (f *follower) catchUp() error {
	const chunk = 1 << 20
	for {
		data, next, err := f.log.ReadFrom(f.offset, chunk)
		if f.offset < 0 && next > int64(len(data)) {
			_, data, _ = bytes.Cut(data, []byte{'\n'}) // it began in the middle of a line
		}
		whole := bytes.LastIndexByte(data, '\n') + 1
		if whole == 0 && len(data) == chunk {
			whole = chunk
		}
		if f.offset = next - int64(len(data)-whole); whole == 0 || err != nil {
			return err
		}
		if !f.json {
			cli.Printf("%s", data[:whole])
		} else if err := cli.PrintJSONLine(map[string]string{"log": f.name, "text": string(data[:whole])}); err != nil {
			return err
		}
	}
}
