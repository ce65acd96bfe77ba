package systemd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// callTimeout is long because a manager that starts a thousand chambers is slow.
const callTimeout = 90 * time.Second

const reconnects = 30

// manager is a connection to the user's systemd.
type manager struct {
	*sd.Conn
	bus *dbus.Conn
}

// use runs do with the manager, within the time that a call may take.
func (b *Backend) use(ctx context.Context, do func(context.Context, *manager) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A manager that re-executes, as at an upgrade, drops its connections for a moment.
	for try := 0; ; try++ {
		m, err := b.connection(ctx)
		if err != nil {
			if try == 0 && errors.Is(err, fs.ErrNotExist) || try == reconnects {
				return fmt.Errorf("cannot reach your systemd user manager (%w); %s", err, managerRemedy())
			}
		} else if err = do(ctx, m); err == nil || try == reconnects || !m.lost(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (b *Backend) connection(ctx context.Context) (m *manager, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.manager == nil || !b.manager.Connected() {
		b.manager, err = connect(ctx)
	}
	return b.manager, err
}

// lost reports whether err came from the connection going away.
func (m *manager) lost(err error) bool {
	return !m.Connected() || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF)
}

// connect uses the manager's own socket: it is there on servers that have no
// session bus, and under su and cron, which do not set XDG_RUNTIME_DIR.
func connect(ctx context.Context) (*manager, error) {
	uid := strconv.Itoa(os.Getuid())
	runtimeDir := os.Getenv("XDG_RUNTIME_DIR")
	if info, err := os.Stat(runtimeDir); err != nil || !ownedByUser(info) {
		runtimeDir = "/run/user/" + uid
	}
	address := "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(runtimeDir, "systemd", "private"))
	bus, err := dbus.Dial(address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = bus.Close() })()
	if err := bus.Auth([]dbus.Auth{dbus.AuthExternal(uid)}); err != nil {
		return nil, errors.Join(err, bus.Close())
	}
	// One connection for calls and signals: this socket sends every signal to each.
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) { return bus, nil })
	return &manager{conn, bus}, err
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
