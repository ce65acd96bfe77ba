package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/hub/site"
	"cryochamber/platform"
	"cryochamber/scheduler"
	"cryochamber/units"
)

// ServeCommand is the word after `cryohub` with which the OS starts the hub.
const ServeCommand = "serve"

var errForeground = errors.New("a hub is running in the foreground; end it there with Ctrl-C")

// forHub rewords advice that was written for a chamber.
var forHub = strings.NewReplacer("`cryo start`", "`cryohub start`", "`agent` in cryo.toml", "the default agent")

// checkAgent says why command cannot be the default agent.
func checkAgent(command string, env host.Env) error {
	if err := scheduler.CheckAgent(command, env); err != nil {
		return errors.New(forHub.Replace(err.Error()))
	}
	return nil
}

func (h Hub) job(setup Setup) units.Job {
	return units.Job{
		// Two state directories under one service manager are two hubs.
		ID:          "cryohub-" + chamber.Fingerprint(h.Host.StateDir())[:8],
		Description: "Cryochamber hub",
		Command:     []string{setup.Binary, ServeCommand},
		Env:         h.Host.JobEnv(),
		Listen:      setup.Address,
	}
}

func (h Hub) backend(setup Setup) (platform.Backend, error) {
	return platform.Open(setup.Backend, h.Host.StateDir())
}

// proposal is a setup that has passed its checks and is not stored yet.
type proposal struct {
	Setup
	old     Setup
	changed map[string]any
	env     host.Env
}

func (h Hub) propose(ctx context.Context, flags Flags) (p proposal, err error) {
	if p.old, err = h.Setup(); err != nil {
		return p, err
	}
	if p.old.Backend == "" && h.runLock().Held() {
		return p, errForeground
	}
	if p.Settings, err = h.Host.Settings(); err != nil {
		return p, err
	}
	if flags.Idle < 0 {
		return p, errors.New("--idle cannot be negative")
	}
	p.changed, p.env = flags.apply(&p.Settings), host.Env(os.Environ()).Lasting()
	p.Idle = cmp.Or(flags.Idle, p.old.Idle, DefaultIdle)
	if err := p.resolve(ctx); err != nil {
		return p, err
	}
	if flags.DefaultAgent != "" {
		err = checkAgent(flags.DefaultAgent, p.env)
	}
	return p, err
}

func (h Hub) accept(p proposal) error {
	for _, key := range slices.Sorted(maps.Keys(p.changed)) {
		if err := h.Host.SetSetting(key, p.changed[key]); err != nil {
			return err
		}
	}
	if err := host.SaveEnv(h.envFile(), p.env); err != nil {
		return err
	}
	return disk.WriteJSON(h.setupFile(), p.Setup)
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("another program listens on %s; choose another port with --port", address)
	} else if err != nil {
		return nil, fmt.Errorf("%w; choose another --host or --port", err)
	}
	return listener, nil
}

func checkFree(ctx context.Context, address string) error {
	listener, err := listen(ctx, address)
	if err != nil {
		return err
	}
	return listener.Close()
}

// Start accepts the settings and the environment, and has the OS hold the socket.
// It replaces a hub that is there, but only once the new one has passed its
// checks. It returns what limits the hub on this host.
func (h Hub) Start(ctx context.Context, flags Flags) (setup Setup, warnings []string, err error) {
	p, err := h.propose(ctx, flags)
	if err != nil {
		return setup, nil, err
	}
	p.Backend = platform.Detect()
	if p.Binary, err = scheduler.OwnPath(); err != nil {
		return setup, nil, err
	}
	backend, err := h.backend(p.Setup)
	if err != nil {
		return setup, nil, err
	}
	limits, err := platform.Limits(ctx, backend, true)
	if err != nil {
		return setup, nil, err
	}
	for _, limit := range limits {
		warnings = append(warnings, forHub.Replace(limit))
	}
	if p.Port != p.old.Port {
		if err := checkFree(ctx, p.Address); err != nil {
			return setup, nil, err
		}
	}
	if _, err := h.Stop(ctx); err != nil {
		return setup, nil, err
	}
	if err := checkFree(ctx, p.Address); err != nil {
		return setup, nil, err
	}
	if err := h.accept(p); err != nil {
		return setup, nil, err
	}
	if err := backend.Install(ctx, h.job(p.Setup)); err != nil {
		_, undoErr := h.Stop(ctx)
		return setup, nil, errors.Join(err, undoErr)
	}
	return p.Setup, append(warnings, p.warnings(p.env)...), nil
}

func (s Setup) warnings(env host.Env) (warnings []string) {
	if !(site.Site{Dir: s.ConsoleDir}).Ready() {
		warnings = append(warnings, fmt.Sprintf("the console (%s) has no index.html, so only the API works", s.consoleSource()))
	}
	if address, err := netip.ParseAddrPort(s.Address); err == nil && !address.Addr().IsLoopback() {
		warnings = append(warnings, "tokens cross the network unencrypted; outside a VPN, put a reverse proxy with TLS in front")
	}
	if err := checkAgent(s.DefaultAgent, env); err != nil {
		warnings = append(warnings, "default_agent: "+err.Error())
	}
	return warnings
}

func (s Setup) consoleSource() string { return cmp.Or(s.ConsoleDir, "embedded") }

// Foreground is Start without the OS: it serves until ctx ends. ready is called once it listens.
func (h Hub) Foreground(ctx context.Context, flags Flags, ready func(Setup, []string) error) error {
	p, err := h.propose(ctx, flags)
	if err != nil {
		return err
	}
	if p.old.Backend != "" {
		return errors.New("the hub is started already; run `cryohub stop` first")
	}
	listener, err := listen(ctx, p.Address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := h.accept(p); err != nil {
		return err
	}
	if err := ready(p.Setup, p.warnings(p.env)); err != nil {
		return err
	}
	return h.serve(ctx, listener, 0)
}

// Stop ends the hub and takes it from the OS. It reports whether it was started.
func (h Hub) Stop(ctx context.Context) (bool, error) {
	var setup Setup
	if _, err := disk.ReadJSON(h.setupFile(), &setup); err != nil {
		return false, err
	}
	if setup.Backend == "" {
		if h.runLock().Held() {
			return false, errForeground
		}
		return false, nil
	}
	backend, err := h.backend(setup)
	if err == nil {
		err = backend.Remove(ctx, h.job(setup))
	}
	if err != nil {
		return true, err
	}
	setup.Backend = ""
	return true, disk.WriteJSON(h.setupFile(), setup)
}
