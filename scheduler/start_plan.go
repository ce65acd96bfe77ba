package scheduler

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/platform"
	"cryochamber/session/agents"
)

// startPlan is a start that has been checked and has changed nothing yet.
type startPlan struct {
	Started
	// record has the fields that the start sets.
	record  host.Record
	env     host.Env
	config  chamber.Config
	backend platform.Backend
}

func (k *Keeper) planStart(ctx context.Context, options StartOptions) (*startPlan, error) {
	if err := k.Require(); err != nil {
		return nil, err
	}
	record, err := k.Entry.Record()
	if err != nil {
		return nil, err
	}
	state, err := k.Chamber.State()
	if err != nil {
		return nil, err
	}
	if _, err := k.Chamber.Todos(); err != nil {
		return nil, err
	}
	// The original's daemon takes none of our locks, so two agents would run.
	if daemon, err := new(net.Dialer).DialContext(ctx, "unix", k.Chamber.Path(chamber.PrivateDir, "cryo.sock")); err == nil {
		_ = daemon.Close()
		return nil, errors.New("the Rust original's daemon still runs this chamber; stop it first")
	}
	if _, err := k.Host.Settings(); err != nil {
		return nil, err
	}
	o := k.offer(record)
	if o.err != nil {
		return nil, o.err
	}
	plan := &startPlan{record: record, env: options.Env.Lasting()}
	plan.Warnings, plan.Dropped = slices.Clone(o.config.Warnings), []string{}
	// What the agent may have written waits for a reload, which shows it.
	if plan.config = o.config; o.differs && (record.Held || record.Agent != nil && record.Agent.Settings != o.fingerprint()) {
		plan.record.Held = true
		plan.Warnings = append(plan.Warnings, o.problem(plan.record))
		if plan.config, err = chamber.ParseConfig(record.Settings); err != nil {
			return nil, err
		}
	} else {
		plan.record.Settings, plan.record.Held = o.source, false
	}
	overrides := &plan.record.Overrides
	if record.Dir == "" {
		*overrides = host.Overrides(state.Overrides) // a moved chamber brings its own
	}
	overrides.Agent, overrides.MaxSeconds = cmp.Or(options.Overrides.Agent, overrides.Agent), cmp.Or(options.Overrides.MaxSeconds, overrides.MaxSeconds)
	if options.Overrides == (host.Overrides{}) {
		plan.Warnings = append(plan.Warnings, overrideWarnings(plan.config, *overrides)...)
	}
	plan.config = withOverrides(plan.config, *overrides)
	if saved, _ := k.SavedEnv(); saved != nil && options.KeepEnv {
		plan.env = saved
	} else {
		kept := plan.env.Names()
		plan.Dropped = slices.DeleteFunc(saved.Names(), func(name string) bool { return slices.Contains(kept, name) })
	}
	if err := k.planAgent(plan); err != nil {
		return nil, err
	}
	return plan, k.planBackend(ctx, plan, options)
}

func (k *Keeper) planAgent(plan *startPlan) error {
	config := plan.config
	command, err := k.vet(config, plan.env)
	if err != nil {
		return err
	}
	self, err := OwnPath()
	if err != nil {
		return err
	}
	if plan.record.Binary, err = Sibling(wakeProgram, self, plan.env); err != nil {
		return err
	}
	if _, err := Sibling(agentProgram, plan.record.Binary, plan.env); err != nil {
		return err
	}
	plan.record.TZ = plan.env.Get("TZ")
	plan.Agent, plan.Timezone = redactor(config, plan.env).Redact(config.Agent), config.Zone(plan.record.TZ).String()
	plan.Permits = command.Permits(agents.Options{
		Command: command.Words, Env: withProvider(plan.env, config), Chamber: k.Chamber.Dir, Workdir: k.Workdir(config), Allow: config.Allow, Network: config.Network,
	})
	if !disk.Exists(k.Chamber.Path(chamber.PlanFile)) {
		plan.Warnings = append(plan.Warnings, "there is no plan.md, so the agent has no brief; `cryo init` writes one to fill in")
	}
	if len(config.Notify) == 0 && !plan.record.Chat {
		plan.Warnings = append(plan.Warnings, "nothing can reach you: messages, notices and alerts stay in the outbox until you run `cryo receive`; set `notify` in cryo.toml, or use `cryo-zulip`")
	}
	return nil
}

func (k *Keeper) planBackend(ctx context.Context, plan *startPlan, options StartOptions) (err error) {
	plan.Backend = cmp.Or(options.Backend, platform.Detect())
	if options.KeepEnv && plan.record.Backend != "" {
		plan.Backend = plan.record.Backend // it came with the environment
	}
	plan.record.Backend = plan.Backend
	if plan.backend, err = k.Backend(plan.record); err != nil {
		return err
	}
	limits, err := platform.Limits(ctx, plan.backend, !options.LeaveHost, k.Chamber.Dir, k.Workdir(plan.config))
	plan.Warnings = append(plan.Warnings, limits...)
	return err
}
