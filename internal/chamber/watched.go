package chamber

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"cryochamber/internal/disk"
)

// Files is what the watched directories hold, against what the agent has seen.
//
// Nothing says who wrote a file during a session, so such a change wakes the agent
// again: an echo. Two signs show the agent's own hand, and a change with either is
// only listed in the next prompt: the same file changes during its echo too, or
// files have changed during each of several sessions in a row.
type Files struct {
	// Changed are the new and changed entries that call for a session.
	Changed []string
	// After is when that session may start, if it would be the echo of an echo.
	After time.Time
	// Unfinished is true while an entry is still being written.
	Unfinished bool

	dirs   []string
	stamps map[string]string
	seen   seenFiles
}

const (
	maxEchoes = 4
	// echoPause lets a stream of files end, rather than use up the echoes.
	echoPause = 5 * time.Minute
)

type seenFiles struct {
	Dirs   []string          `json:"dirs"`
	Stamps map[string]string `json:"stamps"`
	// Echo changed during the last session, and Unlisted woke nobody.
	Echo     []string `json:"echo,omitzero"`
	Unlisted []string `json:"unlisted,omitzero"`
	Own      []string `json:"own,omitzero"`
	// Streak counts the sessions in a row during which files changed.
	Streak    int       `json:"streak,omitzero"`
	EchoAfter time.Time `json:"echo_after,omitzero"`
}

// isEcho reports whether all that has changed did so during the last session.
func (f Files) isEcho() bool {
	echoed := setOf(f.seen.Echo)
	return len(f.Changed) > 0 && !slices.ContainsFunc(f.Changed, func(path string) bool { return !echoed[path] })
}

// Unlisted are entries that changed during the last session and woke nobody.
func (f Files) Unlisted() []string { return f.seen.Unlisted }

func (c Chamber) seenFile() string { return c.Path(PrivateDir, "watched.json") }

// ScanFiles compares dirs with what was seen. What a directory holds when it is
// first watched is no change.
func (c Chamber) ScanFiles(dirs []string) (Files, error) {
	f := Files{dirs: dirs, stamps: map[string]string{}}
	if _, err := disk.ReadJSON(c.seenFile(), &f.seen); err != nil {
		return f, err
	}
	for _, dir := range dirs {
		listing, err := list(dir, func(entry Entry) bool { return entry.Path != c.Dir })
		if err != nil {
			return f, err
		}
		f.Unfinished = f.Unfinished || listing.Unfinished
		watched := slices.Contains(f.seen.Dirs, dir)
		for _, entry := range listing.Entries {
			if f.stamps[entry.Path] = entry.Stamp(); watched && f.seen.Stamps[entry.Path] != entry.Stamp() {
				f.Changed = append(f.Changed, entry.Path)
			}
		}
	}
	if f.isEcho() {
		f.After = f.seen.EchoAfter
	}
	return f, nil
}

// Baseline stores what newly watched directories hold.
func (c Chamber) Baseline(f Files) error {
	if slices.Equal(f.dirs, f.seen.Dirs) {
		return nil
	}
	seen := f.seen
	seen.Dirs, seen.Stamps = f.dirs, maps.Clone(f.stamps)
	for _, path := range f.Changed {
		seen.Stamps[path] = f.seen.Stamps[path]
	}
	return disk.WriteJSON(c.seenFile(), seen)
}

// FilesSeen notes that a session has dealt with before, the scan from its start.
func (c Chamber) FilesSeen(before Files, now time.Time) error {
	if len(before.dirs) == 0 {
		return nil
	}
	after, err := c.ScanFiles(before.dirs)
	if err != nil {
		return err
	}
	echoed, own, isEcho := setOf(before.seen.Echo), setOf(before.seen.Own), before.isEcho()
	seen := seenFiles{Dirs: before.dirs, Stamps: maps.Clone(before.stamps)}
	for _, path := range slices.Sorted(maps.Keys(after.stamps)) {
		changed := after.stamps[path] != before.stamps[path]
		isOwn := own[path] || changed && isEcho && echoed[path]
		if isOwn {
			seen.Own = append(seen.Own, path)
		} else if changed {
			seen.Streak = before.seen.Streak + 1
		}
		switch {
		case changed && (isOwn || isEcho && seen.Streak > maxEchoes):
			seen.Stamps[path], seen.Unlisted = after.stamps[path], append(seen.Unlisted, path)
		case changed:
			if seen.Echo = append(seen.Echo, path); isEcho {
				seen.EchoAfter = now.Add(echoPause)
			}
		}
	}
	// An unmounted directory has not been emptied, and will not come back as new.
	for path, stamp := range before.seen.Stamps {
		if _, listed := seen.Stamps[path]; !listed && !disk.Exists(filepath.Dir(path)) {
			seen.Stamps[path] = stamp
		}
	}
	if reflect.DeepEqual(seen, after.seen) {
		return nil
	}
	return disk.WriteJSON(c.seenFile(), seen)
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
