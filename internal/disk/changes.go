package disk

import (
	"context"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Changes signals once at first, then whenever the direct entries of dirs may
// have changed, and in any case every second, which covers a host that has run
// out of watches and a directory that is not there yet. It ends with ctx.
//
// Closing a watcher costs about 10 ms, so this is not for short commands.
func Changes(ctx context.Context, dirs ...string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	go func() {
		var events <-chan fsnotify.Event
		var failures <-chan error
		watch := func() {}
		if watcher, err := fsnotify.NewWatcher(); err == nil {
			defer watcher.Close()
			events, failures = watcher.Events, watcher.Errors
			watch = func() {
				for _, dir := range dirs {
					_ = watcher.Add(dir)
				}
			}
		}
		watch()
		tick := time.NewTicker(time.Second)
		defer tick.Stop()
		for {
			select {
			case changed <- struct{}{}:
			default:
			}
			select {
			case <-ctx.Done():
				return
			case <-events:
			case <-failures: //nolint:errcheck // events were dropped, so something has changed
			case <-tick.C:
				watch()
			}
		}
	}()
	return changed
}
