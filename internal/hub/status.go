package hub

import (
	"context"
	"fmt"
	"os"
	"reflect"

	"cryochamber/internal/host"
)

// Status is what `cryohub status` reports.
type Status struct {
	// State is stopped, listening (the OS holds the socket), running or foreground.
	State        string `json:"state"`
	URL          string `json:"url"`
	Backend      string `json:"backend"`
	Public       bool   `json:"public"`
	ChamberRoot  string `json:"chamber_root"`
	DefaultAgent string `json:"default_agent"`
	// Console is "embedded" or a directory.
	Console      string   `json:"console"`
	SettingsFile string   `json:"settings_file"`
	Problems     []string `json:"problems"`
	Warnings     []string `json:"warnings"`
}

// Status asks the OS about the hub, without starting it.
func (h Hub) Status(ctx context.Context) (Status, error) {
	setup, err := h.Setup()
	if err != nil {
		return Status{}, err
	}
	status := Status{
		State: "stopped", URL: setup.URL(), Backend: setup.Backend, Public: setup.Public,
		ChamberRoot: setup.ChamberRoot, DefaultAgent: setup.DefaultAgent, Console: setup.consoleSource(),
		SettingsFile: h.Host.SettingsFile(), Problems: []string{}, Warnings: []string{},
	}
	switch running := h.runLock().Held(); {
	case running && setup.Backend == "":
		status.State = "foreground"
	case running:
		status.State = "running"
	case setup.Backend == "":
		return status, nil
	default:
		if err := h.checkListening(ctx, setup); err != nil {
			status.Problems = append(status.Problems, err.Error())
		} else {
			status.State = "listening"
		}
	}
	env, err := host.LoadEnv(h.envFile())
	status.Warnings = append(status.Warnings, setup.warnings(env)...)
	if now, err := h.Host.Settings(); err != nil {
		status.Warnings = append(status.Warnings, err.Error())
	} else if edited := (Setup{Settings: now}); edited.resolve(ctx) != nil || !sameForHub(edited.Settings, setup.Settings) {
		status.Warnings = append(status.Warnings, "cryohub.toml has changed; `cryohub restart` accepts it")
	}
	return status, err
}

func sameForHub(a, b host.Settings) bool {
	a.MaxConcurrentSessions = b.MaxConcurrentSessions // wakes read that one for themselves
	return reflect.DeepEqual(a, b)
}

func (h Hub) checkListening(ctx context.Context, setup Setup) error {
	backend, err := h.backend(setup)
	if err != nil {
		return err
	}
	seen, err := backend.Inspect(ctx, h.job(setup))
	switch {
	case err != nil:
		return err
	case !seen[0].Serving:
		return fmt.Errorf("the hub was started, but nothing holds %s for it; run `cryohub start`", setup.Address)
	}
	if _, err := os.Stat(setup.Binary); err != nil {
		return fmt.Errorf("%s is gone; run `cryohub start`", setup.Binary)
	}
	return nil
}
