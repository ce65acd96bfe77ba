package launchd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"cryochamber/internal/disk"
	"cryochamber/units"
)

// Install writes the runner's plist, unless it is already right, and loads it.
func (b *Backend) Install(ctx context.Context, job units.Job) error {
	f := b.folder(job)
	domain, err := loginDomain(ctx)
	if err != nil {
		return err
	}
	unlock, err := f.createLocked(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	isNew := !f.installed()
	if err = f.install(ctx, job, domain); err != nil && isNew {
		_ = bootout(context.WithoutCancel(ctx), f.id()) // the load may have worked unseen
		return errors.Join(err, disk.Remove(f.runnerPlist()), os.RemoveAll(string(f)))
	}
	return err
}

func (f folder) createLocked(ctx context.Context) (unlock func(), err error) {
	for {
		if err := f.create(); err != nil {
			return nil, err
		}
		// A runner that retires takes the folder with it.
		if unlock, err = f.lock(ctx); !errors.Is(err, os.ErrNotExist) {
			return unlock, err
		}
	}
}

func (f folder) install(ctx context.Context, job units.Job, domain string) error {
	bell, err := filepath.EvalSymlinks(f.path(bellDir))
	if err != nil {
		return err
	}
	runner, err := helperPlist(f.id(), job.Command[0], domain, "run", string(f)).Runner(job, bell)
	if err != nil {
		return err
	}
	data, err := runner.Encode()
	if err != nil {
		return err
	}
	if err := disk.WriteJSON(f.path(jobFile), job); err != nil {
		return err
	}
	if old, _ := os.ReadFile(f.runnerPlist()); !bytes.Equal(old, data) {
		if err := disk.Write(f.runnerPlist(), data); err != nil {
			return err
		}
	}

	loaded, err := isLoaded(ctx, f.id())
	if err != nil {
		return err
	}
	// A new load mends a runner that launchd gave up on, but takes seconds, and
	// enable overrules the user. Both are for commands that the user typed.
	typed := os.Getenv(runMarker) == ""
	if loaded && !typed && !f.stale() {
		return nil
	}
	idle := flock.New(f.path(runLock))
	defer idle.Close()
	if free, err := idle.TryLock(); err != nil || loaded && !free {
		return err // a live runner sees to a changed plist when its run ends
	}
	if typed {
		// If this fails and matters, so does the load.
		_, _ = ask(ctx, "enable", domain+"/"+f.id())
	}
	return f.load(ctx, domain)
}

// stale is true when launchd holds another version of the runner than its plist.
func (f folder) stale() bool {
	want, _ := os.ReadFile(f.runnerPlist())
	have, _ := os.ReadFile(f.path(loadedFile))
	return !bytes.Equal(want, have)
}

// load gives launchd the runner afresh. The caller holds both of the folder's locks.
func (f folder) load(ctx context.Context, domain string) error {
	job, err := f.job()
	if err != nil {
		return err
	}
	data, err := os.ReadFile(f.runnerPlist())
	if err != nil {
		return err
	}
	if err := unload(ctx, f.id()); err != nil {
		return err
	}
	if job.Listen != "" {
		// launchd loads a job whose port is taken, and says nothing.
		trial, err := new(net.ListenConfig).Listen(ctx, "tcp", job.Listen)
		if err != nil {
			return fmt.Errorf("%w; stop what uses that address, or choose another", err)
		}
		_ = trial.Close()
	}
	if err := bootstrap(ctx, domain, f.id(), f.runnerPlist()); err != nil {
		return fmt.Errorf("%w; %s", err, switchedOff)
	}
	return disk.Write(f.path(loadedFile), data)
}

// Remove takes away the job. From inside a run it leaves the runner to retire
// when the command has ended, since a job that boots itself out is killed.
func (b *Backend) Remove(ctx context.Context, job units.Job) error {
	f := b.folder(job)
	if err := disk.Remove(f.runnerPlist()); err != nil {
		return err
	}
	if !f.inside() {
		// No lock yet: the run may need it to end.
		if err := unload(ctx, f.id()); err != nil {
			return err
		}
	}
	unlock, err := f.lock(ctx)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	if f.inside() {
		return f.dropHelpers(ctx, "", "")
	}
	if f.installed() {
		return fmt.Errorf("launchd job %s was installed again while it was being removed", f.id())
	}
	if err := unload(ctx, f.helpers("")...); err != nil {
		return err
	}
	return os.RemoveAll(string(f))
}

// helperPlist is a job that runs one of RunHelper's verbs.
func helperPlist(label, binary, domain string, args ...string) units.Plist {
	path := []string{"/usr/bin", "/bin", "/usr/sbin", "/sbin"}
	if tool, err := exec.LookPath("launchctl"); err == nil && !slices.Contains(path, filepath.Dir(tool)) {
		path = slices.Insert(path, 0, filepath.Dir(tool))
	}
	p := units.Plist{
		Label:                label,
		ProgramArguments:     append([]string{binary, "_launchd"}, args...),
		EnvironmentVariables: map[string]string{"HOME": os.Getenv("HOME"), "PATH": strings.Join(path, ":")},
	}
	if domain == userDomain {
		return p.Headless()
	}
	return p
}
