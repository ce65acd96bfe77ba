// Package watch turns changes to files into hints of what to load again. It has
// one OS watcher, however many directories and subscribers there are. What the
// OS cannot watch, being missing or past a limit, is looked at every second.
package watch

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const pollInterval = time.Second

// Dir is a directory whose direct entries are watched.
type Dir struct {
	Path string
	// Subject is what its changes are about. Without one, a change here means
	// that the list of directories itself may differ.
	Subject string
	// Topics are affected by any change; Files adds more, by an entry's name.
	Topics []string
	Files  map[string][]string
	// Polled keeps it from the OS watcher.
	Polled bool
}

// Changes is what has happened since a subscriber last asked.
type Changes struct {
	// All is true when anything may have changed.
	All bool
	// Topics holds the changed topics of each subject.
	Topics map[string][]string
}

// Subscription collects changes, merging them, so a slow reader costs no more than a quick one.
type Subscription struct {
	// Ready receives when there is something to Take.
	Ready   chan struct{}
	watcher *Watcher
	pending Changes
}

// Watcher watches from the first Subscribe until its context ends.
type Watcher struct {
	start func()

	mu          sync.Mutex
	subscribers map[*Subscription]bool

	// The rest belongs to the one goroutine that watches.
	list   func() []Dir
	os     *fsnotify.Watcher
	dirs   map[string]Dir
	polled map[string]string // path to how it looked last
}

// New prepares a watcher of the directories that list returns.
func New(ctx context.Context, list func() []Dir) *Watcher {
	w := &Watcher{list: list, subscribers: map[*Subscription]bool{}, polled: map[string]string{}}
	w.start = sync.OnceFunc(func() {
		w.os, _ = fsnotify.NewWatcher() // without one, everything is polled
		w.relist()
		go w.run(ctx)
	})
	return w
}

// Subscribe reports every change made after it returns.
func (w *Watcher) Subscribe() *Subscription {
	w.start()
	s := &Subscription{Ready: make(chan struct{}, 1), watcher: w}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.subscribers[s] = true
	return s
}

// Take returns the changes that have gathered, and forgets them.
func (s *Subscription) Take() Changes {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	changes := s.pending
	s.pending = Changes{}
	return changes
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	delete(s.watcher.subscribers, s)
}

func (s *Subscription) add(subject string, topics []string) {
	if subject == "" {
		s.pending.All = true
	} else {
		if s.pending.Topics == nil {
			s.pending.Topics = map[string][]string{}
		}
		merged := append(s.pending.Topics[subject], topics...)
		slices.Sort(merged)
		s.pending.Topics[subject] = slices.Compact(merged)
	}
	select {
	case s.Ready <- struct{}{}:
	default:
	}
}

func (w *Watcher) publish(subject string, topics []string) {
	if subject == "" {
		w.relist()
	} else if len(topics) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for s := range w.subscribers {
		s.add(subject, topics)
	}
}

func (w *Watcher) run(ctx context.Context) {
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if w.os != nil {
		defer w.os.Close()
		events, overflows = w.os.Events, w.os.Errors
	}
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			w.handle(event)
		case <-overflows: //nolint:errcheck // whatever the cause, events may have been lost
			w.publish("", nil)
		case <-tick.C:
			w.poll()
		}
	}
}

func (w *Watcher) handle(event fsnotify.Event) {
	if event.Op == fsnotify.Chmod {
		return
	}
	if dir, ok := w.dirs[event.Name]; ok {
		// A watched directory came or went, and its watch with it.
		w.add(dir)
		w.publish(dir.Subject, dir.allTopics())
	}
	if dir, ok := w.dirs[filepath.Dir(event.Name)]; ok {
		w.publish(dir.Subject, slices.Concat(dir.Topics, dir.Files[filepath.Base(event.Name)]))
	}
}

func (w *Watcher) add(dir Dir) {
	if w.os != nil && !dir.Polled && w.os.Add(dir.Path) == nil {
		delete(w.polled, dir.Path)
	} else {
		w.polled[dir.Path] = dir.look()
	}
}

func (w *Watcher) relist() {
	old := w.dirs
	w.dirs = map[string]Dir{}
	for _, dir := range w.list() {
		w.dirs[dir.Path] = dir
		if _, known := old[dir.Path]; !known {
			w.add(dir)
		}
		delete(old, dir.Path)
	}
	for path := range old {
		delete(w.polled, path)
		if w.os != nil {
			_ = w.os.Remove(path) // it may never have been watched
		}
	}
}

func (w *Watcher) poll() {
	for path, seen := range maps.Clone(w.polled) {
		if dir, ok := w.dirs[path]; ok && dir.look() != seen {
			w.add(dir)
			w.publish(dir.Subject, dir.allTopics())
		}
	}
}

func (d Dir) allTopics() []string {
	return slices.Concat(append(slices.Collect(maps.Values(d.Files)), d.Topics)...)
}

// look differs after an entry came or went, or one of the named files was written.
func (d Dir) look() string {
	var look []byte
	for _, name := range append(slices.Sorted(maps.Keys(d.Files)), ".") {
		if info, err := os.Stat(filepath.Join(d.Path, name)); err == nil {
			look = fmt.Append(look, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return string(look)
}
