package systemd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// manager is a connection to the user's systemd.
type manager struct {
	*sd.Conn
	bus *dbus.Conn
}

// unitDir is where the manager looks for the user's units. Its XDG_CONFIG_HOME
// need not be ours.
func (m *manager) unitDir(ctx context.Context) (string, error) {
	var paths []string
	err := m.bus.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
		CallWithContext(ctx, "org.freedesktop.DBus.Properties.Get", 0, "org.freedesktop.systemd1.Manager", "UnitPath").Store(&paths)
	if err != nil {
		return "", err
	}
	if len(paths) == 0 {
		return "", errors.New("the systemd user manager has no unit directory")
	}
	return strings.TrimSuffix(paths[0], ".control"), nil
}

// list returns the loaded units that match pattern and have not ended.
func (m *manager) list(ctx context.Context, pattern string) ([]sd.UnitStatus, error) {
	all, err := m.ListUnitsByPatternsContext(ctx, nil, []string{pattern})
	var live []sd.UnitStatus
	for _, unit := range all {
		if unit.JobId != 0 || unit.ActiveState != "inactive" && unit.ActiveState != "failed" {
			live = append(live, unit)
		}
	}
	return live, err
}

// await queues a job and waits for its result.
func (m *manager) await(ctx context.Context, name string, queue func(chan<- string) (int, error)) error {
	done := make(chan string, 1)
	if _, err := queue(done); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("%s: %s; see `journalctl --user -u '%s'`", name, result, name)
		}
		return nil
	case <-m.bus.Context().Done():
		return fmt.Errorf("%s: %w", name, dbus.ErrClosed)
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", name, ctx.Err())
	}
}

// startTransient starts a unit that has no file, and waits for it if asked to.
func (m *manager) startTransient(ctx context.Context, name string, wait bool, properties ...sd.Property) error {
	// The default dependencies only order a boot and a shutdown, and cost the manager memory.
	properties = append(properties, property("CollectMode", "inactive-or-failed"), property("DefaultDependencies", false))
	queue := func(done chan<- string) (int, error) {
		return m.StartTransientUnitContext(ctx, name, "replace", properties, done)
	}
	if !wait {
		_, err := queue(nil)
		return err
	}
	return m.await(ctx, name, queue)
}

// stop ends a unit that may have gone by itself.
func (m *manager) stop(ctx context.Context, name string, wait bool) (err error) {
	queue := func(done chan<- string) (int, error) { return m.StopUnitContext(ctx, name, "replace", done) }
	if wait {
		err = m.await(ctx, name, queue)
	} else {
		_, err = queue(nil)
	}
	if isError(err, "systemd1.NoSuchUnit") {
		return nil
	}
	return err
}

func isError(err error, name string) bool {
	refusal, ok := errors.AsType[dbus.Error](err)
	return ok && refusal.Name == "org.freedesktop."+name
}

func property(name string, value any) sd.Property {
	return sd.Property{Name: name, Value: dbus.MakeVariant(value)}
}
