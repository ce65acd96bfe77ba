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
	"sync"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"cryochamber/internal/disk"
	"cryochamber/units"
)

const (
	// callTimeout is long because a manager that starts a thousand chambers is slow.
	callTimeout = 90 * time.Second
	reconnects  = 30

	// The manager sends every signal to every connection, so the runs of a boot would
	// bring it to a halt. Only so many connect at once, and none stays on for long.
	lines        = 8
	linePatience = 5 * time.Minute
	hangUpAfter  = 100 * time.Millisecond
)

// line is a process's connection to the manager. The zero value connects when first used.
type line struct {
	mutex   sync.Mutex
	manager *manager
	callers int
	// free is set while the process has one of the host's lines.
	free func()
	idle *time.Timer
}

// use runs do with the manager, within the time that a call may take.
func (l *line) use(ctx context.Context, do func(context.Context, *manager) error) error {
	l.enter(ctx)
	defer l.leave()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A manager that re-executes, as at an upgrade, drops its connections for a moment.
	for try := 0; ; try++ {
		m, err := l.connection(ctx)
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

func (l *line) enter(ctx context.Context) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.callers++; l.idle != nil {
		l.idle.Stop()
	}
	// The owner's commands go first: they are few, and may be waiting for a run to end.
	if l.free == nil && os.Getenv(units.RingVariable) != "" {
		ctx, cancel := context.WithTimeout(ctx, linePatience)
		defer cancel()
		// A run that gets none calls all the same.
		l.free, _ = disk.Pool{Prefix: filepath.Join(runtimeDir(), "cryo", "line"), Size: lines}.Wait(ctx)
	}
}

func (l *line) leave() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.callers--; l.callers == 0 {
		l.idle = time.AfterFunc(hangUpAfter, l.hangUp)
	}
}

func (l *line) hangUp() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.callers > 0 {
		return
	}
	if l.manager != nil {
		l.manager.Close()
	}
	if l.free != nil {
		l.free()
	}
	l.manager, l.free = nil, nil
}

func (l *line) connection(ctx context.Context) (m *manager, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.manager == nil || !l.manager.Connected() {
		l.manager, err = connect(ctx)
	}
	return l.manager, err
}

// lost reports whether err came from the connection going away.
func (m *manager) lost(err error) bool {
	return !m.Connected() || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF)
}

// runtimeDir is also right under su and cron, which do not set XDG_RUNTIME_DIR or
// pass on another user's.
func runtimeDir() string {
	var stat syscall.Stat_t
	if dir := os.Getenv("XDG_RUNTIME_DIR"); syscall.Stat(dir, &stat) == nil && int(stat.Uid) == os.Getuid() {
		return dir
	}
	return "/run/user/" + strconv.Itoa(os.Getuid())
}

// connect uses the manager's own socket, which is there on servers that have no session bus.
func connect(ctx context.Context) (*manager, error) {
	address := "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(runtimeDir(), "systemd", "private"))
	bus, err := dbus.Dial(address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = bus.Close() })()
	if err := bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err != nil {
		return nil, errors.Join(err, bus.Close())
	}
	// One connection for calls and signals: this socket sends every signal to each.
	conn, err := sd.NewConnection(func() (*dbus.Conn, error) { return bus, nil })
	return &manager{conn, bus}, err
}
