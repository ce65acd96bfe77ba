// Package launchsim stands in for launchd on Linux. It reads real plists and runs
// real processes, behind a fake launchctl, on a clock that tests move.
//
// It is written from Apple's manuals, launchd's last open source and field
// reports. What those leave open is a field of [Switches].
//
// Binaries built with the simclock tag read the time here and wait here. The
// clock stands still while any job is at work, and otherwise goes from one event
// to the next, so a day passes in moments and a loaded machine makes nothing
// late. It follows that the time that a real Mac takes to start a process is not
// in any figure measured on it.
package launchsim

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cryochamber/e2e/rig"
)

// Switches choose between behaviours that only a Mac could tell apart.
type Switches struct {
	// OtherCodes uses the other reported exit codes for an unknown job and a missing domain.
	OtherCodes bool
	// BootoutKillsAll also ends descendants that left the job's process group.
	BootoutKillsAll bool
	// WithholdsRunAtLoad holds back the start at load until something else asks for one.
	WithholdsRunAtLoad bool
	// ThrottlesKickstart applies the ten seconds between starts to kickstart too.
	ThrottlesKickstart bool
	// StaleZone keeps the time zone of the last boot.
	StaleZone bool
	// DSTFirings is how often a calendar entry fires in a repeated hour: 0, 1 or 2.
	// With 0, one in a skipped hour does not fire either.
	DSTFirings int
	// SleepLosesCalendar drops the firings that fell into a sleep.
	SleepLosesCalendar bool
	// RunLosesEvents drops calendar and watch events that come while the job runs.
	RunLosesEvents bool
	// NoisyWatch reports edits and subdirectories too, and starts the job once for nothing.
	NoisyWatch bool
	// MissingPathIsDead never reports on a path that was not there at the load.
	MissingPathIsDead bool
	// HiddenFilesQueue counts dot-files and subdirectories in a queue directory.
	HiddenFilesQueue bool
	// SticksAfterSetupError never again starts a job that once could not be started.
	SticksAfterSetupError bool
}

// Kind and Harsh set every switch, each the other way.
var (
	Kind  = Switches{DSTFirings: 1}
	Harsh = Switches{
		OtherCodes: true, BootoutKillsAll: true, WithholdsRunAtLoad: true, ThrottlesKickstart: true,
		StaleZone: true, SleepLosesCalendar: true, RunLosesEvents: true, NoisyWatch: true,
		MissingPathIsDead: true, HiddenFilesQueue: true, SticksAfterSetupError: true,
	}
)

// Mixed sets each switch by the toss of a seeded coin.
func Mixed(seed uint64) (s Switches) {
	random := rand.New(rand.NewPCG(seed, seed))
	for _, field := range reflect.ValueOf(&s).Elem().Fields() {
		if field.Kind() == reflect.Bool {
			field.SetBool(random.IntN(2) == 1)
		}
	}
	s.DSTFirings = random.IntN(3)
	return s
}

// Mac is a machine whose service manager is the simulator.
type Mac struct {
	*rig.Machine
	Switches

	t    testing.TB
	mu   sync.Mutex
	poke chan struct{}
	rand *rand.Rand
	log  *os.File

	clock
	on, headless bool
	zone         *time.Location // the system's
	calendarZone *time.Location // launchd's
	jobs         map[string]*job
	disabled     map[string]bool
	guarded      string
	deaf         bool
	faults       func(Call) Fault

	agents        map[string]string // the plists in LaunchAgents, as last seen
	notifications int
	signalled     []string
	starts        map[string]int
}

// Main is [rig.Main] for suites that use the simulator.
func Main(m *testing.M, programs ...string) {
	if err := os.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -tags=simclock"); err != nil {
		panic(err)
	}
	if runtime.GOOS == "linux" {
		programs = append(programs, "./e2e/launchsim/launchctl")
	}
	rig.Main(m, programs...)
}

// New boots a Mac with its user logged in at the screen. Its clock starts on a
// whole hour of tomorrow, in UTC.
func New(t testing.TB, switches Switches) *Mac {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the launchd simulator runs on Linux")
	}
	mac := &Mac{
		Switches: switches, t: t, poke: make(chan struct{}, 1), rand: rand.New(rand.NewPCG(1, 2)),
		zone: time.UTC, jobs: map[string]*job{}, disabled: map[string]bool{}, starts: map[string]int{},
	}
	mac.wall = time.Now().Add(25 * time.Hour).Truncate(time.Hour).UTC()
	rig.New(t, rig.Backend{
		Name: "launchd", Env: []string{"CRYO_BACKEND=launchd"},
		Boot: mac.boot, Halt: mac.halt,
		Units:  func(*rig.Machine) ([]string, error) { return mac.leftovers() },
		Timers: func(*rig.Machine) ([]string, error) { return mac.Timers(), nil },
	})
	return mac
}

// Each runs test as a parallel subtest on a Kind and on a Harsh Mac.
func Each(t *testing.T, test func(*testing.T, *Mac)) {
	t.Helper()
	for name, switches := range map[string]Switches{"kind": Kind, "harsh": Harsh} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, switches))
		})
	}
}

// locked runs f and then has the driver look at what changed.
func (m *Mac) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
	select {
	case m.poke <- struct{}{}:
	default:
	}
}

func get[T any](m *Mac, f func() T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return f()
}

func (m *Mac) logf(format string, args ...any) {
	_, _ = fmt.Fprintln(m.log, m.wall.Format("01-02 15:04:05.000"), strings.ReplaceAll(fmt.Sprintf(format, args...), m.Root, ""))
}

func (m *Mac) boot(machine *rig.Machine) error {
	if m.Machine == nil {
		m.Machine = machine
		if err := m.serve(); err != nil {
			return err
		}
	}
	m.locked(func() {
		m.on, m.calendarZone = true, m.zone
		m.logf("boot")
		m.login()
	})
	return nil
}

func (m *Mac) halt(*rig.Machine) error {
	m.locked(func() {
		m.on = false
		m.logf("power off")
		for _, j := range m.jobs {
			m.forget(j)
		}
	})
	return nil
}

// login loads the standard directory, into the graphical domain only.
func (m *Mac) login() {
	if m.headless {
		return
	}
	plists, _ := filepath.Glob(filepath.Join(m.agentsDir(), "*.plist"))
	for _, path := range plists {
		m.bootstrap(gui, path)
	}
}

func (m *Mac) agentsDir() string { return filepath.Join(m.Home, "Library", "LaunchAgents") }

// LogOut ends the graphical login and its jobs. Nobody logs in after a reboot either.
func (m *Mac) LogOut() {
	m.locked(func() {
		m.headless = true
		for _, j := range m.jobs {
			if j.domain == gui {
				m.remove(j)
			}
		}
	})
	m.Until(time.Minute, func() error {
		if slices.ContainsFunc(m.Loaded(), func(target string) bool { return strings.HasPrefix(target, gui) }) {
			return fmt.Errorf("jobs outlive the login: %q", m.Loaded())
		}
		return nil
	})
}

// LogIn starts a graphical login.
func (m *Mac) LogIn() {
	m.locked(func() {
		m.headless = false
		m.login()
	})
}

// Reboot cuts the power, and restores it after a while.
func (m *Mac) Reboot(off time.Duration) {
	m.PowerOff()
	m.locked(func() { m.wall = m.wall.Add(off) })
	m.PowerOn()
}

// SetZone changes the system's time zone. Jobs see it as TZ.
func (m *Mac) SetZone(name string) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		m.t.Fatal(err)
	}
	m.Setenv("TZ", name)
	m.locked(func() {
		m.zone = zone
		if !m.StaleZone {
			m.calendarZone = zone
			for _, j := range m.jobs {
				m.schedule(j, m.wall)
			}
		}
	})
}

// Guard puts dir under privacy protection: jobs cannot enter it, and commands can.
func (m *Mac) Guard(dir string) {
	_, err := m.Try(confineTool, dir, "/bin/true")
	rig.Need(m.t, err == nil, fmt.Sprint("no user namespaces: ", err))
	m.locked(func() { m.guarded = dir })
}

// LoseWatchEvents makes WatchPaths drop every event, or none.
func (m *Mac) LoseWatchEvents(lose bool) {
	m.locked(func() {
		m.dispatch()
		m.deaf = lose
	})
}

// Loaded lists the jobs as DOMAIN/LABEL, also those that are being removed.
func (m *Mac) Loaded() []string { return m.targets(func(*job) bool { return true }) }

// Timers lists the live jobs that have a calendar.
func (m *Mac) Timers() []string {
	return m.targets(func(j *job) bool { return len(j.StartCalendarInterval) > 0 && !j.removing })
}

func (m *Mac) targets(keep func(*job) bool) []string {
	return get(m, func() (targets []string) {
		for _, j := range m.sorted() {
			if keep(j) {
				targets = append(targets, j.target())
			}
		}
		return targets
	})
}

func (m *Mac) leftovers() ([]string, error) {
	plists, err := filepath.Glob(filepath.Join(m.agentsDir(), "*"))
	return append(m.Loaded(), plists...), err
}

// Notifications counts the Background Items notifications that the user has seen.
func (m *Mac) Notifications() int {
	return get(m, func() int {
		m.scanAgents()
		return m.notifications
	})
}

// Signalled lists the labels of jobs whose process was signalled by a launchctl call.
func (m *Mac) Signalled() []string {
	return get(m, func() []string { return slices.Clone(m.signalled) })
}

// Starts counts the processes started for a label.
func (m *Mac) Starts(label string) int { return get(m, func() int { return m.starts[label] }) }
