package launchsim

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxJitter    = 5 * time.Second
	registration = 5 * time.Second
)

// dispatch does all that is due.
func (m *Mac) dispatch() {
	m.releaseWaiters()
	m.scanAgents()
	for _, j := range m.sorted() {
		m.trigger(j)
		if j.killAt <= m.awake {
			j.killAt = never
			m.signal(j, syscall.SIGKILL)
		}
		if j.startAt <= m.awake {
			m.start(j)
		}
		if j.goneAt <= m.awake {
			m.forget(j)
		}
	}
}

func (m *Mac) trigger(j *job) {
	if j.removing {
		return
	}
	edge := m.watchEvent(j)
	if j.spuriousAt <= m.awake {
		j.spuriousAt, edge = never, true
	}
	if !j.calendarAt.IsZero() && !j.calendarAt.After(m.wall) {
		m.schedule(j, m.wall)
		edge = true
	}
	tick := j.intervalAt <= m.awake
	if tick {
		j.intervalAt += time.Duration(j.StartInterval) * time.Second
	}
	switch {
	case j.pid != 0:
		j.again = j.again || edge && !m.RunLosesEvents
	case j.connected():
		m.demand(j, false)
	case edge || tick || m.queued(j):
		m.demand(j, true)
	}
}

// schedule finds the first firing after the minute of from.
func (m *Mac) schedule(j *job, from time.Time) {
	j.calendarAt = time.Time{}
	if len(j.StartCalendarInterval) == 0 || j.removing {
		return
	}
	for t := from.Truncate(time.Minute).Add(time.Minute); t.Before(from.AddDate(4, 0, 1)); t = t.Add(time.Minute) {
		if m.firesAt(j, t.In(m.calendarZone)) {
			j.calendarAt = t.Add(m.upTo(maxJitter))
			return
		}
	}
}

func (m *Mac) firesAt(j *job, t time.Time) bool {
	matches := func(t time.Time) bool {
		return slices.ContainsFunc(j.StartCalendarInterval, func(entry map[string]int) bool { return match(entry, t) })
	}
	_, before := t.Add(-time.Hour).Zone()
	_, now := t.Zone()
	_, after := t.Add(time.Hour).Zone()
	switch {
	case after < now: // the first pass of a repeated hour
		return m.DSTFirings >= 1 && matches(t)
	case before > now: // the second
		return m.DSTFirings == 2 && matches(t)
	case before < now && m.DSTFirings >= 1: // the hour after a skipped one
		return matches(t) || matches(t.In(time.FixedZone("", before)))
	}
	return matches(t)
}

func match(entry map[string]int, t time.Time) bool {
	is := func(field string, value int) bool {
		want, given := entry[field]
		return !given || want == value
	}
	_, hasDay := entry["Day"]
	weekday, hasWeekday := entry["Weekday"]
	day := is("Day", t.Day())
	if hasWeekday {
		day = hasDay && day || weekday%7 == int(t.Weekday())
	}
	return day && is("Minute", t.Minute()) && is("Hour", t.Hour()) && is("Month", int(t.Month()))
}

func (m *Mac) watchEvent(j *job) (event bool) {
	for path, before := range j.watched {
		if now := m.fingerprint(path); now != before {
			j.watched[path], event = now, !m.deaf
		}
	}
	return event
}

// fingerprint changes when WatchPaths would report on path. It is empty for a missing one.
func (m *Mac) fingerprint(root string) string {
	var b strings.Builder
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // What has gone is missing from the fingerprint.
		}
		b.WriteString(path)
		if info, err := entry.Info(); err == nil && (m.NoisyWatch || path == root) {
			fmt.Fprint(&b, info.Size(), info.ModTime().UnixNano())
		}
		if entry.IsDir() && path != root && !m.NoisyWatch {
			return fs.SkipDir
		}
		return nil
	})
	return b.String()
}

func (m *Mac) queued(j *job) bool {
	return slices.ContainsFunc(j.QueueDirectories, func(dir string) bool {
		entries, _ := os.ReadDir(dir)
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return m.HiddenFilesQueue || !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".")
		})
	})
}

func (j *job) connected() bool {
	if j.socket == nil {
		return false
	}
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(j.socket.Fd()), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// scanAgents counts a notification for each plist that is new or rewritten.
func (m *Mac) scanAgents() {
	seen := map[string]string{}
	entries, _ := os.ReadDir(m.agentsDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".plist" {
			seen[entry.Name()] = fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.ModTime().UnixNano())
			if seen[entry.Name()] != m.agents[entry.Name()] {
				m.notifications++
			}
		}
	}
	m.agents = seen
}
