package notify

import (
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"cryochamber/e2e/rig"
	"cryochamber/internal/notify/notifytest"
)

func TestOnAFullDiskTheOwnerIsToldAndNothingIsRepeated(t *testing.T) {
	t.Parallel()
	m, web := rig.New(t, rig.Systemd), notifytest.NewWeb(t)
	state := m.Home + "/.local/state"
	must(t, os.MkdirAll(state, 0o700))
	must(t, unix.Mount("tmpfs", state, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { _ = unix.Unmount(state, unix.MNT_DETACH) })
	must(t, os.Mkdir(state+"/chamber", 0o700))
	must(t, os.Symlink(state+"/chamber", m.Path(dir)))

	web.Down.Store(true)
	m.Chamber(dir, list("notify", generic(web)))
	m.Write(dir+"/1.sh", "cryo-agent send queued; rest")
	m.Cryo(dir, "start")
	m.AwaitStatus(dir, "state=sleeping", "session=1")
	m.Eventually(missed(web, 1))
	m.Eventually(func() error { return rig.Hold(300*time.Millisecond, m.NoProcesses) })
	m.Write(dir+"/hello.md", "hello")
	if os.WriteFile(state+"/ballast", make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	web.Down.Store(false)
	must(t, os.Rename(m.Path(dir+"/hello.md"), m.Path(dir+"/messages/inbox/hello.md")))
	told := exactly(bodies(web), "no space left")
	m.Eventually(told)
	must(t, rig.Hold(7*time.Second, told))

	must(t, os.Remove(state+"/ballast"))
	m.Cryo(dir, "wake")
	m.Eventually(exactly(bodies(web), "no space left", "queued", "without a reply", "works again"))
}
