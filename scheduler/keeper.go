// Package scheduler keeps a chamber's appointments. It holds the wake loop, which
// does what policy.Decide says, and every operation of the owner's: the CLI and
// the hub both call these.
//
// The files are the truth, and OS triggers are only doorbells. An owner's
// operation therefore writes a file and rings; only a wake arms a timer.
package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/scheduler/policy"
	"cryochamber/units"
)

// Keeper is one chamber together with its place on the host.
type Keeper struct {
	Chamber chamber.Chamber
	Host    host.Host
	Entry   host.Entry
}

// Open returns the keeper of the chamber that chamber.Find finds for dir. The
// chamber may be missing.
func Open(h host.Host, dir string) (*Keeper, error) {
	c, err := chamber.Find(dir)
	if err != nil {
		return nil, err
	}
	return &Keeper{c, h, h.Entry(c.Dir)}, nil
}

// ErrUnknown means that the host has no chamber with that ID.
var ErrUnknown = errors.New("there is no such chamber on this host")

// OpenID returns the keeper of a chamber on the host's list.
func OpenID(h host.Host, id string) (*Keeper, error) {
	entry, ok := h.ByID(id)
	if !ok {
		return nil, ErrUnknown
	}
	record, err := entry.Record()
	if err != nil {
		return nil, err
	}
	if record.Dir == "" {
		return nil, ErrUnknown
	}
	return &Keeper{chamber.Chamber{Dir: record.Dir}, h, entry}, nil
}

// Job is the chamber as its back end knows it.
func (k *Keeper) Job(record host.Record) units.Job {
	return units.Job{
		ID:          k.Entry.JobID(host.WakeJob),
		Description: "Cryochamber " + k.Chamber.Dir,
		Command:     []string{record.Binary, "wake", "--trigger=" + record.Backend, "--dir=" + k.Chamber.Dir},
		Env:         k.Host.JobEnv(),
		AtBoot:      true,
	}
}

// Backend is the back end that installed the chamber, or else the host's.
func (k *Keeper) Backend(record host.Record) (platform.Backend, error) {
	return platform.Open(cmp.Or(record.Backend, platform.Detect()), k.Host.StateDir())
}

// controlLock keeps apart the sequences that install and remove the chamber's job.
func (k *Keeper) controlLock() disk.Lock { return disk.FileLock(k.Entry.Path("control.lock")) }

// Require returns an error with the next step unless the chamber is there.
func (k *Keeper) Require() error {
	err := k.Chamber.Present()
	if errors.Is(err, chamber.ErrMissing) {
		return fmt.Errorf("%w; make one with `cryo init`, or see `cryo ps` for this host's", err)
	}
	return err
}

// Settings returns the settings in force, with the overrides: the accepted copy,
// or for a chamber that is not started what cryo.toml says.
func (k *Keeper) Settings(record host.Record) (chamber.Config, error) {
	if !record.Active && !record.Held {
		config, _, err := k.Chamber.ReadConfig()
		if err == nil || record.Dir == "" {
			return withOverrides(config, record.Overrides), err
		}
	}
	config, err := chamber.ParseConfig(record.Settings)
	return withOverrides(config, record.Overrides), err
}

func withOverrides(config chamber.Config, o host.Overrides) chamber.Config {
	if config.Agent = cmp.Or(o.Agent, config.Agent); o.MaxSeconds != nil {
		config.MaxSessionDuration.Duration = time.Duration(*o.MaxSeconds) * time.Second
	}
	return config
}

// view is the chamber as it was read at one moment.
type view struct {
	policy.Facts
	record host.Record
	zone   *time.Location
	inbox  chamber.Listing
	files  chamber.Files
	// inboxDir is empty if the inbox is not watched.
	inboxDir, otherDirs []string
}

func (v *view) now() time.Time { return when.Now().In(v.zone) }

// settle reads the settings. What they say to watch is watched before read looks.
func (k *Keeper) settle(record host.Record) (*view, error) {
	if record.Dir == "" {
		record.TZ = os.Getenv("TZ")
	}
	config, err := k.Settings(record)
	v := &view{record: record, zone: config.Zone(record.TZ)}
	v.Config, v.Demand, v.Usage = config, record.Demand.Trigger, policy.Usage(record.Ledger)
	if err == nil {
		v.inboxDir, v.otherDirs, err = k.Chamber.Watched(config)
	}
	return v, err
}

func (k *Keeper) read(v *view) (err error) {
	c := k.Chamber
	if err := c.Present(); err != nil {
		return err
	}
	if v.State, err = c.State(); err != nil {
		return err
	}
	if metBy := v.record.Demand.MetBy; metBy > 0 && v.State.Session >= metBy {
		v.Demand = ""
	}
	if v.Todos, err = c.Todos(); err != nil {
		return err
	}
	if v.inbox, err = c.List(chamber.Inbox); err != nil {
		return err
	}
	if name := v.record.Demand.Message; name != "" && !slices.ContainsFunc(v.inbox.Entries, func(file chamber.Entry) bool { return file.Name == name }) {
		v.Demand = ""
	}
	if v.Checks, err = c.Checks(v.Config); err != nil {
		return err
	}
	if v.files, err = c.ScanFiles(v.otherDirs); err != nil {
		return err
	}
	v.Mail, v.FilesChanged, v.FilesAfter, v.Unfinished = "", len(v.files.Changed) > 0, v.files.After, v.files.Unfinished
	if len(v.inboxDir) > 0 {
		v.Mail, v.Unfinished = v.inbox.Digest(), v.Unfinished || v.inbox.Unfinished
	}
	return nil
}

// view reads the record, the settings and the chamber.
func (k *Keeper) view() (*view, error) {
	record, err := k.Entry.Record()
	if err != nil {
		return nil, err
	}
	v, err := k.settle(record)
	if err == nil {
		err = k.read(v)
	}
	return v, err
}

// Now is the time in the chamber's zone.
func (k *Keeper) Now() time.Time {
	record, _ := k.Entry.Record()
	v, _ := k.settle(record)
	return v.now()
}

// Workdir is where the agent and the checks run.
func (k *Keeper) Workdir(config chamber.Config) string {
	if config.Workdir == "" {
		return k.Chamber.Dir
	}
	return k.Chamber.Resolve(config.Workdir)
}

// SavedEnv is the environment that the last start saved; nil if there was none.
func (k *Keeper) SavedEnv() (host.Env, error) { return host.LoadEnv(k.Entry.EnvFile()) }

// Redactor hides the chamber's secrets: provider values, saved keys and secret URLs.
func (k *Keeper) Redactor() text.Redactor {
	record, _ := k.Entry.Record()
	config, _ := k.Settings(record)
	env, _ := k.SavedEnv()
	return redactor(config, env)
}

func redactor(config chamber.Config, env host.Env) text.Redactor {
	secrets := slices.Concat(slices.Collect(maps.Values(config.Provider.Env)), config.Notify, []string{config.HeartbeatURL})
	for _, name := range env.Secrets() {
		secrets = append(secrets, env.Get(name))
	}
	return text.NewRedactor(secrets...)
}

// log adds an event to cryo.log.
func (k *Keeper) log(now time.Time, format string, args ...any) {
	if k.Chamber.Present() == nil {
		k.Chamber.Log(now, fmt.Sprintf(format, args...))
	}
}
