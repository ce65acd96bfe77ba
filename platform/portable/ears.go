package portable

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/fsnotify/fsnotify"

	"cryochamber/internal/disk"
)

// ears watch directories for the waiter. The zero value watches none.
type ears struct {
	watcher *fsnotify.Watcher
	// identities are those of the directories when their watches began.
	identities map[string]string
}

func (e *ears) events() <-chan fsnotify.Event {
	if e.watcher == nil {
		return nil
	}
	return e.watcher.Events
}

func (e *ears) failures() <-chan error {
	if e.watcher == nil {
		return nil
	}
	return e.watcher.Errors
}

// follow makes dirs the watched directories. It reports whether a watch is new,
// so that a change may have been missed, and whether all of them stand. While
// the host has no watch to give, the file deaf says why.
func (e *ears) follow(dirs []string, deaf string) (added, complete bool) {
	if e.watcher == nil && len(dirs) == 0 {
		return false, true
	}
	var failure error
	if e.watcher == nil {
		e.watcher, failure = fsnotify.NewWatcher()
		e.identities = map[string]string{}
	}
	if complete = failure == nil; complete {
		for _, dir := range e.watcher.WatchList() {
			if !slices.Contains(dirs, dir) || e.identities[dir] != disk.Identity(dir) {
				_ = e.watcher.Remove(dir)
			}
		}
		standing := e.watcher.WatchList()
		for _, dir := range dirs {
			if slices.Contains(standing, dir) {
				continue
			}
			e.identities[dir] = disk.Identity(dir)
			err := e.watcher.Add(dir)
			// A second name for a watched directory is accepted and never listed.
			added = added || slices.Contains(e.watcher.WatchList(), dir)
			if complete = complete && err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
				failure = err
			}
		}
	}
	if failure == nil {
		_ = disk.Remove(deaf)
	} else if !disk.Exists(deaf) {
		// The run that this starts learns that it has to look by the clock.
		added = os.WriteFile(deaf, []byte(failure.Error()), disk.FileMode) == nil
	}
	return added, complete
}
