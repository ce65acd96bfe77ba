package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/tomlfile"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/scheduler/policy"
	"cryochamber/session/agents"
)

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
