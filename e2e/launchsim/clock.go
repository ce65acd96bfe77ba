package launchsim

import (
	"errors"
	"slices"
	"time"

	"cryochamber/e2e/rig"
)

const (
	never = time.Duration(1<<63 - 1)
	// beat is how often, in real time, the driver looks without being asked to.
	beat = 25 * time.Millisecond
	// patience is how long, in real time, a job may work while something outside
	// waits for the clock, or may take to hear a signal.
	patience = 3 * time.Second
)

type clock struct {
	wall time.Time
	// awake stands still during a sleep and is never set back. Durations in this
	// package that mark a moment are on it.
	awake time.Duration
	// goal is how far a test wants the clock to go.
	goal    time.Duration
	waiters []*waiter
	// commands and hung count the commands under way and the calls that hang.
	commands, hung int
	// stopped is closed, once, when the clock rests at goal.
	stopped chan struct{}
}

// waiter is a process in when.Pause. Its job is nil if it belongs to none.
type waiter struct {
	pid   int
	job   *job
	until time.Duration
	since time.Time
	done  chan time.Time
}

// Now is the wall clock.
func (m *Mac) Now() time.Time { return get(m, func() time.Time { return m.wall }) }

// Advance lets d pass with the Mac awake, and returns when no job is at work.
func (m *Mac) Advance(d time.Duration) {
	m.t.Helper()
	stopped := make(chan struct{})
	m.locked(func() { m.goal, m.stopped = m.awake+d, stopped })
	for last := never; ; {
		select {
		case <-stopped:
			return
		case <-time.After(rig.Patience):
			awake := get(m, func() time.Duration { return m.awake })
			if awake == last {
				m.t.Fatalf("the clock is held up by %q", m.targets(m.atWork))
			}
			last = awake
		}
	}
}

// AdvanceTo is Advance up to an instant.
func (m *Mac) AdvanceTo(t time.Time) {
	m.t.Helper()
	m.Advance(max(0, t.Sub(m.Now())))
}

// Until advances the clock until check returns nil, and fails the test if that
// takes more than limit.
func (m *Mac) Until(limit time.Duration, check func() error) {
	m.t.Helper()
	m.Advance(0)
	for deadline := m.Now().Add(limit); ; {
		err := check()
		if err == nil {
			return
		}
		left := deadline.Sub(m.Now())
		if left <= 0 {
			m.t.Fatalf("after %v: %v", limit, err)
		}
		m.Advance(min(left, max(time.Second, get(m, func() time.Duration { return m.nextEvent() - m.awake }))))
	}
}

// Sleep closes the lid for d, as soon as no job is at work.
func (m *Mac) Sleep(d time.Duration) {
	m.t.Helper()
	m.Advance(0)
	m.locked(func() {
		m.wall = m.wall.Add(d)
		m.logf("woke after %v", d)
		for _, j := range m.jobs {
			if m.SleepLosesCalendar && !j.calendarAt.After(m.wall) {
				m.schedule(j, m.wall)
			}
		}
	})
}

// SetClock sets the wall clock, forwards or back.
func (m *Mac) SetClock(t time.Time) {
	m.t.Helper()
	m.Advance(0)
	m.locked(func() { m.wall = t.UTC() })
}

// Try is [rig.Machine.Try] with the clock moving, as the command may wait for a job.
func (m *Mac) Try(name string, args ...string) (string, error) {
	m.locked(func() { m.commands++ })
	defer m.locked(func() { m.commands-- })
	return m.Machine.Try(name, args...)
}

// Run is Try for a command that must succeed.
func (m *Mac) Run(name string, args ...string) string {
	m.t.Helper()
	out, err := m.Try(name, args...)
	if err != nil {
		m.t.Fatal(err)
	}
	return out
}

// Idle is an error while any process of the machine is alive.
func (m *Mac) Idle() error {
	if running := m.targets(func(j *job) bool { return j.pid != 0 }); len(running) > 0 {
		return errors.New("still running: " + running[0])
	}
	return rig.Poll(patience, m.NoProcesses)
}

// drive is the only mover of the awake clock.
func (m *Mac) drive(done <-chan struct{}) {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for {
		var passed time.Duration
		select {
		case <-done:
			return
		case <-m.poke:
		case <-ticker.C:
			passed = beat
		}
		m.mu.Lock()
		for m.dispatch(); m.move(passed); m.dispatch() {
			passed = 0
		}
		m.mu.Unlock()
	}
}

// move takes the clock one step, if it may go on. passed is real time.
func (m *Mac) move(passed time.Duration) bool {
	resting := !slices.ContainsFunc(m.sorted(), m.atWork)
	to := m.awake
	if m.hung > 0 || resting && m.commands > 0 {
		to += passed // these wait in real time
	}
	if resting {
		to = max(to, m.goal)
	}
	for _, w := range m.waiters {
		if w.job == nil && (resting || time.Since(w.since) > patience) {
			to = max(to, w.until)
		}
	}
	for _, j := range m.jobs {
		if resting && m.commands > 0 && passed > 0 && j.startAt != never {
			to = max(to, j.startAt)
		}
	}
	if to == m.awake {
		if resting && m.stopped != nil {
			close(m.stopped)
			m.stopped = nil
		}
		return false
	}
	step := min(to, m.nextEvent()) - m.awake
	m.awake, m.wall = m.awake+step, m.wall.Add(step)
	return true
}

func (m *Mac) atWork(j *job) bool {
	return j.pid != 0 && (time.Since(j.signalled) < patience ||
		!slices.ContainsFunc(m.waiters, func(w *waiter) bool { return w.job == j && m.jobOf(w.pid) == j }))
}

// nextEvent is never earlier than now.
func (m *Mac) nextEvent() time.Duration {
	next := never
	for _, w := range m.waiters {
		next = min(next, w.until)
	}
	for _, j := range m.jobs {
		next = min(next, j.startAt, j.intervalAt, j.spuriousAt, j.killAt, j.goneAt)
		if !j.calendarAt.IsZero() {
			next = min(next, m.awake+j.calendarAt.Sub(m.wall))
		}
	}
	return max(next, m.awake)
}

func (m *Mac) releaseWaiters() {
	m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter) bool {
		if w.until <= m.awake {
			w.done <- m.wall
		}
		return w.until <= m.awake
	})
}

// upTo is a seeded delay.
func (m *Mac) upTo(limit time.Duration) time.Duration {
	return time.Duration(m.rand.Int64N(int64(limit)))
}
