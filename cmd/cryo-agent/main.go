// Command cryo-agent is how an agent talks to its chamber. Each verb is one locked,
// durable change to files, so it works inside a sandbox that refuses sockets.
//
// Its reader is a model: a refusal exits 1 and says what to run instead.
package main

import (
	"errors"
	"os"

	"github.com/alecthomas/kong"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/internal/when"
)

type grammar struct {
	Dir     string           `help:"The chamber. By default CRYO_CHAMBER_DIR, or the nearest one at or above here." placeholder:"DIR"`
	Version kong.VersionFlag `help:"Print the version."`

	Hibernate hibernateCommand `cmd:"" help:"End the session, and say when to wake next."`
	Reply     replyCommand     `cmd:"" help:"Answer the messages that you have been shown."`
	Send      sendCommand      `cmd:"" help:"Send the owner a message."`
	Receive   receiveCommand   `cmd:"" help:"Print the waiting messages."`
	Dialog    dialogCommand    `cmd:"" help:"Print the conversation so far."`
	Note      noteCommand      `cmd:"" help:"Leave a note for later sessions."`
	Todo      todoCommand      `cmd:"" help:"Add, list, close and remove TODOs."`
	Alert     alertCommand     `cmd:"" help:"Set a dead-man switch."`
	Time      timeCommand      `cmd:"" help:"Print a time in RFC 3339."`
}

const description = `The commands of an agent in a chamber.

Example:

    cryo-agent reply 'The build is green.'
    cryo-agent hibernate --wake '+30 minutes' --summary 'Waiting for review'`

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var g grammar
	return cli.Run(cli.New("cryo-agent", description, &g, args, kong.BindToProvider(g.open)), args, &g)
}

func (g *grammar) open() (*chamber.Agent, error) {
	c, err := chamber.Find(g.Dir)
	if err != nil {
		return nil, err
	}
	if own, _ := chamber.Find(""); os.Getenv(chamber.SessionVariable) != "" && own != c {
		return nil, errors.New("a session works in its own chamber only; leave out --dir")
	}
	return c.Agent(os.Getenv, when.Now())
}
