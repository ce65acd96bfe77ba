package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/tomlfile"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/scheduler/policy"
	"cryochamber/session/agents"
	"cryochamber/units"
)

// The states of a chamber.
const (
	New      = "new"
	Running  = "running"
	Sleeping = "sleeping"
	Stopped  = "stopped"
	Complete = "complete"
	Missing  = "missing"
)

// Status is a chamber at a glance. It holds no secret.
type Status struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Dir     string `json:"dir"`
	State   string `json:"state"`
	Session int    `json:"session"`
	// NextWake is when the next session is planned.
	NextWake *time.Time `json:"next_wake"`
	// Reason says in one line what the chamber is doing or waiting for.
	Reason   string `json:"reason"`
	Backend  string `json:"backend"`
	Failures int    `json:"failures"`
	// Problems keep the chamber from its job, and Warnings are limits to know of.
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`

	Agent    string `json:"agent"`
	Provider string `json:"provider"`
	Timezone string `json:"timezone"`
	Workdir  string `json:"workdir"`
	Summary  string `json:"summary"`
	// Waiting counts messages for the agent, and Unread those for the owner.
	Waiting      int              `json:"waiting"`
	Unread       int              `json:"unread"`
	Question     *chamber.Message `json:"question"`
	OpenTodos    int              `json:"open_todos"`
	CostTodayUSD *float64         `json:"cost_today_usd"`
	LastSession  *chamber.Session `json:"last_session"`

	// What the OS should have in place.
	record  host.Record
	job     units.Job
	next    time.Time
	watches bool
	busy    bool
	// lack is what it has not.
	lack string
}

// Status reads the chamber, and asks the OS whether its job is as it should be.
func (k *Keeper) Status(ctx context.Context) (Status, error) {
	record, err := k.Entry.Record()
	if err == nil && record.Dir == "" {
		if err := k.Require(); err != nil {
			return Status{}, err
		}
	}
	s := confirm(ctx, k.Host, []*Keeper{k})[0]
	if k.chatIsDown(ctx, record) {
		s.Problems = append(s.Problems, "chat sync is not running, so no message crosses; run `cryo-zulip sync`")
	}
	if backend, err := k.Backend(record); err == nil && record.Active {
		limits, _ := platform.Limits(ctx, backend, false) // confirm has met what is fatal
		s.Warnings = append(s.Warnings, limits...)
	}
	return s, nil
}

// List returns the status of each chamber that the host knows, by name.
func List(ctx context.Context, h host.Host) ([]Status, error) {
	entries, err := h.Entries()
	keepers := make([]*Keeper, len(entries))
	for i, entry := range entries {
		keepers[i] = &Keeper{Host: h, Entry: entry}
	}
	all := slices.DeleteFunc(confirm(ctx, h, keepers), func(s Status) bool { return s.Dir == "" && len(s.Problems) == 0 })
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Dir, b.Dir)) })
	return all, err
}

// confirm holds the chambers against the OS. A wake can come between the two
// readings, so a mismatch counts only if it stays.
func confirm(ctx context.Context, h host.Host, keepers []*Keeper) []Status {
	all := make([]Status, len(keepers))
	doubtful := make([]int, len(keepers))
	for i := range doubtful {
		doubtful[i] = i
	}
	for try := 0; try < 4 && len(doubtful) > 0; try++ {
		time.Sleep(time.Duration(try) * 30 * time.Millisecond)
		var readers sync.WaitGroup
		for part := range slices.Chunk(doubtful, len(doubtful)/runtime.GOMAXPROCS(0)+1) {
			readers.Go(func() {
				for _, i := range part {
					all[i] = keepers[i].describe()
				}
			})
		}
		readers.Wait()
		doubtful = inspect(ctx, h, all, doubtful)
	}
	return all
}

// inspect adds what the OS lacks to the chosen statuses, and returns those.
func inspect(ctx context.Context, h host.Host, all []Status, chosen []int) (mismatched []int) {
	byBackend := map[string][]int{}
	for _, i := range chosen {
		if all[i].record.Active {
			byBackend[all[i].Backend] = append(byBackend[all[i].Backend], i)
		}
	}
	for name, group := range byBackend {
		jobs := make([]units.Job, len(group))
		for j, i := range group {
			jobs[j] = all[i].job
		}
		var seen []units.Status
		backend, err := platform.Open(name, h.StateDir())
		if err == nil {
			seen, err = backend.Inspect(ctx, jobs...)
		}
		for j, i := range group {
			if err != nil {
				all[i].Problems = append(all[i].Problems, err.Error())
			} else if lack := all[i].lacks(seen[j]); lack != "" {
				all[i].lack, all[i].Problems = lack, append(all[i].Problems, lack+"; run `cryo start` or `cryo doctor --fix`")
				mismatched = append(mismatched, i)
			}
		}
	}
	return mismatched
}

func (s Status) lacks(os units.Status) string {
	slack := backstop
	if s.record.Queued() {
		slack = longestQueueRetry
	}
	switch {
	case !os.Installed:
		return "the chamber's job is not installed, so nothing will wake it"
	case s.busy || os.Running:
		return ""
	case !s.next.IsZero() && (os.Armed.IsZero() || os.Armed.After(when.Latest(s.next, when.Now()).Add(slack))):
		return "no timer is armed for the next wake"
	case s.watches && !os.Watching && s.record.Problems[watcherReporter] == "":
		return "the watcher is not running, so a new file would not wake the agent"
	}
	return ""
}

// describe is the status as far as the files tell it.
func (k *Keeper) describe() Status {
	record, err := k.Entry.Record()
	if k.Chamber.Dir == "" {
		k.Chamber.Dir = record.Dir
	}
	s := Status{
		ID: k.Entry.ID, Name: k.Chamber.Name(), Dir: k.Chamber.Dir, State: Stopped, Backend: record.Backend,
		Problems: []string{}, Warnings: []string{}, record: record, job: k.Job(record),
	}
	if err != nil {
		s.Problems = append(s.Problems, err.Error())
	}
	if k.Chamber.Dir == "" {
		s.Name = k.Entry.ID
		return s
	}
	if s.Backend == "" {
		s.Backend = platform.Detect()
	}
	v, err := k.settle(record)
	if err == nil {
		err = k.read(v)
	}
	s.Agent, s.Provider, s.Timezone, s.Workdir = v.Config.Agent, v.Config.Provider.Name, v.zone.String(), k.Workdir(v.Config)
	if record.Active {
		s.State, s.busy, s.next = Sleeping, k.Chamber.RunLock().Held(), record.Trouble.Retry
	}
	switch {
	case err != nil && errors.Is(k.Chamber.Present(), chamber.ErrMissing):
		s.State, s.Reason = Missing, "the directory is gone, or its disk is not mounted"
		s.Problems = append(s.Problems, "there is no chamber in "+s.Dir+"; bring it back, or forget it with `cryo doctor --fix`")
	case err != nil:
		s.Reason, s.Problems = "it cannot be read", append(s.Problems, err.Error())
	default:
		k.describeWork(&s, v)
		k.describeProblems(&s, v)
	}
	k.hideSecrets(&s, v.Config)
	return s
}

func (k *Keeper) describeWork(s *Status, v *view) {
	state, now := v.State, v.now()
	s.Session, s.Failures, s.Summary, s.LastSession = state.Session, state.Retry.Failures, state.Summary, state.Last
	s.Waiting, s.OpenTodos = len(v.inbox.Entries), len(chamber.OpenTodos(v.Todos))
	if !v.Usage.SpentUntil.IsZero() {
		s.CostTodayUSD = new(v.Usage.SpentToday(now))
	}
	var err error
	if s.Unread, s.Question, err = k.Chamber.Attention(v.inbox); err != nil {
		s.Problems = append(s.Problems, err.Error())
	}
	decision := policy.Decide(v.Facts, now)
	due := decision.Wake
	if due.Late > 0 {
		due.At = now.Add(-due.Late)
	}
	if !due.At.IsZero() {
		s.NextWake = new(due.At.Truncate(time.Second))
	}
	if v.record.Trouble.Count == 0 {
		s.next, s.watches = decision.Next, len(v.inboxDir)+len(v.otherDirs) > 0
	}
	switch {
	case state.Complete && !v.record.Active:
		s.State, s.NextWake, s.Reason = Complete, nil, "the agent has completed the job"
	case !v.record.Active && state.Session == 0:
		s.State, s.NextWake, s.Reason = New, nil, "it has not been started; run `cryo start`"
	case !v.record.Active:
		if s.Reason = "it is stopped; `cryo start` goes on from here"; !state.Asleep {
			s.NextWake = nil
		}
	case state.Run != nil && s.busy:
		s.State, s.Reason = Running, fmt.Sprintf("session %d began %s ago (%s)", state.Session, when.Length(now.Sub(state.Run.Started)), state.Run.Trigger)
		if h := state.Run.Hibernate; h == nil {
			s.NextWake = nil
		} else if h.Parked && h.Release == "" {
			s.Reason = "the agent has hibernated, and waits for a reply until " + when.Show(h.Until, now)
		}
	case decision.Do == policy.Retire:
		s.State, s.Reason, s.next = Running, "the agent has completed the job, and its wake is removing the timers", now
	case v.record.Queued():
		s.Reason = "waiting for a free slot (max_concurrent_sessions): " + due.Why()
	case due.At.IsZero():
		s.Reason = "waiting for " + awaited(v)
	default:
		s.Reason = due.Why()
	}
}

// awaited names what can wake a chamber that has no wake planned.
func awaited(v *view) string {
	var things []string
	if len(v.inboxDir) > 0 {
		things = append(things, "a message")
	}
	if len(v.otherDirs) > 0 {
		things = append(things, "a watched file")
	}
	if len(v.Config.Checks) > 0 {
		things = append(things, "a check ("+strings.Join(v.Config.CheckNames(), ", ")+")")
	}
	return cmp.Or(strings.Join(things, " or "), "`cryo wake`: nothing is planned and nothing is watched")
}

func (k *Keeper) describeProblems(s *Status, v *view) {
	record, state, now := v.record, v.State, v.now()
	s.Warnings = append(s.Warnings, v.Config.Warnings...)
	for _, reporter := range slices.Sorted(maps.Keys(record.Problems)) {
		s.Problems = append(s.Problems, record.Problems[reporter])
	}
	// Most of the time the file is the accepted text, and need not be parsed again.
	if source, _ := tomlfile.Read(k.Chamber.Path(chamber.ConfigFile)); record.Dir != "" && (source != record.Settings || source == "") {
		if o := k.offer(record); o.problem(record) != "" {
			s.Problems = append(s.Problems, o.problem(record))
		} else if o.differs && record.Active {
			s.Warnings = append(s.Warnings, "cryo.toml has an edit that is not in force yet; `cryo reload` accepts it now")
		}
	}
	if !record.Active {
		return
	}
	if t := record.Trouble; t.Count > 0 && !t.Missing {
		s.Problems = append(s.Problems, fmt.Sprintf("the last wake could not work: %s (next try %s)", t.Cause, when.Show(t.Retry, now)))
	} else if overdue := !s.next.IsZero() && !s.next.After(now); !s.busy && (overdue || state.Run != nil) {
		// On a full disk a wake cannot even record that it failed.
		if err := k.writable(); err != nil {
			s.Problems = append(s.Problems, "no wake can work: "+err.Error())
		}
	}
	if problem := binaryGone(record); problem != "" {
		s.Problems = append(s.Problems, problem+"; put it back, or run `cryo start` with the new one")
	}
	if state.Retry.Failures > 0 {
		s.Problems = append(s.Problems, fmt.Sprintf("%s in a row: %s", text.Count(state.Retry.Failures, "failure"), state.Retry.Cause))
	}
	if len(state.Denied) > 0 {
		problem := fmt.Sprintf("the agent's CLI denied %q", state.Denied[:min(len(state.Denied), 3)])
		if lines := agents.Remedy(state.Denied, v.Config.Allow); len(lines) > 0 {
			s.Problems = append(s.Problems, problem+"; to allow that, put `"+strings.Join(lines, "` and `")+"` in cryo.toml and run `cryo reload`")
		} else {
			s.Warnings = append(s.Warnings, problem)
		}
	}
	if last := state.Last; last != nil && last.Outcome == chamber.Blocked {
		s.Warnings = append(s.Warnings, "the agent is blocked: "+text.Line(cmp.Or(last.Summary, "it did not say why"), 300))
	}
	for _, name := range v.Config.CheckNames() {
		if reading := v.Checks[name].Latest; reading.Exit == 124 || reading.Exit == 126 || reading.Exit == 127 {
			s.Problems = append(s.Problems, fmt.Sprintf("check %q cannot run: %s; try it with `cryo check %[1]s`", name, text.Line(reading.Output, 200)))
		}
	}
}

// hideSecrets covers text that the owner or the agent wrote. Causes and summaries
// were redacted when they were stored.
func (k *Keeper) hideSecrets(s *Status, config chamber.Config) {
	var env host.Env
	if s.Question != nil || strings.ContainsAny(s.Agent+s.Reason, "=(") || strings.Contains(s.Agent, " ") {
		env, _ = k.SavedEnv()
	}
	hide := redactor(config, env).Redact
	if s.Agent, s.Reason = hide(s.Agent), hide(s.Reason); s.Question != nil {
		s.Question.Subject, s.Question.Body = hide(s.Question.Subject), hide(s.Question.Body)
	}
}
