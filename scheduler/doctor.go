package scheduler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/platform"
	"cryochamber/units"
)

// The grades of a diagnosis.
const (
	Healthy = "ok"
	Fixed   = "fixed"
	Warning = "warning"
	Faulty  = "problem"
	Unknown = "unchecked"
)

// Diagnosis is the result of one of the doctor's checks.
type Diagnosis struct {
	// Chamber is empty for a check of the host.
	Chamber string `json:"chamber"`
	Check   string `json:"check"`
	Grade   string `json:"grade"`
	// Detail has the remedy too, where there is one.
	Detail string `json:"detail"`
}

// DoctorOptions say how far the doctor goes.
type DoctorOptions struct {
	// Fix mends what can be mended, Notify sends a test to the owner's channels, and
	// SelfTest runs the back end's own trials, which take minutes.
	Fix, Notify, SelfTest bool
	// Env is saved for a chamber that has lost its own.
	Env host.Env
}

// Doctor checks the host and one chamber, or with k nil all of the host's.
func Doctor(ctx context.Context, h host.Host, k *Keeper, options DoctorOptions) ([]Diagnosis, error) {
	statuses, err := List(ctx, h)
	if err != nil {
		return nil, err
	}
	patients := []*Keeper{}
	if k != nil {
		patients = append(patients, k)
	}
	var all []Diagnosis
	for _, s := range statuses {
		if s.Dir == "" {
			all = append(all, Diagnosis{s.ID, "host state", Faulty, s.Problems[0]})
		} else if k == nil || s.State == Missing && s.Dir != k.Chamber.Dir {
			patients = append(patients, &Keeper{chamber.Chamber{Dir: s.Dir}, h, h.Entry(s.Dir)})
		}
	}
	all = append(examineHost(ctx, h, k, options), all...)
	for _, patient := range patients {
		all = append(all, patient.examine(ctx, options)...)
	}
	return all, nil
}

func examineHost(ctx context.Context, h host.Host, k *Keeper, options DoctorOptions) (all []Diagnosis) {
	name, dirs := platform.Detect(), []string(nil)
	if k != nil {
		if record, _ := k.Entry.Record(); record.Active {
			name = record.Backend
		}
		dirs = []string{k.Chamber.Dir}
	}
	backend, err := platform.Open(name, h.StateDir())
	if err != nil {
		return []Diagnosis{{Check: "manager", Grade: Faulty, Detail: err.Error()}}
	}
	findings := backend.Examine(ctx, options.Fix, dirs...)
	if self, err := OwnPath(); err == nil && options.SelfTest {
		findings = append(findings, platform.SelfTest(ctx, backend, self)...)
	}
	for _, finding := range findings {
		d := Diagnosis{Check: finding.Name, Grade: grade(finding), Detail: finding.Sentence()}
		if d.Detail == "" && d.Check == "manager" {
			d.Detail = name
		}
		all = append(all, d)
	}
	_, err = h.Settings()
	return append(all, verdict("host settings", "", err))
}

func grade(finding units.Finding) string {
	switch {
	case finding.Fatal:
		return Faulty
	case finding.Problem != "":
		return Warning
	}
	return Healthy
}

func verdict(check, detail string, err error) Diagnosis {
	if err != nil {
		return Diagnosis{Check: check, Grade: Faulty, Detail: err.Error()}
	}
	return Diagnosis{Check: check, Grade: Healthy, Detail: detail}
}

// mend grades a check that has a cure, and with fix applies it.
func mend(check string, fix bool, problem string, cure func() error) Diagnosis {
	switch {
	case problem == "":
		return verdict(check, "", nil)
	case !fix:
		return verdict(check, "", errors.New(problem+"; run `cryo doctor --fix`"))
	}
	if err := cure(); err != nil {
		return verdict(check, "", fmt.Errorf("%s, and that could not be fixed: %w", problem, err))
	}
	return Diagnosis{Check: check, Grade: Fixed, Detail: problem}
}

func (k *Keeper) examine(ctx context.Context, options DoctorOptions) (all []Diagnosis) {
	defer func() {
		hide := k.Redactor().Redact
		for i := range all {
			all[i].Chamber, all[i].Detail = k.Chamber.Dir, hide(all[i].Detail)
		}
	}()
	record, err := k.Entry.Record()
	if err != nil {
		return []Diagnosis{verdict("host state", "", err)}
	}
	if errors.Is(k.Chamber.Present(), chamber.ErrMissing) && record.Dir != "" {
		return []Diagnosis{mend("directory", options.Fix, "the chamber is missing, and its job and record are still on this host", func() error { return k.Cancel(ctx) })}
	}
	if err := k.Require(); err != nil {
		return []Diagnosis{verdict("directory", "", err)}
	}
	o := k.offer(record)
	if o.err == nil && o.problem(record) != "" {
		o.err = errors.New(o.problem(record))
	}
	v, err := k.settle(record)
	all = []Diagnosis{verdict("settings", "", o.err), k.examinePermissions(options.Fix)}
	if err != nil {
		return append(all, Diagnosis{Check: "agent", Grade: Unknown, Detail: "the settings cannot be read"})
	}
	env, _ := k.SavedEnv()
	if !record.Active || env == nil {
		env = options.Env
	}
	_, err = k.vet(v.Config, env)
	all = append(all, verdict("state files", "", errors.Join(k.read(v), k.writable())), verdict("agent", v.Config.Agent, err))
	all = append(all, k.examineJob(ctx, record, env, options)...)
	if options.Notify {
		all = append(all, k.testChannels(ctx, v.Config)...)
	}
	return all
}

func (k *Keeper) examinePermissions(fix bool) Diagnosis {
	var open []string
	for _, path := range []string{k.Chamber.Path(chamber.ConfigFile), k.Chamber.Path(chamber.PrivateDir), k.Host.StateDir(), k.Entry.EnvFile()} {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o077 != 0 {
			open = append(open, path)
		}
	}
	problem := ""
	if len(open) > 0 {
		problem = "other users have access to " + strings.Join(open, " and ")
	}
	return mend("permissions", fix, problem, func() (err error) {
		for _, path := range open {
			mode := disk.FileMode
			if info, _ := os.Stat(path); info != nil && info.IsDir() {
				mode = disk.DirMode
			}
			err = errors.Join(err, os.Chmod(path, mode))
		}
		return err
	})
}

// examineJob holds what the OS has against what the record says.
func (k *Keeper) examineJob(ctx context.Context, record host.Record, env host.Env, options DoctorOptions) []Diagnosis {
	var seen []units.Status
	backend, err := k.Backend(record)
	if err == nil {
		seen, err = backend.Inspect(ctx, k.Job(record))
	}
	if err != nil {
		return []Diagnosis{{Check: "units", Grade: Unknown, Detail: err.Error()}}
	}
	if !record.Active {
		problem := ""
		if seen[0].Installed {
			problem = "the chamber is not started, but its job is installed"
		}
		return []Diagnosis{mend("units", options.Fix, problem, func() error { return backend.Remove(ctx, k.Job(record)) })}
	}
	reinstall := func() error {
		_, err := k.Start(ctx, StartOptions{Env: env, KeepEnv: true})
		return err
	}
	all := []Diagnosis{mend("binaries", options.Fix, binaryProblem(record, env), reinstall)}
	s := confirm(ctx, k.Host, []*Keeper{k})[0]
	problem := s.lack
	if problem == "" && s.record.Trouble.Count > 0 {
		problem = "the last wake could not work: " + s.record.Trouble.Cause
	}
	all = append(all, mend("units", options.Fix, problem, reinstall))
	record, _ = k.Entry.Record()
	all = append(all, mend("watcher", options.Fix, record.Problems[watcherReporter], func() error {
		err := reinstall()
		if record, _ := k.Entry.Record(); err == nil && record.Problems[watcherReporter] != "" {
			err = errors.New("the watcher still cannot start")
		}
		return err
	}))
	// What is left is for the owner, such as a failing agent or a refused chat login.
	s = confirm(ctx, k.Host, []*Keeper{k})[0]
	for _, problem := range s.Problems {
		if !slices.ContainsFunc(all, func(d Diagnosis) bool {
			stem, _, _ := strings.Cut(d.Detail, ";")
			return d.Grade == Faulty && strings.HasPrefix(problem, stem)
		}) {
			all = append(all, verdict("status", "", errors.New(problem)))
		}
	}
	return all
}

func binaryGone(record host.Record) string {
	if _, err := os.Stat(record.Binary); err != nil {
		return record.Binary + ", which each wake runs, is gone"
	}
	return ""
}

func binaryProblem(record host.Record, env host.Env) string {
	if _, err := Sibling(agentProgram, record.Binary, env); err != nil && binaryGone(record) == "" {
		return err.Error()
	}
	return binaryGone(record)
}
