package systemd

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"

	"cryochamber/internal/disk"
	"cryochamber/units"
)

// Present reports whether the host was booted with systemd, as sd_booted(3) does.
func Present() bool { return disk.Exists("/run/systemd/system") }

// Examine checks the manager and systemd lingering, which fix turns on.
func (b *Backend) Examine(ctx context.Context, fix bool, _ ...string) []units.Finding {
	lingering := units.Finding{Name: "systemd lingering"}
	tries := 1
	if !disk.Exists(filepath.Join("/var/lib/systemd/linger", userName())) {
		if fix && enableLingering(ctx) == nil {
			tries = 100 // logind may only now be starting the manager
		} else {
			lingering.Problem = "systemd lingering is off, so nothing wakes after you log out, or after a reboot until you log in"
			lingering.Remedy = "run `" + lingerCommand() + "`"
		}
	}
	reach := func() error {
		return b.use(ctx, func(ctx context.Context, m *manager) error {
			_, err := m.unitDir(ctx)
			return err
		})
	}
	err := reach()
	for ; err != nil && tries > 1 && ctx.Err() == nil; tries-- {
		time.Sleep(100 * time.Millisecond)
		err = reach()
	}
	manager := units.Finding{Name: "manager"}
	if err != nil {
		manager.Problem, manager.Fatal = err.Error(), true
	}
	return []units.Finding{manager, lingering}
}

// enableLingering calls logind itself: go-systemd's login1 lacks this method.
func enableLingering(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	bus, err := dbus.ConnectSystemBus(dbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close()
	const on, askPassword = true, false
	return bus.Object("org.freedesktop.login1", "/org/freedesktop/login1").
		CallWithContext(ctx, "org.freedesktop.login1.Manager.SetUserLinger", 0, uint32(os.Getuid()), on, askPassword).Err
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}

func lingerCommand() string { return "sudo loginctl enable-linger " + userName() }

func managerRemedy() string {
	return fmt.Sprintf("start it with `%s`, or set CRYO_NO_SERVICE=1 to do without systemd", lingerCommand())
}
