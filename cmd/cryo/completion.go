package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"cryochamber/internal/cli"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string { return cli.Examples("source <(cryo completion bash)") }

// Each script has the shell ask cryo itself, so none goes stale.
var completionScripts = map[string]string{
	"bash": "complete -o default -C cryo cryo\n",
	"zsh": `#compdef cryo
_cryo() {
	local -a found=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" cryo)"})
	compadd -a found || _files
}
if [ "$funcstack[1]" = _cryo ]; then _cryo "$@"; else compdef _cryo cryo; fi
`,
	"fish": "complete -c cryo -a '(env COMP_LINE=(commandline -cp) cryo)'\n",
}

func (c completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

// complete answers a shell that asks for completions, and then exits.
func complete(parser *kong.Kong) {
	if os.Getenv("COMP_LINE") != "" {
		kongplete.Complete(parser)
	}
}
