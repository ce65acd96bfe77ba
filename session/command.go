package session

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"cryochamber/internal/host"
	"cryochamber/session/agents"
)

// Command is the owner's agent command.
type Command struct {
	agents.Agent
	Words []string
}

// ParseCommand splits a command line as a shell would, with env's variables.
func ParseCommand(line string, env host.Env) (Command, error) {
	words, err := shell.Fields(line, env.Get)
	if err == nil && len(words) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		return Command{}, fmt.Errorf("cannot read the agent's command (%w); give one program with its arguments, and put anything more in a script", err)
	}
	return Command{agents.For(words), words}, nil
}

// Locate finds the command's program: on env's PATH or, if it is written with a
// slash, from the first of dirs that has it.
func (c Command) Locate(env host.Env, dirs ...string) (string, error) {
	name := c.Words[0]
	path, err := FindProgram(name, env, dirs...)
	switch {
	case err == nil:
		return path, nil
	case errors.Is(err, os.ErrPermission):
		return "", fmt.Errorf("the agent %s is not executable; run `chmod +x` on it", path)
	case strings.Contains(name, "/"):
		return "", fmt.Errorf("the agent %s does not exist; correct `agent` in cryo.toml", name)
	}
	return "", fmt.Errorf("the agent %q is not on PATH; install it and run `cryo start` from a shell that finds it, or set `agent` in cryo.toml to one that you have (%s)", name, strings.Join(agents.Names(), ", "))
}

// FindProgram is exec.LookPath for another environment than this process's.
func FindProgram(name string, env host.Env, dirs ...string) (string, error) {
	switch {
	case filepath.IsAbs(name):
		dirs = []string{"/"}
	case !strings.Contains(name, "/"):
		dirs = filepath.SplitList(env.Get("PATH"))
	}
	found, err := "", os.ErrNotExist
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() && filepath.IsAbs(path) {
			if info.Mode()&0o111 != 0 {
				return path, nil
			}
			found, err = path, os.ErrPermission
		}
	}
	return found, err
}
