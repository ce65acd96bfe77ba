package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/notify"
	"cryochamber/internal/proc"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/scheduler/policy"
	"cryochamber/session"
	"cryochamber/session/agents"
)

const (
	// backstop rings during a session, so that a wake waits to take over from one that is killed.
	backstop = time.Minute
	// lateAfter is how late a wake must be before the agent is told.
	lateAfter = 5 * time.Minute
	// pageLimit is under what the agent CLIs show their models of a command's output.
	pageLimit = 16 << 10
)

// round is one start of the agent: a session, or a follow-up within one.
type round struct {
	*wake
	// view is the chamber as it was at the start.
	*view
	due     policy.Wake
	token   string
	number  int
	command session.Command
	env     host.Env
	// resume is the conversation that is being continued, if any.
	resume    chamber.Conversation
	continues bool
	// dir is the chamber's directory, to tell it from another at the same path.
	dir os.FileInfo

	// latest is the state as last seen, and goneSince when its file was first missed.
	latest    chamber.State
	goneSince time.Time
	sent      int
	// settled is the last hibernate for which files and checks were marked as seen.
	settled int
}

// runSession runs the agent once for what is due, and records how it went.
func (w *wake) runSession(ctx context.Context, v *view, due policy.Wake, o offer) error {
	r := &round{wake: w, view: v, due: due, token: rand.Text(), number: v.State.Session + 1}
	r.dir, _ = os.Stat(w.Chamber.Dir)
	unready := r.prepare()
	prompt, err := r.begin(o)
	if err != nil {
		return err
	}
	defer platform.KeepAwake(w.backend)()
	w.heartbeat(ctx, v.Config, notify.BeatStart)
	if unready != nil {
		return r.finish(ctx, session.Failed(unready), nil)
	}
	result, err := r.run(ctx, prompt)
	if err == nil && r.lostConversation(result) {
		w.log(v.now(), "the conversation could not be resumed, so it starts afresh: %s", result.Cause)
		r.resume = chamber.Conversation{}
		if prompt, err = r.beginAfresh(); err != nil {
			return r.finish(ctx, session.Failed(err), nil)
		}
		result, err = r.run(ctx, prompt)
	}
	return r.finish(ctx, result, err)
}

// prepare works out the command, its environment and what it continues.
func (r *round) prepare() error {
	saved, err := r.SavedEnv()
	if err != nil {
		return err
	}
	r.env = r.workEnv(r.view, saved)
	if r.command, err = session.ParseCommand(r.Config.Agent, r.env); err != nil {
		return err
	}
	state := r.State
	if r.command.Traits().Resumes && state.Conversation.ID != "" && state.Conversation.Agent == r.agentKey() {
		r.continues = r.due.OnlyMessage && state.Asleep && r.now().Before(state.WindowUntil)
		if r.continues || !state.LimitedUntil.IsZero() {
			r.resume = state.Conversation
		}
	}
	if r.continues {
		r.number = state.Session
	}
	env, err := r.withAgentProgram(r.env, r.record)
	if err != nil {
		return err
	}
	r.env = env
	// Running on would spend without the limit that the owner set.
	return checkBudget(r.Config, r.command)
}

// agentKey says whose conversation it is. A CLI files them by directory.
func (r *round) agentKey() string {
	return r.command.Traits().Name + "@" + chamber.Fingerprint(r.Workdir(r.Config))
}

func (r *round) prompt() (string, []chamber.Entry) {
	briefing := session.Briefing{
		Chamber: r.Chamber, Config: r.Config, Workdir: r.Workdir(r.Config), State: r.State, Session: r.number, Now: r.now(),
		Reasons: r.due.Reasons, Notices: r.notices(), Todos: r.Todos, Checks: r.Checks, Files: r.files, Inbox: r.inbox,
		FollowUp: r.continues && r.resume.ID != "",
	}
	if r.due.Quiet || r.continues {
		// They get a session of their own.
		briefing.Checks, briefing.Files.Changed = nil, nil
	}
	return session.Prompt(briefing)
}

func (r *round) notices() (notices []string) {
	if r.due.Late > lateAfter {
		notices = append(notices, fmt.Sprintf("This wake is late by %s: it was due %s. The host was off, asleep or busy. Missed wakes are not repeated, so check what the delay has changed.",
			when.Length(r.due.Late), when.Stamp(r.now().Add(-r.due.Late))))
	}
	const halfDone = " Its work may be half done: look before you repeat anything."
	if last := r.State.Last; last != nil {
		switch last.Outcome {
		case chamber.Crashed:
			notices = append(notices, fmt.Sprintf("The last session crashed (%q).", last.Error)+halfDone)
		case chamber.Timeout:
			notices = append(notices, "The last session timed out, which counts as a crash. Work in smaller steps."+halfDone)
		case chamber.Interrupted:
			notices = append(notices, "The last session was interrupted by a stop or a shutdown."+halfDone)
		case chamber.Limited:
			notices = append(notices, "The last session was cut off by a usage limit."+halfDone)
		case chamber.Completed:
			notices = append(notices, "You completed the job in the last session. Read the plan again; if there is nothing new to do, complete it again.")
		case chamber.Hibernated, chamber.Blocked:
		}
	}
	if alert := r.State.Alert; alert != nil && alert.Fired {
		notices = append(notices, "Your dead-man switch fired, and the owner was sent its message.")
	}
	if len(r.State.Denied) > 0 {
		notices = append(notices, fmt.Sprintf("You were not allowed to run %q. If you need that, ask the owner.", r.State.Denied[0]))
	}
	return notices
}

func (r *round) terms(usage policy.Usage) chamber.Terms {
	terms := chamber.Terms{
		Zone: r.zone.String(), Workdir: r.Workdir(r.Config), Ongoing: r.Config.Ongoing, Quiet: r.Config.QuietHours,
		InboxWatched: len(r.inboxDir) > 0, HasChecks: len(r.Config.Checks) > 0,
		Brakes:  policy.Brakes(r.Config, usage, false, r.now()),
		Secrets: slices.AppendSeq(r.env.Secrets(), maps.Keys(r.Config.Provider.Env)),
	}
	if r.command.Agent != nil && r.command.Traits().Name != "" {
		terms.Resumes, terms.PageLimit = r.command.Traits().Resumes, pageLimit
	}
	for _, target := range r.Config.AlertTargets {
		terms.Targets = append(terms.Targets, chamber.Fingerprint(target))
	}
	return terms
}

// begin puts the session on disk, in the chamber and then in host state, before any
// process exists.
func (r *round) begin(o offer) (string, error) {
	// What was due when the prompt was made is what the session answers for.
	started := r.now()
	usage := r.Usage.Started(r.due.ByMessage, started)
	prompt, shown := r.prompt()
	run := &chamber.Run{
		Token: r.token, Trigger: r.due.Trigger, Started: started, Continues: r.continues, Quiet: r.due.Quiet,
		Terms: r.terms(usage), Inbox: r.Mail, KnownTodo: chamber.HighestTodo(r.Todos),
	}
	if r.State.NextWake.After(started) || !run.Serves(false) {
		run.Carried = r.State.NextWake.Time
	}
	for _, file := range shown {
		run.Show(file)
	}
	if err := r.Chamber.Update(func(tx *chamber.Tx) error {
		if tx.Alert != nil && !r.continues {
			tx.Alert.Planned = policy.PlannedWake(r.Facts, tx.Alert, r.zone)
		}
		tx.Session, tx.Run, tx.Asleep, tx.Complete, tx.WindowUntil = r.number, run, false, false, time.Time{}
		r.latest = tx.State
		return nil
	}); err != nil {
		return "", err
	}
	if err := r.Entry.Set(func(record *host.Record) {
		record.Ledger, record.QueuedSince = host.Ledger(usage), time.Time{}
		record.Agent = &host.Agent{Token: r.token, Settings: o.fingerprint()}
		if record.Demand.At.Equal(r.record.Demand.At) {
			record.Demand = host.Demand{}
		}
	}); err != nil {
		return "", err
	}
	r.sent, _ = r.Chamber.Sent()
	event := fmt.Sprintf("session %d started: %s", r.number, r.due.Why())
	if r.continues {
		event = fmt.Sprintf("session %d goes on: a message came in its reply window", r.number)
	} else if r.due.Late > lateAfter {
		event += " (late by " + when.Length(r.due.Late) + ")"
	}
	r.log(started, "%s", redactor(r.Config, r.env).Redact(event))
	_, _ = fmt.Fprintf(r.Chamber.AgentLog(), "\n--- session %d, %s ---\n", r.number, when.Stamp(started))
	return prompt, nil
}

// lostConversation reports whether a resume failed before the model did anything.
func (r *round) lostConversation(result session.Result) bool {
	failure, state := result.Report.Failure, r.stateNow()
	tokens, _ := r.spent(result.Report)
	return r.resume.ID != "" && result.Ending == session.Exited && state.Run != nil && state.Run.Hibernate == nil &&
		(failure == nil || failure.Kind == agents.OtherError) && (tokens == nil || *tokens == 0)
}

func (r *round) beginAfresh() (string, error) {
	if err := r.read(r.view); err != nil {
		return "", err
	}
	prompt, shown := r.prompt()
	return prompt, r.Chamber.Update(func(tx *chamber.Tx) error {
		if tx.Run == nil {
			return errors.New("timer.json was changed during the session")
		}
		tx.Run.Shown, tx.Run.Printed = nil, nil
		for _, file := range shown {
			tx.Run.Show(file)
		}
		return nil
	})
}

func (r *round) run(ctx context.Context, prompt string) (session.Result, error) {
	if !r.active() {
		return session.Result{Ending: session.Cancelled}, nil
	}
	return session.Run(ctx, session.Spec{
		Chamber: r.Chamber, Command: r.command, Prompt: prompt, Token: r.token,
		Options: agents.Options{
			Env: r.env, Workdir: r.Workdir(r.Config), Private: r.Entry.Path("agent"),
			Resume: r.resume.ID, Allow: r.Config.Allow, Network: r.Config.Network,
		},
		Limit: r.Config.MaxSessionDuration.Duration, Zone: r.zone, Redact: redactor(r.Config, r.env),
		Started: func(agent proc.ID) { r.secure(ctx, agent) },
		Look:    func(blocked bool) (*chamber.Hibernate, time.Time) { return r.attend(ctx, blocked) },
	})
}

// secure lets a later wake take over from this one. It runs beside the agent, which so
// waits for no call to the back end; until then, a killed wake is restarted as a failed job.
func (r *round) secure(ctx context.Context, agent proc.ID) {
	// Without the process there is still the token.
	_ = r.Entry.Set(func(record *host.Record) {
		if record.Agent != nil {
			record.Agent.Process = agent
		}
	})
	// The lock keeps a second agent out, so a missing backstop is no reason to end the session.
	if err := r.backend.Arm(ctx, r.job, when.Now().Add(backstop)); err != nil && ctx.Err() == nil {
		r.log(r.now(), "cannot arm the backstop timer: %v", err)
	}
	r.watch(ctx, r.view)
}
