package launchd

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/when"
	"cryochamber/units"
)

// trial is a scratch folder of probes: jobs that only write down that they ran.
type trial struct {
	folder
	domain, binary string
}

// answer is what one run of a probe wrote down.
type answer struct {
	At    time.Time
	Error string
}

func (b *Backend) newTrial(domain, binary string) (trial, error) {
	t := trial{folder(filepath.Join(b.stateDir, "cryo-trial-"+nonce())), domain, binary}
	return t, t.create()
}

func (t trial) label(name string) string { return t.id() + "." + name }

func (t trial) probe(name string, args ...string) units.Plist {
	return helperPlist(t.label(name), t.binary, t.domain, append([]string{"probe", string(t.folder), name}, args...)...)
}

// close cleans up even if ctx is done.
func (t trial) close(ctx context.Context) error {
	if err := t.dropHelpers(context.WithoutCancel(ctx), "", ""); err != nil {
		return err
	}
	return os.RemoveAll(string(t.folder))
}

func (t trial) answers(name string) (answers []answer) {
	_ = disk.Backward(t.path(name+".jsonl"), 0, func(a answer, _ int64) bool {
		answers = slices.Insert(answers, 0, a)
		return true
	})
	return answers
}

// askOnce runs one probe now, and waits up to limit for its answer.
func (b *Backend) askOnce(ctx context.Context, domain, binary, name string, args []string, limit time.Duration) (answers []answer, err error) {
	t, err := b.newTrial(domain, binary)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.close(ctx)) }()
	probe := t.probe(name, args...)
	probe.RunAtLoad = true
	if err := t.loadPlist(ctx, domain, probe); err != nil {
		return nil, err
	}
	if err := kickstart(ctx, probe.Label); err != nil {
		return nil, err
	}
	await(ctx, limit, func() bool { return len(t.answers(name)) > 0 })
	return t.answers(name), ctx.Err()
}

// answerProbe is the probe's side.
func (f folder) answerProbe(name string, args []string) error {
	a := answer{At: when.Now()}
	if err := f.doProbe(name, args); err != nil {
		a.Error = err.Error()
	}
	if !disk.Exists(string(f)) {
		return nil // the trial is over
	}
	return disk.AppendJSON(f.path(name+".jsonl"), a)
}

func (f folder) doProbe(name string, args []string) error {
	switch name {
	case "read":
		for _, dir := range args {
			if _, err := os.ReadDir(dir); errors.Is(err, os.ErrPermission) {
				return err
			}
		}
	case "queue": // takes one file, and leaves the rest for launchd to notice
		if entries, _ := os.ReadDir(f.path(bellDir)); len(entries) > 0 {
			return os.Remove(f.path(bellDir, entries[0].Name()))
		}
	case "socket":
		listener, err := stdinListener()
		if listener == nil {
			return errors.Join(errors.New("standard input is not a listening socket"), err)
		}
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return nil
}
