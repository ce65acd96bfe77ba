// Package systemd runs jobs as units of the user's systemd.
//
// A job is one template, ID@.service, and every trigger has an instance of its
// own, whose first letter says what it is. Timers and watchers are transient, so
// the manager never has to reload, which takes seconds with many chambers.
package systemd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"strconv"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"cryochamber/units"
)

// The kinds of instance.
const (
	atBoot    = "@boot"
	byTimer   = "@t"
	byWatch   = "@w"
	byKick    = "@k"
	oneMore   = "@l"
	byEvery   = "@e"
	bySocket  = "@s"
	anyReason = "@"
)

// Backend is the user's systemd. The zero value is ready for use.
type Backend struct{ line }

// nonce is short, like all of a name: the manager holds a dozen copies of each.
func nonce() string { return strings.ToLower(rand.Text()[:6]) }

// digest names a unit by its content: a loaded unit does not see its file change.
func digest(job units.Job, more ...string) string {
	hash := fnv.New32a()
	_, _ = fmt.Fprintf(hash, "%q%q", units.Service(job), more)
	return fmt.Sprintf("%08x", hash.Sum32())
}

// ownUnit is the service that this process runs as, if it is one of job's.
func ownUnit(job units.Job) string {
	if name := os.Getenv(units.RingVariable); strings.HasPrefix(name, job.ID+anyReason) {
		return name
	}
	return ""
}

// replace makes sure of the unit that is wanted, if any, and only then stops the
// others that match pattern, so that there is no moment without one.
func (b *Backend) replace(ctx context.Context, pattern string, wanted func(sd.UnitStatus) bool, start func(context.Context, *manager) error) error {
	return b.use(ctx, func(ctx context.Context, m *manager) error {
		live, err := m.list(ctx, pattern)
		if err != nil {
			return err
		}
		var stale []string
		missing := start != nil
		for _, unit := range live {
			if missing && wanted(unit) {
				missing = false
			} else {
				stale = append(stale, unit.Name)
			}
		}
		if missing {
			if err := start(ctx, m); err != nil {
				return err
			}
		}
		for _, name := range stale {
			err = errors.Join(err, m.stop(ctx, name, false))
		}
		return err
	})
}

// Arm starts a new transient timer, then stops the old one.
func (b *Backend) Arm(ctx context.Context, job units.Job, at time.Time) error {
	pattern := job.ID + byTimer + "*.timer"
	if at.IsZero() {
		return b.replace(ctx, pattern, nil, nil)
	}
	// Rounded up, so that the run does not find itself early.
	at = at.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	return b.replace(ctx, pattern,
		func(unit sd.UnitStatus) bool { return instantOf(unit).Equal(at) },
		func(ctx context.Context, m *manager) error {
			name := job.ID + byTimer + strconv.FormatInt(at.UnixMilli(), 36) + "-" + nonce() + ".timer"
			calendar := []struct{ Base, Spec string }{{"OnCalendar", at.UTC().Format("2006-01-02 15:04:05.000 UTC")}}
			return m.startTimer(ctx, name, true, property("TimersCalendar", calendar))
		})
}

func (m *manager) startTimer(ctx context.Context, name string, wait bool, properties ...sd.Property) error {
	return m.startTransient(ctx, name, wait,
		append(properties, property("AccuracyUSec", uint64(1)), property("RemainAfterElapse", false))...)
}

// instantOf reads from a timer's name what it waits for; zero for any other unit.
func instantOf(unit sd.UnitStatus) time.Time {
	_, instance, _ := strings.Cut(unit.Name, byTimer)
	digits, _, _ := strings.Cut(instance, "-")
	millis, err := strconv.ParseInt(digits, 36, 64)
	if err != nil || unit.SubState != "waiting" || unit.JobType == "stop" {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// Kick starts a new instance, which waits for any run under way by itself.
func (b *Backend) Kick(ctx context.Context, job units.Job) error {
	if job.Listen != "" {
		return nil // a connection starts it, and a second server would have no socket
	}
	return b.use(ctx, func(ctx context.Context, m *manager) error {
		_, err := m.StartUnitContext(ctx, job.ID+byKick+nonce()+".service", "replace", nil)
		return err
	})
}

// Inspect asks once for the units of all the jobs.
func (b *Backend) Inspect(ctx context.Context, jobs ...units.Job) ([]units.Status, error) {
	statuses := make([]units.Status, len(jobs))
	return statuses, b.use(ctx, func(ctx context.Context, m *manager) error {
		dir, err := m.unitDir(ctx)
		if err != nil {
			return err
		}
		byID := map[string]*units.Status{}
		for i, job := range jobs {
			statuses[i].Installed = isInstalled(dir, job)
			byID[job.ID] = &statuses[i]
		}
		var live []sd.UnitStatus
		if len(jobs) == 1 {
			live, err = m.list(ctx, jobs[0].ID+anyReason+"*")
		} else {
			// Half of all units are services at rest, and each costs time to send.
			live, err = m.ListUnitsByPatternsContext(ctx, []string{"active", "activating", "deactivating"}, []string{"cryo*"})
		}
		for _, unit := range live {
			id, instance, _ := strings.Cut(unit.Name, anyReason)
			if status := byID[id]; status != nil {
				note(status, anyReason+instance, unit)
			}
		}
		return err
	})
}

func note(status *units.Status, instance string, unit sd.UnitStatus) {
	switch {
	case strings.HasSuffix(instance, ".service"):
		status.Running = status.Running || unit.SubState != "auto-restart"
	case strings.HasPrefix(instance, oneMore):
		status.Running = true
	case strings.HasPrefix(instance, byWatch):
		status.Watching = true
	case strings.HasPrefix(instance, byEvery), strings.HasPrefix(instance, bySocket):
		status.Serving = true
	case !instantOf(unit).IsZero():
		status.Armed = instantOf(unit)
	}
}
