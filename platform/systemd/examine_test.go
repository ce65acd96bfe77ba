package systemd

import (
	"path/filepath"
	"strings"
	"testing"

	"cryochamber/internal/disk"
)

func TestARefusalShowsTheCommand(t *testing.T) {
	if disk.Exists(filepath.Join("/var/lib/systemd/linger", userName())) {
		t.Skip("systemd lingering is on for this user already")
	}
	// Neither logind nor a user manager answers here.
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+filepath.Join(t.TempDir(), "none"))
	findings, command := new(Backend).Examine(t.Context(), true), "sudo loginctl enable-linger "+userName()
	manager, lingering := findings[0], findings[1]
	if !manager.Fatal || !strings.Contains(manager.Problem, command) || lingering.Fatal || !strings.Contains(lingering.Remedy, command) {
		t.Errorf("%+v", findings)
	}
}
