package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/proc"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

// StartOptions are the inputs of Start and Restart.
type StartOptions struct {
	// Env is saved for every wake, less what belongs to the terminal and the login.
	Env host.Env
	// KeepEnv uses Env only if the chamber has no saved environment yet.
	KeepEnv bool
	// Overrides are laid over those of earlier starts.
	Overrides host.Overrides
	// Backend is the host's own unless it is named.
	Backend string
	// LeaveHost changes no setting of the host's, such as systemd lingering.
	LeaveHost bool
}

// Started is what the owner should know after a start.
type Started struct {
	Backend  string `json:"backend"`
	Agent    string `json:"agent"`
	Timezone string `json:"timezone"`
	// Permits says what the agent may do.
	Permits  string   `json:"permits"`
	Warnings []string `json:"warnings"`
	// Dropped names the variables that were saved before and are not now.
	Dropped []string `json:"dropped"`
}

// Start checks the settings and the agent, installs the chamber's job, and returns
// once the OS has run a wake. It is safe to repeat, and if it fails, a chamber that
// was not started is left so.
func (k *Keeper) Start(ctx context.Context, options StartOptions) (Started, error) {
	return k.start(ctx, options, false)
}

// Restart is Stop and Start. It stops nothing unless the start has been checked.
func (k *Keeper) Restart(ctx context.Context, options StartOptions) (Started, error) {
	return k.start(ctx, options, true)
}

func (k *Keeper) start(ctx context.Context, options StartOptions, stopFirst bool) (Started, error) {
	plan, err := k.planStart(ctx, options)
	if err != nil {
		return Started{}, err
	}
	release, err := k.controlLock().Wait(ctx)
	if err != nil {
		return Started{}, err
	}
	defer release()
	before, err := k.Entry.Record()
	if err != nil {
		return Started{}, err
	}
	if before.Active && (stopFirst || before.Backend != plan.Backend) {
		if err := k.stop(ctx); err != nil {
			return Started{}, err
		}
		if before, err = k.Entry.Record(); err != nil {
			return Started{}, err
		}
	}
	state, err := k.Chamber.State()
	if err != nil {
		return Started{}, err
	}
	savedBefore, _ := k.SavedEnv()
	if err = k.install(ctx, plan, before, release); err != nil && !before.Active {
		release()
		err = errors.Join(err, k.undoStart(context.WithoutCancel(ctx), before, state, savedBefore))
	}
	return plan.Started, err
}

// install carries out the plan. It gives up the control lock before it waits for
// the wake, which needs that lock if the job completes at once.
func (k *Keeper) install(ctx context.Context, plan *startPlan, before host.Record, releaseControl func()) error {
	if err := k.makeDirs(plan.config); err != nil {
		return err
	}
	if err := host.SaveEnv(k.Entry.EnvFile(), plan.env); err != nil {
		return err
	}
	now := when.Now().In(plan.config.Zone(plan.record.TZ))
	var demand host.Demand
	if err := k.Chamber.Update(func(tx *chamber.Tx) error {
		if running := tx.Run != nil && k.Chamber.RunLock().Held(); (tx.Complete || !tx.Asleep) && !running {
			demand = host.Demand{Trigger: policy.ByStart, At: now, MetBy: tx.Session + 1}
		}
		tx.Overrides, tx.Complete = chamber.Overrides(plan.record.Overrides), false
		// Time spent stopped is the owner's doing, and no cause for alarm.
		if tx.Alert != nil && !before.Active {
			tx.Alert.Since, tx.Alert.Planned = now, time.Time{}
		}
		return tx.Adopt()
	}); err != nil {
		return err
	}
	record, err := k.Entry.Update(func(record *host.Record) error {
		p := plan.record
		record.Dir, record.Active, record.Backend, record.Binary, record.TZ = k.Chamber.Dir, true, p.Backend, p.Binary, p.TZ
		record.Settings, record.Held, record.Overrides, record.Trouble = p.Settings, p.Held, p.Overrides, host.Trouble{}
		if demand.Trigger != "" {
			record.Demand = demand
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Read first, since installing can start a wake.
	earlier := k.lastWake()
	if earlier.Alive() && before.Active {
		earlier = proc.ID{} // a wake that is under way is proof enough, and may take the kick itself
	}
	if err := plan.backend.Install(ctx, k.Job(record)); err != nil {
		return err
	}
	k.log(now, "started on %s", record.Backend)
	k.dispatch(ctx)
	if err := plan.backend.Kick(ctx, k.Job(record)); err != nil {
		return err
	}
	releaseControl()
	return k.awaitWake(ctx, earlier, record)
}

// makeDirs also makes the watched directories that lie in the chamber.
func (k *Keeper) makeDirs(config chamber.Config) error {
	_, watched, err := k.Chamber.Watched(config)
	for _, dir := range watched {
		if strings.HasPrefix(dir, k.Chamber.Dir+"/") {
			err = errors.Join(err, disk.MakeDir(dir))
		}
	}
	return errors.Join(err, k.Chamber.MakeDirs())
}

const (
	wakePatience = 60 * time.Second
	// settlePatience bounds the wait for a wake that is busy with a check.
	settlePatience = 2 * time.Second
)

// awaitWake returns once a wake other than earlier has read the chamber, and has
// begun a session or gone back to sleep.
func (k *Keeper) awaitWake(ctx context.Context, earlier proc.ID, record host.Record) error {
	var wake proc.ID
	if !waitFor(ctx, wakePatience, func() bool { wake = k.lastWake(); return wake != earlier && wake.PID != 0 }) {
		return cmp.Or(ctx.Err(), fmt.Errorf("%s did not run `%s wake` within %s; run `cryo doctor`", record.Backend, record.Binary, when.Length(wakePatience)))
	}
	waitFor(ctx, settlePatience, func() bool {
		record, _ = k.Entry.Record()
		return record.Agent != nil || record.Queued() || record.Trouble.Count > 0 || !wake.Alive()
	})
	if record, _ = k.Entry.Record(); record.Trouble.Count > 0 {
		return fmt.Errorf("the first wake could not work: %s", record.Trouble.Cause)
	}
	return nil
}

// waitFor polls, since a file watcher would cost a short command more than that.
func waitFor(ctx context.Context, patience time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(time.Millisecond+time.Since(began)/20, 100*time.Millisecond)):
		}
		if patience > 0 && time.Since(began) > patience {
			return done()
		}
	}
	return true
}

func (k *Keeper) undoStart(ctx context.Context, before host.Record, state chamber.State, env host.Env) error {
	err := k.Stop(ctx)
	_ = k.Chamber.Update(func(tx *chamber.Tx) error { // it may be the chamber that cannot be written
		tx.Overrides, tx.Complete = state.Overrides, state.Complete
		return nil
	})
	if before.Dir == "" {
		return errors.Join(err, k.Entry.Forget())
	}
	return errors.Join(err, host.SaveEnv(k.Entry.EnvFile(), env), k.Entry.Set(func(record *host.Record) { *record = before }))
}
