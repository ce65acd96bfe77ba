package chamber

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// Agent is a chamber as one of the agent's verbs finds it.
type Agent struct {
	Chamber
	// Now is in the chamber's zone.
	Now time.Time
	// Terms are the session's, or outside one what cryo.toml says.
	Terms  Terms
	token  string
	redact text.Redactor
	unpark func()
}

// Agent opens the chamber for a process with this environment.
func (c Chamber) Agent(getenv func(string) string, now time.Time) (*Agent, error) {
	if err := c.awaitRestore(getenv(SessionVariable) != ""); err != nil {
		return nil, err
	}
	state, err := c.State()
	if err != nil {
		return nil, err
	}
	a := &Agent{Chamber: c, token: getenv(SessionVariable)}
	if state.Run != nil {
		a.Terms = state.Run.Terms
	} else if config, _, err := c.ReadConfig(); err == nil {
		a.Terms = Terms{Zone: config.Zone(getenv("TZ")).String(), Quiet: config.QuietHours}
	}
	var secrets []string
	for _, name := range a.Terms.Secrets {
		secrets = append(secrets, getenv(name))
	}
	a.Now, a.redact = now.In(when.HostZone(a.Terms.Zone)), text.NewRedactor(secrets...)
	return a, nil
}

// awaitRestore gives the wake time to put back a state file that the agent has
// just deleted.
func (c Chamber) awaitRestore(inSession bool) error {
	for deadline := time.Now().Add(5 * time.Second); inSession && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Lstat(c.Path(StateFile)); !errors.Is(err, fs.ErrNotExist) || !c.RunLock().Held() {
			break
		}
	}
	return c.Present()
}

// run is the session, if this process belongs to it.
func (a *Agent) run(state *State) (*Run, error) {
	switch {
	case state.Run != nil && state.Run.Token == a.token:
		return state.Run, nil
	case a.token == "":
		return nil, errors.New("this is not a session (CRYO_SESSION is not set), and only a session can do that; the owner starts one with `cryo wake`")
	}
	return nil, errors.New("the session that this process belongs to has ended; exit now")
}

// Event adds a line to the event log.
func (a *Agent) Event(format string, args ...any) {
	a.Log(a.Now, a.redact.Redact(fmt.Sprintf(format, args...)))
}

// Show notes that the agent has seen a waiting message.
func (r *Run) Show(file Entry) {
	if r.Shown == nil {
		r.Shown = map[string]string{}
	}
	if r.Shown[file.Name] != file.Stamp() {
		r.Shown[file.Name], r.Answered = file.Stamp(), false
	}
}

// sortMail splits the inbox by whether the agent has seen each file as it is now.
func (r *Run) sortMail(inbox Listing) (shown, unseen []Entry) {
	for _, file := range inbox.Entries {
		if r.Shown[file.Name] == file.Stamp() {
			shown = append(shown, file)
		} else {
			unseen = append(unseen, file)
		}
	}
	return shown, unseen
}

// QuoteWaiting renders as many of files as fit in about budget bytes (0 is no
// limit), and always one. taken are those that it rendered.
func (c Chamber) QuoteWaiting(files []Entry, repeats []string, zone *time.Location, budget int) (quoted string, taken []Entry, left int) {
	var out strings.Builder
	repeated := setOf(repeats)
	for i, file := range files {
		m, err := c.read(Inbox, file)
		if err != nil {
			continue // it has been taken back
		}
		var remarks []string
		if repeated[file.Name] {
			remarks = []string{"shown again: an earlier session saw it and did not finish"}
		}
		quote := c.Quote(m, zone, budget*2/3, remarks...)
		if budget > 0 && len(taken) > 0 && out.Len()+len(quote) >= budget {
			return out.String(), taken, len(files) - i
		}
		out.WriteString(quote + "\n")
		taken = append(taken, file)
	}
	return out.String(), taken, 0
}

// Receive prints the waiting messages that it has not printed in this session, and
// returns how many it printed and how many did not fit. They count as shown only
// once show has returned.
func (a *Agent) Receive(show func(string) error) (printed, left int, err error) {
	state, err := a.State()
	if err != nil {
		return 0, 0, err
	}
	inbox, err := a.List(Inbox)
	if err != nil {
		return 0, 0, err
	}
	run, outsider := a.run(&state)
	if outsider == nil {
		inbox.Entries = slices.DeleteFunc(inbox.Entries, func(file Entry) bool { return run.Printed[file.Name] == file.Stamp() })
		// What the prompt had no room for comes first.
		if shown, unseen := run.sortMail(inbox); a.Terms.PageLimit > 0 {
			inbox.Entries = slices.Concat(unseen, shown)
		}
	}
	quoted, taken, left := a.QuoteWaiting(inbox.Entries, state.Repeats, a.Now.Location(), a.Terms.PageLimit)
	if err := show(quoted); err != nil || outsider != nil || len(taken) == 0 {
		return len(taken), left, err
	}
	return len(taken), left, a.Update(func(tx *Tx) error {
		run, err := a.run(&tx.State)
		if err != nil {
			return err
		}
		if run.Printed == nil {
			run.Printed = map[string]string{}
		}
		for _, file := range taken {
			run.Show(file)
			run.Printed[file.Name] = file.Stamp()
		}
		return nil
	})
}

// Send puts a message in the outbox. A reply also deals with the messages shown.
func (a *Agent) Send(m Message, isReply bool) error {
	verb := "sent"
	if m.From, m.Time = "agent", a.Now; isReply {
		verb, m.Subject = "replied", "Reply"
	}
	err := a.Update(func(tx *Tx) error {
		run, _ := a.run(&tx.State)
		if run == nil || len(run.Shown) == 0 || !isReply {
			if run != nil && len(run.Shown) > 0 && !m.Quiet {
				run.Answered = true
			}
			_, err := a.post(Outbox, m)
			return err
		}
		inbox, err := a.List(Inbox)
		if err != nil {
			return err
		}
		shown, _ := run.sortMail(inbox)
		return a.answer(&m, shown)
	})
	if err == nil {
		a.Event("agent %s: %s", verb, m.Body)
	}
	return err
}

// answer sends m, if there is one, and only then archives files: a crash between
// the two shows them again, and loses nothing.
func (a *Agent) answer(m *Message, files []Entry) error {
	return a.indexed(func(ix *index) error {
		if m == nil {
			return ix.archive(files)
		}
		sent, err := a.store(Outbox, *m)
		if err == nil {
			err = ix.archive(files)
			ix.addSent(sent) // after what it answers
		}
		return err
	})
}

// AlertActions are the ways in which a dead-man switch can reach someone.
var AlertActions = []string{"notify", "email", "webhook"}

// SetAlert sets the dead-man switch, and reports whether its target is allowed.
func (a *Agent) SetAlert(action, target, message string) (allowed bool, err error) {
	if action = strings.ToLower(action); !slices.Contains(AlertActions, action) {
		return false, fmt.Errorf("%.40q is no action; run `cryo-agent alert notify owner 'MESSAGE'`, or use email or webhook", action)
	}
	if len(message) > maxSummary || len(target) > 2048 {
		return false, fmt.Errorf("the alert is over the limit of %s; shorten it", text.Size(maxSummary))
	}
	err = a.Update(func(tx *Tx) error {
		run, err := a.run(&tx.State)
		if err != nil {
			return err
		}
		run.Alert = &Alert{Action: action, Target: target, Message: a.redact.Redact(message), Since: a.Now}
		if run.Hibernate != nil {
			tx.Alert = run.Alert
		}
		return nil
	})
	if err == nil {
		a.Event("agent set a dead-man switch (%s): %s", action, message)
	}
	return action == "notify" || slices.Contains(a.Terms.Targets, Fingerprint(target)), err
}
