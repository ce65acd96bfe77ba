package systemd

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/activation"
	sd "github.com/coreos/go-systemd/v22/dbus"

	"cryochamber/internal/disk"
	"cryochamber/units"
)

const wantsDir = "default.target.wants"

func template(job units.Job) string { return job.ID + "@.service" }

func isInstalled(dir string, job units.Job) bool {
	return disk.Exists(filepath.Join(dir, template(job)))
}

// Install writes the job's units and links those that a boot must start.
func (b *Backend) Install(ctx context.Context, job units.Job) error {
	return b.use(ctx, func(ctx context.Context, m *manager) error {
		dir, err := m.unitDir(ctx)
		if err != nil {
			return err
		}
		standing := map[string][]byte{}
		if job.Every > 0 {
			standing[job.ID+byEvery+digest(job, job.Every.String())+".timer"] = units.IntervalTimer(job)
		}
		if job.Listen != "" {
			standing[job.ID+bySocket+digest(job, job.Listen)+".socket"] = units.Socket(job)
		}
		keep := []string{template(job)}
		err = writeUnit(dir, template(job), units.Service(job))
		if job.AtBoot {
			keep = append(keep, job.ID+atBoot+".service")
			err = errors.Join(err, enable(dir, job.ID+atBoot+".service", template(job)))
		}
		for name, content := range standing {
			keep = append(keep, name)
			err = errors.Join(err, writeUnit(dir, name, content), enable(dir, name, name))
		}
		if err != nil {
			return err
		}
		dropped, err := removeFiles(dir, job, keep...)
		for _, name := range dropped {
			if !strings.HasSuffix(name, ".service") {
				err = errors.Join(err, m.stop(ctx, name, true))
			}
		}
		for name := range standing {
			err = errors.Join(err, m.await(ctx, name, func(done chan<- string) (int, error) {
				return m.StartUnitContext(ctx, name, "replace", done)
			}))
		}
		return err
	})
}

func writeUnit(dir, name string, content []byte) error {
	path := filepath.Join(dir, name)
	if old, _ := os.ReadFile(path); bytes.Equal(old, content) {
		return nil
	}
	return disk.Write(path, content)
}

func enable(dir, name, file string) error {
	wants := filepath.Join(dir, wantsDir)
	if err := disk.MakeDir(wants); err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join("..", file), filepath.Join(wants, name)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.SyncDir(wants)
}

// removeFiles deletes the job's files and links, except keep, and names them.
func removeFiles(dir string, job units.Job, keep ...string) (removed []string, err error) {
	for _, dir := range []string{filepath.Join(dir, wantsDir), dir} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			// A directory is the owner's drop-in.
			if name := entry.Name(); strings.HasPrefix(name, job.ID+anyReason) && !entry.IsDir() && !slices.Contains(keep, name) {
				removed = append(removed, name)
				err = errors.Join(err, disk.Remove(filepath.Join(dir, name)), disk.SyncDir(dir))
			}
		}
	}
	return removed, err
}

// Remove stops the triggers, deletes the files and, from outside, ends the runs.
func (b *Backend) Remove(ctx context.Context, job units.Job) error {
	return b.use(ctx, func(ctx context.Context, m *manager) error {
		dir, err := m.unitDir(ctx)
		if err != nil {
			return err
		}
		inside := ownUnit(job) != ""
		spared := func(unit sd.UnitStatus) bool {
			return strings.HasSuffix(unit.Name, ".service") && inside && unit.SubState != "auto-restart"
		}
		// A run that is being stopped can arm one more look, hence the rounds.
		for round := range 5 {
			live, err := m.list(ctx, job.ID+anyReason+"*")
			if err != nil {
				return err
			}
			if live = slices.DeleteFunc(live, spared); len(live) == 0 && round > 0 {
				break
			}
			slices.SortFunc(live, func(a, b sd.UnitStatus) int { return isService(a) - isService(b) })
			for _, unit := range live {
				// From inside, a unit may be ordered after this run.
				if err := m.stop(ctx, unit.Name, !inside); err != nil && round > 2 {
					return err
				}
			}
			if _, err := removeFiles(dir, job); err != nil {
				return err
			}
		}
		return m.unloadLast(ctx, dir, job)
	})
}

// unloadLast drops the dead units that default.target has held on to since the boot.
// That takes a reload, during which watchers are deaf, so it waits for the last job.
func (m *manager) unloadLast(ctx context.Context, dir string, job units.Job) error {
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return strings.HasPrefix(entry.Name(), "cryo") && strings.HasSuffix(entry.Name(), anyReason+".service")
	}) {
		return nil
	}
	dead, err := m.ListUnitsByPatternsContext(ctx, []string{"inactive"}, []string{"cryo*" + atBoot + ".service", "cryo*@[es]*"})
	if err != nil || len(dead) == 0 && ownUnit(job) != job.ID+atBoot+".service" {
		return err
	}
	return m.ReloadContext(ctx)
}

func isService(unit sd.UnitStatus) int {
	if strings.HasSuffix(unit.Name, ".service") {
		return 1
	}
	return 0
}

// Listener returns the socket that systemd started this process with, or nil.
func Listener() (net.Listener, error) {
	listeners, err := activation.Listeners()
	if len(listeners) == 0 {
		return nil, err
	}
	return listeners[0], err
}
