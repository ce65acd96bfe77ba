package chamber

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"cryochamber/internal/disk"
)

// Files is what the watched directories hold, against what the agent has seen.
//
// Nothing says who wrote a file during a session. So such a change wakes the agent
// once more, and what changes during that echo is only listed in the next prompt.
// A file that changed in both sessions is taken to be the agent's own from then on.
type Files struct {
	// Changed are the new and changed entries that call for a session.
	Changed []string
	// Unfinished is true while an entry is still being written.
	Unfinished bool

	dirs   []string
	stamps map[string]string
	seen   seenFiles
}

type seenFiles struct {
	Dirs   []string          `json:"dirs"`
	Stamps map[string]string `json:"stamps"`
	// Echo changed during the last session, and Unlisted woke nobody.
	Echo     []string `json:"echo,omitzero"`
	Unlisted []string `json:"unlisted,omitzero"`
	Own      []string `json:"own,omitzero"`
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
func (c Chamber) FilesSeen(before Files) error {
	if len(before.dirs) == 0 {
		return nil
	}
	after, err := c.ScanFiles(before.dirs)
	if err != nil {
		return err
	}
	echoed, own := setOf(before.seen.Echo), setOf(before.seen.Own)
	isEcho := len(before.Changed) > 0 && !slices.ContainsFunc(before.Changed, func(path string) bool { return !echoed[path] })
	seen := seenFiles{Dirs: before.dirs, Stamps: maps.Clone(before.stamps)}
	for _, path := range slices.Sorted(maps.Keys(after.stamps)) {
		changed := after.stamps[path] != before.stamps[path]
		if own[path] || changed && isEcho && echoed[path] {
			seen.Own = append(seen.Own, path)
		}
		switch {
		case changed && (isEcho || own[path]):
			seen.Stamps[path], seen.Unlisted = after.stamps[path], append(seen.Unlisted, path)
		case changed:
			seen.Echo = append(seen.Echo, path)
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
