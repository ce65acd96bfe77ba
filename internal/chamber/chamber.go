// Package chamber is a chamber's directory: its settings, state, mail, TODOs,
// notes and history, and the rules of the agent's verbs.
//
// Every change is made under the state lock, in one atomic step, and is on disk
// when it returns. The agent can write all of it, so nothing here is trusted to
// limit the agent or to name a command: that lives in host state.
package chamber

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

// Paths inside a chamber.
const (
	ConfigFile     = "cryo.toml"
	PlanFile       = "plan.md"
	NotesFile      = "NOTES.md"
	TodoFile       = "todo.json"
	StateFile      = "timer.json"
	MessagesDir    = "messages"
	InboxDir       = "messages/inbox"
	OutboxDir      = "messages/outbox"
	AttachmentsDir = "messages/attachments"
	PrivateDir     = ".cryo"
	PromptFile     = ".cryo/prompt.md"
)

// Variables of a session's environment.
const (
	DirVariable     = "CRYO_CHAMBER_DIR"
	PromptVariable  = "CRYO_PROMPT_FILE"
	SessionVariable = "CRYO_SESSION"
)

// Chamber is a directory, by its real absolute path. It need not exist.
type Chamber struct{ Dir string }

// At returns the chamber in dir, whether or not there is one yet.
func At(dir string) (Chamber, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Chamber{}, err
	}
	if dir = realPath(dir); strings.ContainsAny(dir, "\r\n") {
		return Chamber{}, fmt.Errorf("the path %q has a newline in it; rename the directory", dir)
	}
	return Chamber{dir}, nil
}

// realPath resolves the symlinks in as much of path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

// Find returns the chamber in dir if one is named, else in CRYO_CHAMBER_DIR, else
// the nearest one at or above the working directory.
func Find(dir string) (Chamber, error) {
	if dir == "" {
		dir = os.Getenv(DirVariable)
	}
	if dir != "" {
		return At(dir)
	}
	here, err := At(".")
	for c := here; err == nil; c.Dir = filepath.Dir(c.Dir) {
		if disk.Exists(c.Path(ConfigFile)) || disk.Exists(c.Path(StateFile)) && disk.Exists(c.Path(PrivateDir)) {
			return c, nil
		}
		if c.Dir == filepath.Dir(c.Dir) {
			err = fmt.Errorf("there is no %s in %s or above it; make a chamber with `cryo init`, or name one with --dir", ConfigFile, here.Dir)
		}
	}
	return Chamber{}, err
}

// ErrMissing means that a chamber's directory is gone, or is an empty mount point.
var ErrMissing = errors.New("there is no chamber")

// Present returns nil if the chamber is there and can be read.
func (c Chamber) Present() error {
	for _, name := range []string{ConfigFile, StateFile} {
		if _, err := os.Stat(c.Path(name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return fmt.Errorf("%w in %s", ErrMissing, c.Dir)
}

// Name is the chamber's name for people.
func (c Chamber) Name() string { return filepath.Base(c.Dir) }

// Path is the absolute path of something in the chamber.
func (c Chamber) Path(parts ...string) string {
	return filepath.Join(c.Dir, filepath.Join(parts...))
}

// Resolve gives the real path of one that the owner wrote in the settings.
func (c Chamber) Resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || rest[0] == '/') {
		home, _ := os.UserHomeDir()
		path = home + rest
	}
	if !filepath.IsAbs(path) {
		path = c.Path(path)
	}
	return realPath(filepath.Clean(path))
}

// MakeDirs makes the directories that a chamber needs.
func (c Chamber) MakeDirs() error {
	for _, dir := range []string{PrivateDir, InboxDir + "/archive", OutboxDir, AttachmentsDir} {
		if err := disk.MakeDir(c.Path(dir)); err != nil {
			return err
		}
	}
	return nil
}

// Sealed returns an error if one of our directories is a symlink. We read, write
// and move files in them with the owner's rights, so a sandboxed agent must not be
// able to aim them elsewhere.
func (c Chamber) Sealed() error {
	for _, dir := range []string{PrivateDir, MessagesDir, InboxDir, InboxDir + "/archive", OutboxDir, OutboxDir + "/archive", AttachmentsDir} {
		if info, err := os.Lstat(c.Path(dir)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return fmt.Errorf("%s is a symlink; make it a directory again, and use watch_dirs for one that lies elsewhere", c.Path(dir))
		}
	}
	return nil
}

// RunLock is held by a wake throughout. It is on the directory itself, which
// `git clean` cannot unlink.
func (c Chamber) RunLock() disk.Lock { return disk.DirLock(c.Dir) }

// lockPatience bounds the wait for a holder of the state lock that has been stopped.
const lockPatience = time.Minute

// locked runs one read-modify-write under the state lock.
func (c Chamber) locked(change func() error) error {
	// Taking the lock must not conjure a chamber on an empty mount point.
	if !disk.Exists(c.Path(PrivateDir)) {
		if err := c.Present(); err != nil {
			return err
		}
	}
	if err := c.Sealed(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	release, err := disk.FileLock(c.Path(PrivateDir, "state.lock")).Wait(ctx)
	if err != nil {
		return fmt.Errorf("cannot lock the chamber: %w", err)
	}
	defer release()
	return change()
}

// EventLog is cryo.log.
func (c Chamber) EventLog() disk.Log { return disk.Log(c.Path("cryo.log")) }

// AgentLog is cryo-agent.log.
func (c Chamber) AgentLog() disk.Log { return disk.Log(c.Path("cryo-agent.log")) }

// Log adds one line to the event log. No work fails for want of it.
func (c Chamber) Log(at time.Time, event string) {
	_, _ = c.EventLog().Write([]byte(at.Format(time.RFC3339) + " " + text.Line(event, 600) + "\n"))
}

// Clean deletes the logs, the messages and all runtime state. The settings, the
// plan and the agent's memory stay.
func (c Chamber) Clean() error {
	return c.locked(func() error {
		// TODO ids are never reused; a damaged state file is about to go anyway.
		state, _ := c.State()
		doomed := append(c.EventLog().Parts(), c.AgentLog().Parts()...)
		var err error
		for _, path := range append(doomed, c.Path(MessagesDir), c.Path(StateFile), c.Path(PrivateDir)) {
			err = errors.Join(err, os.RemoveAll(path))
		}
		if state.LastTodo > 0 {
			err = errors.Join(err, c.saveState(&State{LastTodo: state.LastTodo}))
		}
		return errors.Join(err, c.MakeDirs())
	})
}
