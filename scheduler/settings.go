package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
)

// offer is cryo.toml as it is now, against the accepted copy.
type offer struct {
	source string
	config chamber.Config
	// err is why the file cannot be accepted.
	err error
	// differs is true if it means something else than the accepted copy.
	differs bool
}

func (o offer) fingerprint() string { return chamber.Fingerprint(o.source) }

func (k *Keeper) offer(record host.Record) offer {
	var o offer
	o.config, o.source, o.err = k.Chamber.ReadConfig()
	if o.err == nil && o.source != record.Settings {
		accepted, _ := chamber.ParseConfig(record.Settings)
		if o.differs = len(Changes(accepted, o.config)) > 0; o.differs {
			o.err = checkChannels(o.config)
		}
	}
	if errors.Is(o.err, fs.ErrNotExist) {
		o.err = fmt.Errorf("%s is gone; `cryo init` writes a new one", k.Chamber.Path(chamber.ConfigFile))
	}
	return o
}

// problem says why the file is not what a wake obeys, if that needs the owner.
func (o offer) problem(record host.Record) string {
	switch {
	case o.err != nil:
		return o.err.Error() + " (the settings that were accepted before stay in force)"
	case o.differs && record.Held:
		return "cryo.toml changed while the agent ran, so the change is not in force; check it, then accept it with `cryo reload`"
	}
	return ""
}

// acceptQuietly accepts an edit that only the owner can have made.
func (k *Keeper) acceptQuietly(record host.Record, o offer) (host.Record, error) {
	if o.err != nil || record.Held && o.differs || !record.Held && o.source == record.Settings {
		return record, nil
	}
	updated, err := k.Entry.Update(func(fresh *host.Record) error {
		if fresh.Settings == record.Settings { // or a reload has come between
			fresh.Settings, fresh.Held = o.source, false
		}
		return nil
	})
	if err == nil && o.differs {
		k.log(k.Now(), "accepted the edited cryo.toml")
	}
	return updated, err
}

// holdEdit notes, as the agent's processes are known to be gone, whether
// cryo.toml has changed since they began.
func (k *Keeper) holdEdit(record *host.Record) {
	if o := k.offer(*record); record.Agent != nil && o.fingerprint() != record.Agent.Settings && (o.err != nil || o.differs) {
		record.Held = true
	}
	record.Agent = nil
}

// Reloaded is what a reload accepted.
type Reloaded struct {
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings"`
}

// Reload accepts cryo.toml as it is now, whoever changed it, and rings the chamber.
// A session under way keeps the settings that it began with.
func (k *Keeper) Reload(ctx context.Context) (Reloaded, error) {
	if err := k.Require(); err != nil {
		return Reloaded{}, err
	}
	record, err := k.Entry.Record()
	if err != nil {
		return Reloaded{}, err
	}
	o := k.offer(record)
	if o.err != nil {
		return Reloaded{}, o.err
	}
	done := Reloaded{[]Change{}, append(overrideWarnings(o.config, record.Overrides), o.config.Warnings...)}
	if record.Dir == "" {
		return done, nil
	}
	accepted, _ := chamber.ParseConfig(record.Settings)
	if done.Changes = Changes(accepted, o.config); o.differs {
		env, _ := k.SavedEnv()
		if _, err := k.vet(withOverrides(o.config, record.Overrides), env); err != nil && record.Active {
			return Reloaded{}, err
		}
		for i, change := range done.Changes {
			hide := redactor(accepted, env).Redact
			done.Changes[i].Old, done.Changes[i].New = hide(change.Old), redactor(o.config, env).Redact(change.New)
		}
		k.log(k.Now(), "the owner accepted the edited cryo.toml")
	}
	return done, k.accept(ctx, o.source, o.differs, func(*host.Record) {})
}

func (k *Keeper) accept(ctx context.Context, source string, differs bool, also func(*host.Record)) error {
	record, err := k.Entry.Update(func(record *host.Record) error {
		if record.Settings, record.Held = source, false; record.Agent != nil {
			record.Agent.Settings = chamber.Fingerprint(source)
		}
		also(record)
		return nil
	})
	if err == nil && differs {
		err = k.Chamber.Update(func(tx *chamber.Tx) error {
			tx.Overrides = chamber.Overrides(record.Overrides)
			// The change may be the cure.
			if tx.Denied = nil; tx.Retry.Failures > 0 {
				tx.Retry.At = time.Time{}
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return k.Ring(ctx)
}

func overrideWarnings(config chamber.Config, o host.Overrides) []string {
	warnings := []string{}
	const remedy = " from `cryo start` overrides cryo.toml; `cryo cancel` forgets it, with the schedule"
	if o.Agent != "" && o.Agent != config.Agent {
		warnings = append(warnings, "--agent"+remedy)
	}
	if withOverrides(config, o).MaxSessionDuration != config.MaxSessionDuration {
		warnings = append(warnings, "--max-session-duration"+remedy)
	}
	return warnings
}

// SetAgent makes command the chamber's agent, in cryo.toml and in force. env is
// used to find it if the chamber has no saved environment.
func (k *Keeper) SetAgent(ctx context.Context, command string, env host.Env) error {
	record, err := k.Entry.Record()
	if err != nil {
		return err
	}
	o := k.offer(record)
	if o.err != nil {
		return o.err
	}
	// Saving would accept, unseen, whatever else the agent has put in the file.
	if o.differs && (record.Held || record.Agent != nil) {
		return errors.New("cryo.toml changed while the agent ran; check it and accept it with `cryo reload` first")
	}
	source, err := chamber.EditConfig(o.source, "agent", command)
	if err != nil {
		return err
	}
	if saved, _ := k.SavedEnv(); saved != nil {
		env = saved
	}
	o.config.Agent = command
	if _, err := k.vet(o.config, env); err != nil {
		return err
	}
	if err := k.Chamber.SaveConfig(source); err != nil {
		return err
	}
	k.log(k.Now(), "the owner changed the agent")
	return k.accept(ctx, source, true, func(record *host.Record) { record.Overrides.Agent = "" })
}
