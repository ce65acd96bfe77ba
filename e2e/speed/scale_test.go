package speed

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/rig"
	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
)

// age gives the chamber ten years of ten sessions a day, with a note from each,
// 10,000 messages and a log of 100 MB.
func (x bench) age(b *testing.B) {
	const sessions, messages = 36_500, 10_000
	began := time.Now().AddDate(-10, 0, 0)
	history := make([]chamber.Session, sessions)
	for i := range history {
		at := began.Add(time.Duration(i) * 144 * time.Minute)
		history[i] = chamber.Session{Session: i + 1, Trigger: "timer", Started: at, Ended: at.Add(time.Minute), Outcome: chamber.Hibernated, Summary: "Looked; nothing new.", Rounds: 1}
	}
	if err := disk.AppendJSON(x.c.Path(chamber.PrivateDir, "history.jsonl"), history...); err != nil {
		b.Fatal(err)
	}
	for i := range messages {
		box := []string{"inbox/archive", "outbox"}[i%2]
		name := began.Add(time.Duration(i) * 8 * time.Hour).Format("2006-01-02T15-04-05")
		x.Write(fmt.Sprintf("%s/messages/%s/%s_m.md", x.dir, box, name), "---\nfrom: someone\nsubject: Hello\n---\n\nA message of ordinary length.\n")
	}
	x.Write(x.dir+"/NOTES.md", "## Keep\n\n- The owner sleeps late.\n\n## Log\n\n"+strings.Repeat("- Looked at the queue, and there was nothing new in it.\n", sessions))
	line := "2020-01-01T00:00:00Z " + strings.Repeat("x", 78) + "\n"
	x.Write(x.dir+"/cryo.log", strings.Repeat(line, 1_000_000))
	x.Run("sync")
}

func kibibytes(b *testing.B, file, field string) float64 {
	data, _ := os.ReadFile(file)
	found := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(data)
	if found == nil {
		b.Fatalf("no %s in %s", field, file)
	}
	n, _ := strconv.ParseFloat(string(found[1]), 64)
	return n
}

// wakeUps counts how often a process has been scheduled.
func wakeUps(pid string) (n float64) {
	data, _ := os.ReadFile("/proc/" + pid + "/status")
	for _, found := range regexp.MustCompile(`ctxt_switches:\s+(\d+)`).FindAllSubmatch(data, -1) {
		count, _ := strconv.ParseFloat(string(found[1]), 64)
		n += count
	}
	return n
}

func BenchmarkThousandChambers(b *testing.B) {
	const chambers = 1000
	limit, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_instances")
	instances, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	rig.Need(b, instances > chambers+100, "fs.inotify.max_user_instances is too low to watch 1,000 chambers")
	m := rig.New(b, rig.Systemd)
	manager := managerOf(m)
	managerKiB := func() float64 { return kibibytes(b, "/proc/"+manager+"/smaps_rollup", "Pss") }
	empty := managerKiB()
	var starts []time.Duration
	for i := range chambers - 1 {
		x := newChamber(m, fmt.Sprintf("c%d", i))
		x.Write(x.dir+"/orders", "exec cryo-agent hibernate --wake '+1 day' --linger 0\n")
		starts = append(starts, x.timed("cryo", "start")(b))
		x.awaitSleep(b, 1)
	}
	m.Eventually(m.NoProcesses)
	rig.Report(b, "cryo-start", map[string]float64{"first-ms": rig.Median(starts[:21]), "last-ms": rig.Median(starts[len(starts)-21:])})
	const span = 20 * time.Second
	before := wakeUps(manager)
	if err := rig.Hold(span, m.NoProcesses); err != nil {
		b.Fatal(err)
	}
	rig.Report(b, "at-rest", map[string]float64{
		"processes":        float64(len(m.Processes())),
		"host-wakeups/min": (wakeUps(manager) - before) / span.Minutes(),
		"KiB/chamber":      (managerKiB() - empty) / (chambers - 1),
	})
	x := newChamber(m, "old")
	x.age(b)
	x.all(b)

	m.PowerOff()
	began := time.Now()
	m.PowerOn()
	m.Eventually(func() error {
		if timers, err := m.Backend.Timers(m); err != nil || len(timers) < chambers {
			return fmt.Errorf("%d timers are armed (%w)", len(timers), err)
		}
		return m.NoProcesses()
	})
	took := time.Since(began)
	manager = managerOf(m)
	rig.Report(b, "boot", map[string]float64{"s": took.Seconds(), "KiB/chamber": (managerKiB() - empty) / chambers})
}

func managerOf(m *rig.Machine) (pid string) {
	m.Run("systemd-run", "--user", "--quiet", "--service-type=oneshot", "sh", "-c", `echo $PPID >"$0"`, m.Path("manager.pid"))
	return strings.TrimSpace(m.Read("manager.pid"))
}

func BenchmarkLoudAgent(b *testing.B) {
	x := newChamber(rig.New(b, rig.Systemd), "loud")
	x.Write(x.dir+"/orders", "yes 'a line of output' | head -c 1000000000\ncp /proc/$PPID/status wake-status\n")
	x.Cryo(x.dir, "start")
	x.awaitSleep(b, 1)
	rig.Report(b, "prints-1GB", map[string]float64{"peak-MiB": kibibytes(b, x.Path(x.dir+"/wake-status"), "VmHWM") / 1024})
}
