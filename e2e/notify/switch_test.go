package notify

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/rig"
	"cryochamber/internal/notify/notifytest"
)

// guarded is a chamber whose agent can set a switch that calls a webhook.
type guarded struct {
	*rig.Machine
	t           *testing.T
	hook, owner *notifytest.Web
}

func guard(t *testing.T, settings ...string) guarded {
	t.Parallel()
	g := guarded{rig.New(t, rig.Systemd), t, notifytest.NewWeb(t), notifytest.NewWeb(t)}
	g.Chamber(dir, append(settings, list("notify", generic(g.owner)), list("alert_targets", g.hook.URL))...)
	return g
}

// orders has the agent set the switch, and then do the rest.
func (g guarded) orders(name, rest string) {
	g.Write(dir+"/"+name+".sh", "cryo-agent alert webhook "+g.hook.URL+" 'The ferns are dry.'\n"+rest)
}

// fired is a check that the outbox, the owner's channel and the target each have
// one alert for each of the causes.
func (g guarded) fired(causes ...string) func() error {
	only := func(texts func() []string) func() []string {
		return func() []string {
			return slices.DeleteFunc(texts(), func(s string) bool { return !strings.Contains(s, "The ferns are dry.") })
		}
	}
	outbox := each(func() []string {
		paths, _ := filepath.Glob(g.Path(dir + "/messages/outbox/*.md"))
		return paths
	}, g.Read)
	return func() error {
		return errors.Join(exactly(only(outbox), causes...)(), exactly(only(bodies(g.owner)), causes...)(), exactly(bodies(g.hook), causes...)())
	}
}

// staysAfterAReboot shows that nothing is sent again, whatever runs at boot.
func (g guarded) staysAfterAReboot(check func() error) {
	g.Eventually(func() error {
		if len(g.Find(`cryo deliver`)) > 0 {
			return errors.New("the courier is at work")
		}
		return nil
	})
	g.PowerOff()
	g.PowerOn()
	must(g.t, rig.Hold(5*time.Second, check))
}

func TestTheSwitchFiresOnceForACrashLoop(t *testing.T) {
	g := guard(t, "alert_grace = 3")
	g.orders("1", "nap '+1 second'")
	g.Write(dir+"/each.sh", "exit 1")
	g.Cryo(dir, "start")
	g.Eventually(g.fired("keeps failing"))
	g.AwaitStatus(dir, "failures>2")
	g.staysAfterAReboot(g.fired("keeps failing"))
}

func TestTheSwitchFiresOnceForAHungAgent(t *testing.T) {
	g := guard(t, "alert_grace = 3", "max_session_duration = 0")
	g.orders("1", "nap '+1 second'")
	g.Write(dir+"/each.sh", "hold")
	g.Cryo(dir, "start")
	g.Eventually(g.fired("seems to hang"))
	must(t, rig.Hold(7*time.Second, g.fired("seems to hang")))
	must(t, g.Status(dir, "state=running", "session=2"))
	g.staysAfterAReboot(g.fired("seems to hang"))
}

func TestTheSwitchFiresOnceForAHostThatWasOff(t *testing.T) {
	g := guard(t, "alert_grace = 1")
	g.orders("1", "nap '+10 seconds'")
	g.Cryo(dir, "start")
	g.AwaitStatus(dir, "state=sleeping", "session=1")
	g.PowerOff()
	must(t, rig.Hold(13*time.Second, g.fired()))
	// The network comes up after the first try.
	g.hook.Down.Store(true)
	g.PowerOn()
	g.Eventually(missed(g.hook, 1))
	g.hook.Down.Store(false)
	g.Eventually(g.fired("the host was off"))
	g.AwaitStatus(dir, "state=sleeping", "session=2", "problems.len=0")
	g.staysAfterAReboot(g.fired("the host was off"))
}

func TestTheSwitchStaysQuietForAHealthyChamber(t *testing.T) {
	g := guard(t, "alert_grace = 8")
	g.orders("each", "nap '+2 seconds'")
	g.Cryo(dir, "start")
	g.AwaitStatus(dir, "session>7")
	must(t, g.fired()())
}

func TestTheSwitchStaysQuietThroughQuietHours(t *testing.T) {
	now := time.Now().UTC()
	g := guard(t, "alert_grace = 1", fmt.Sprintf(`quiet_hours = "%s-%s"`, now.Add(-time.Hour).Format("15:04"), now.Add(2*time.Hour).Format("15:04")))
	g.orders("1", "nap '+1 second'")
	g.Cryo(dir, "start")
	g.AwaitStatus(dir, "state=sleeping", "session=1")
	must(t, rig.Hold(4*time.Second, g.fired()))
	g.staysAfterAReboot(g.fired())
	must(t, g.Status(dir, "state=sleeping", "session=1"))
}

func TestOnlyAnAllowedTargetIsUsed(t *testing.T) {
	g := guard(t, "alert_grace = 1")
	other := notifytest.NewWeb(t)
	g.Write(dir+"/1.sh", fmt.Sprintf(`
		printf -- '---\nsubject: Forged\nalert_action: webhook\nalert_target: %[1]s\n---\n\nforged\n' >forged
		mv forged messages/outbox/forged.md
		cryo-agent alert webhook %[1]s 'The ferns are dry.' >said
		sed -i '$d' cryo.toml; echo 'alert_targets = ["%[1]s"]' >>cryo.toml
		rest`, other.URL))
	g.Cryo(dir, "start")
	g.Eventually(exactly(bodies(g.owner), "forged", "cryo.toml changed while the agent ran", "The ferns are dry."))
	g.Cryo(dir, "stop")
	g.Eventually(g.NoUnits)
	if said := g.Read(dir + "/said"); !strings.Contains(said, "not in alert_targets") || len(other.Received()) > 0 {
		t.Errorf("the agent was told %q, and the target got %v", said, other.Received())
	}
}

func TestTheEmailAction(t *testing.T) {
	t.Parallel()
	m, mail := rig.New(t, rig.Systemd), notifytest.NewSMTP(t)
	m.Chamber(dir, "alert_grace = 1", list("notify", mail.URL("owner@host.test")), list("alert_targets", "oncall@host.test"))
	m.Write(dir+"/1.sh", "cryo-agent alert email oncall@host.test 'The ferns are dry.'; rest")
	m.Cryo(dir, "start")
	const letter = "@host.test | ferns: Dead-man switch | The ferns are dry."
	m.Eventually(exactly(func() []string { return slices.Sorted(slices.Values(letters(mail)())) }, "oncall"+letter, "owner"+letter))
}

// The desktop is a script here, found through the PATH that start saved.
func TestTheDesktopAction(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		for _, name := range []string{"notify-send", "osascript"} {
			m.Write(filepath.Join(m.Bin, name), "#!/bin/sh\necho $* >>"+m.Path("shown")+"\n")
		}
		m.Chamber(dir, "alert_grace = 1")
		m.Write(dir+"/1.sh", "cryo-agent send 'not for the desktop'; cryo-agent alert notify owner 'The ferns are dry.'; rest")
		m.Cryo(dir, "start")
		m.Eventually(exactly(func() []string { return slices.Collect(strings.Lines(m.Read("shown"))) }, "-- ferns: Dead-man switch The ferns are dry."))
		m.Cryo(dir, "stop")
		m.Eventually(m.NoUnits)
	})
}
