package launchd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/when"
	"cryochamber/units"
)

const (
	timerKind  = "timer"
	watchKind  = "watch"
	reloadKind = "reload"
)

// lead covers launchd's throttle and jitter. A timer fires at least this long
// before its instant, and is trusted only if loaded this long before it fires.
const lead = 15 * time.Second

func minuteBefore(at time.Time) time.Time { return at.Add(-lead).Truncate(time.Minute) }

// tooNear is true when no timer can be trusted to start a run in time for at.
func tooNear(at, now time.Time) bool { return minuteBefore(at).Sub(now) < lead }

// firstMinute is the first minute for which a timer loaded now can be trusted.
func firstMinute(now time.Time) time.Time {
	return now.Add(lead + time.Minute - 1).Truncate(time.Minute)
}

// helper is the record of a job's current timer or watcher.
type helper struct {
	Label string `json:"label"`
	// Key differs between two helpers that cannot stand in for each other.
	Key string `json:"key"`
	// At is the instant that a timer stands for.
	At time.Time `json:"at,omitzero"`
}

// Arm loads a timer that fires 15 to 75 s before at; Settle waits out the rest.
// An instant too near for that gets the first possible minute, in case the wait
// is cut short.
func (b *Backend) Arm(ctx context.Context, job units.Job, at time.Time) error {
	f := b.folder(job)
	if at.IsZero() {
		return f.clearHelper(ctx, timerKind)
	}
	minute := minuteBefore(at)
	if now := when.Now(); tooNear(at, now) {
		minute = firstMinute(now)
	}
	stamp := minute.UTC().Format(time.RFC3339)
	err := f.setHelper(ctx, timerKind, helper{Key: f.generation(job) + stamp, At: at}, func(label, domain string) units.Plist {
		return helperPlist(label, job.Command[0], domain, "ring", string(f), label, stamp).At(minute.Local())
	})
	switch {
	case !tooNear(at, when.Now()) || !f.installed():
		return err
	case f.inside():
		return nil // this run waits, with or without a timer behind it
	}
	return errors.Join(err, f.kick(ctx)) // only a run can wait
}

// Watch empties the bell, and loads a watcher unless the present one is right.
func (b *Backend) Watch(ctx context.Context, job units.Job, dirs []string) error {
	f := b.folder(job)
	if f.inside() {
		if _, err := f.emptyBell(); err != nil {
			return err
		}
	}
	var paths []string
	var key strings.Builder
	times := map[string]time.Time{}
	for _, dir := range dirs {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			dir = resolved
		}
		// launchd may be deaf to a directory that was made or mounted after the load.
		fmt.Fprintln(&key, disk.Identity(dir), dir)
		paths, times[dir] = append(paths, dir), modified(dir)
	}
	b.mu.Lock()
	b.watched[job.ID] = times
	b.mu.Unlock()
	if len(paths) == 0 {
		return f.clearHelper(ctx, watchKind)
	}
	return f.setHelper(ctx, watchKind, helper{Key: f.generation(job) + key.String()}, func(label, domain string) units.Plist {
		p := helperPlist(label, job.Command[0], domain, "ring", string(f), label)
		p.WatchPaths = paths
		return p
	})
}

// generation changes with the binary and with each load of the runner. Helpers
// are then replaced, as launchd can give up on one whose binary was once missing.
func (f folder) generation(job units.Job) string {
	return fmt.Sprintln(job.Command[0], disk.Identity(job.Command[0]), modified(f.path(loadedFile)).UnixNano())
}

// changedSinceWatch makes up for the events that WatchPaths drops while a run
// is alive. It reports each change once.
func (b *Backend) changedSinceWatch(job units.Job) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for dir, before := range b.watched[job.ID] {
		if now := modified(dir); !now.Equal(before) {
			b.watched[job.ID][dir], changed = now, true
		}
	}
	return changed
}

// modified is zero for what is missing.
func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// setHelper makes want the job's one helper of its kind. The new one has a new
// label, and is loaded before the old one goes, so there is no moment without.
func (f folder) setHelper(ctx context.Context, kind string, want helper, build func(label, domain string) units.Plist) error {
	unlock, err := f.lockInstalled(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	have := f.recorded(kind)
	if have.Key == want.Key {
		// When in doubt, load another.
		if loaded, _ := isLoaded(ctx, have.Label); loaded {
			want.Label = have.Label
		}
	}
	if want.Label == "" {
		if want.Label, err = f.loadHelper(ctx, kind, build); err != nil {
			return err
		}
	}
	if want.Label != have.Label || !want.At.Equal(have.At) {
		if err := disk.WriteJSON(f.path(kind+".json"), want); err != nil {
			return err
		}
	}
	// One that stays only rings in vain, and keeps its plist for the next try.
	_ = f.dropHelpers(ctx, kind, want.Label)
	return nil
}

func (f folder) clearHelper(ctx context.Context, kind string) error {
	unlock, err := f.lock(ctx)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	_ = f.dropHelpers(ctx, kind, "")
	return disk.Remove(f.path(kind + ".json"))
}

// loadHelper loads a helper beside the runner. Its plist is on disk for as long
// as it may be loaded, so that no crash leaves a helper that we cannot find.
func (f folder) loadHelper(ctx context.Context, kind string, build func(label, domain string) units.Plist) (label string, err error) {
	domain, err := domainOf(ctx, f.id())
	if err == nil && domain == "" {
		domain, err = loginDomain(ctx)
	}
	if err != nil {
		return "", err
	}
	label = f.id() + "." + kind + "." + nonce()
	if err := f.loadPlist(ctx, domain, build(label, domain)); err != nil {
		_ = f.dropHelper(ctx, label)
		return "", err
	}
	return label, nil
}

func (f folder) loadPlist(ctx context.Context, domain string, p units.Plist) error {
	data, err := p.Encode()
	if err != nil {
		return err
	}
	if err := disk.Write(f.helperFile(p.Label), data); err != nil {
		return err
	}
	return bootstrap(ctx, domain, p.Label, f.helperFile(p.Label))
}

func nonce() string { return strings.ToLower(rand.Text()[:10]) }

func (f folder) helperFile(label string) string { return f.path(helpersDir, label+".plist") }

// recorded is empty when the record is missing or damaged; the helper is then replaced.
func (f folder) recorded(kind string) (h helper) {
	if _, err := disk.ReadJSON(f.path(kind+".json"), &h); err != nil {
		return helper{}
	}
	return h
}

// liveHelper is empty unless the recorded helper is loaded.
func (f folder) liveHelper(ctx context.Context, kind string) (helper, error) {
	h := f.recorded(kind)
	if h.Label == "" {
		return h, nil
	}
	if loaded, err := isLoaded(ctx, h.Label); !loaded {
		return helper{}, err
	}
	return h, nil
}

// helpers lists the labels of one kind, or of all for "", that may be loaded.
func (f folder) helpers(kind string) (labels []string) {
	entries, _ := os.ReadDir(f.path(helpersDir))
	for _, entry := range entries {
		if label, ok := strings.CutSuffix(entry.Name(), ".plist"); ok && strings.HasPrefix(label, f.id()+"."+kind) {
			labels = append(labels, label)
		}
	}
	return labels
}

func (f folder) dropHelpers(ctx context.Context, kind, except string) (err error) {
	for _, label := range f.helpers(kind) {
		if label != except {
			err = errors.Join(err, f.dropHelper(ctx, label))
		}
	}
	return err
}

func (f folder) dropHelper(ctx context.Context, label string) error {
	if err := bootout(ctx, label); err != nil {
		return err
	}
	return disk.Remove(f.helperFile(label))
}
