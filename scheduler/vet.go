package scheduler

import (
	"errors"
	"fmt"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/session"
)

// CheckAgent says why command cannot be run as an agent with env. A program that
// is written with a slash is looked for from dirs.
func CheckAgent(command string, env host.Env, dirs ...string) error {
	parsed, err := session.ParseCommand(command, env)
	if err == nil {
		_, err = parsed.Locate(env, dirs...)
	}
	return err
}

// vet checks all that a session will need of the settings and the environment.
func (k *Keeper) vet(config chamber.Config, env host.Env) (session.Command, error) {
	env = withProvider(env, config)
	command, err := session.ParseCommand(config.Agent, env)
	if err != nil {
		return command, err
	}
	if err := session.CheckWorkdir(k.Workdir(config)); err != nil {
		return command, err
	}
	if _, err := command.Locate(env, k.Chamber.Dir, k.Workdir(config)); err != nil {
		return command, err
	}
	return command, errors.Join(checkBudget(config, command), checkChannels(config))
}

func checkBudget(config chamber.Config, command session.Command) error {
	if config.MaxCostPerDay > 0 && !command.Traits().ReportsCost {
		return fmt.Errorf("max_cost_per_day cannot be kept, because %s reports no cost; remove it from cryo.toml and use max_sessions_per_day", command.Words[0])
	}
	return nil
}
