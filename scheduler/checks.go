package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/session"
)

func (k *Keeper) checkSpec(v *view, name string) (session.CheckSpec, error) {
	saved, err := k.SavedEnv()
	if saved == nil {
		saved = host.Env(os.Environ()).Lasting()
	}
	env := k.workEnv(v, saved)
	return session.CheckSpec{Check: v.Config.Checks[name], Workdir: k.Workdir(v.Config), Env: env, Token: rand.Text(), Redact: redactor(v.Config, env)}, err
}

// runCheck takes one reading. Whether that calls for the agent is policy's to say.
func (w *wake) runCheck(ctx context.Context, v *view, name string) error {
	spec, err := w.checkSpec(v, name)
	if err != nil {
		return err
	}
	// A chamber that cannot keep the reading must not run the check again at once.
	if v.record.Trouble.Count > 0 {
		if err := w.writable(); err != nil {
			return err
		}
	}
	if err := w.backend.Arm(ctx, w.job, when.Now().Add(backstop)); err != nil {
		return err
	}
	reading, err := session.RunCheck(ctx, spec)
	if err != nil {
		return err
	}
	before := v.Checks[name]
	switch v.Checks.Observe(name, spec.Check, reading, v.now()); {
	case !before.HasBaseline(spec.Check):
		w.log(v.now(), "check %q has its baseline (exit %d)", name, reading.Exit)
	case !before.Calls(spec.Check) && v.Checks[name].Calls(spec.Check):
		w.log(v.now(), "check %q calls for the agent (exit %d)", name, reading.Exit)
	}
	return w.Chamber.SaveChecks(v.Checks)
}

// CheckTrial is one run of a check that changes nothing.
type CheckTrial struct {
	Name   string `json:"name"`
	Output string `json:"output"`
	Exit   int    `json:"exit"`
	// Baseline is true if the check has not run before, and WouldWake if this
	// reading would wake the agent.
	Baseline  bool `json:"baseline"`
	WouldWake bool `json:"would_wake"`
}

// TryCheck runs a check as a wake would, with an edit that the next wake would accept.
func (k *Keeper) TryCheck(ctx context.Context, name string) (CheckTrial, error) {
	record, err := k.Entry.Record()
	if err = errors.Join(k.Require(), err); err != nil {
		return CheckTrial{}, err
	}
	if o := k.offer(record); o.err != nil {
		return CheckTrial{}, o.err
	} else if !record.Held && record.Agent == nil {
		record.Settings = o.source
	}
	v, err := k.settle(record)
	if err = errors.Join(err, k.read(v)); err != nil {
		return CheckTrial{}, err
	}
	if _, ok := v.Config.Checks[name]; !ok {
		if len(v.Config.Checks) == 0 {
			return CheckTrial{}, fmt.Errorf("no check is in force; add [checks.%s] to %s, and run `cryo reload`", name, chamber.ConfigFile)
		}
		return CheckTrial{}, fmt.Errorf("there is no check %q; those in force are: %s", name, strings.Join(v.Config.CheckNames(), ", "))
	}
	spec, err := k.checkSpec(v, name)
	if err != nil {
		return CheckTrial{}, err
	}
	reading, err := session.RunCheck(ctx, spec)
	trial := CheckTrial{Name: name, Output: reading.Output, Exit: reading.Exit, Baseline: !v.Checks[name].HasBaseline(spec.Check)}
	v.Checks.Observe(name, spec.Check, reading, v.now())
	trial.WouldWake = v.Checks[name].Calls(spec.Check)
	return trial, err
}
