package systemd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"cryochamber/internal/disk"
	"cryochamber/units"
)

// watchedPath is an entry of a path unit's Paths.
type watchedPath struct{ Kind, Path string }

// Watch makes sure of a transient path unit for dirs.
func (b *Backend) Watch(ctx context.Context, job units.Job, dirs []string) error {
	pattern := job.ID + byWatch + "*.path"
	if len(dirs) == 0 {
		return b.replace(ctx, pattern, nil, nil)
	}
	watched := make([]string, len(dirs))
	for i, dir := range dirs {
		watched[i] = dir + "@" + disk.Identity(dir)
	}
	instance := job.ID + byWatch + digest(job, watched...)
	var name string
	err := b.replace(ctx, pattern,
		func(unit sd.UnitStatus) bool {
			name = unit.Name
			return strings.HasPrefix(name, instance) && unit.JobType != "stop"
		},
		func(ctx context.Context, m *manager) error {
			name = instance + "-" + nonce() + ".path"
			return m.startWatcher(ctx, name, dirs)
		})
	if err == nil {
		ringAfterReload(name)
	}
	return err
}

func (m *manager) startWatcher(ctx context.Context, name string, dirs []string) error {
	var paths []watchedPath
	for _, dir := range dirs {
		paths = append(paths, watchedPath{"PathChanged", dir})
	}
	err := m.startTransient(ctx, name, true, property("TriggerLimitIntervalUSec", uint64(0)), property("Paths", paths))
	if isError(err, "DBus.Error.PropertyReadOnly") {
		err = m.startTransient(ctx, name, true, property("Paths", paths)) // before systemd 250 there is no such limit to lift
	}
	if err != nil {
		return fmt.Errorf("%w; if inotify has run out, raise it with `sudo sysctl fs.inotify.max_user_instances=8192`", err)
	}
	return nil
}

// alwaysTrue is the kind of a condition that makes a watcher ring without end.
const alwaysTrue = "PathExists"

// ringAfterReload makes up for the changes that a watcher misses while the manager reloads
// or re-executes. Only then is its file read again, so a line added to that makes it ring
// just then. Settle stops it from ringing on.
func ringAfterReload(watcher string) {
	const addition = "\n[Path]\n" + alwaysTrue + "=/\n"
	path := filepath.Join(runtimeDir(), "systemd", "transient", watcher)
	if content, err := os.ReadFile(path); err != nil || strings.HasSuffix(string(content), addition) {
		return
	}
	file, info, err := disk.Open(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return // the next run tries again
	}
	defer file.Close()
	_, _ = file.WriteString(addition)
	// Or systemctl would tell the owner to reload.
	_ = os.Chtimes(path, time.Time{}, info.ModTime())
}

// Settle arms one more look behind a run that the watcher started, since a path
// unit is deaf until its service has ended. That look also replaces a watcher
// that has been through a reload.
func (b *Backend) Settle(ctx context.Context, job units.Job, _ time.Time) (bool, error) {
	own := ownUnit(job)
	if !strings.HasPrefix(own, job.ID+byWatch) {
		return false, nil
	}
	return false, b.use(context.WithoutCancel(ctx), func(ctx context.Context, m *manager) error {
		// First, or that look could take this watcher for sound.
		if err := m.stopIfReloaded(ctx, strings.TrimSuffix(own, ".service")+".path"); err != nil {
			return err
		}
		soon := []struct {
			Base string
			USec uint64
		}{{"OnActiveSec", 1}}
		// Waiting for a job that is ordered after this run would never end.
		return m.startTimer(ctx, job.ID+oneMore+nonce()+".timer", false, property("TimersMonotonic", soon), sd.PropAfter(own))
	})
}

func (m *manager) stopIfReloaded(ctx context.Context, watcher string) error {
	answer, err := m.GetUnitTypePropertyContext(ctx, watcher, "Path", "Paths")
	if err != nil {
		return err
	}
	var paths []watchedPath
	if err := answer.Value.Store(&paths); err != nil {
		return err
	}
	if !slices.ContainsFunc(paths, func(p watchedPath) bool { return p.Kind == alwaysTrue }) {
		return nil
	}
	return m.stop(ctx, watcher, false)
}
