package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
	"cryochamber/templates"
)

// MaxPrompt is the size that a prompt stays under, however old the chamber.
const MaxPrompt = 48 << 10

// What each part may take. Waiting messages get the rest, which is 8 KiB at least.
const (
	placeBudget   = 2 << 10
	whyBudget     = 2 << 10
	summaryBudget = 2 << 10
	notesBudget   = 4 << 10
	todoBudget    = 4 << 10
	checkBudget   = 5 << 10
	filesBudget   = 2 << 10
	dialogBudget  = 4 << 10
	dialogLength  = 10
)

// Briefing is what a prompt is made from.
type Briefing struct {
	Chamber chamber.Chamber
	Config  chamber.Config
	Workdir string
	State   chamber.State
	Session int
	// Now is in the chamber's zone.
	Now time.Time
	// Reasons say why the agent woke, and Notices what is unusual about it.
	Reasons, Notices []string
	Todos            []chamber.Todo
	Checks           chamber.Checks
	Files            chamber.Files
	Inbox            chamber.Listing
	// FollowUp is true if the conversation has had the rest of the prompt already.
	FollowUp bool
}

type prompt struct{ strings.Builder }

// section adds a part that has any content.
func (p *prompt) section(title, content string) {
	if content != "" {
		fmt.Fprintf(p, "\n## %s\n\n%s\n", title, strings.TrimRight(content, "\n"))
	}
}

// Prompt returns the text for the agent, and the waiting messages that are in it.
// What does not change comes first, for the provider's cache.
func Prompt(b Briefing) (string, []chamber.Entry) {
	p := &prompt{}
	if b.FollowUp {
		p.WriteString(templates.FollowUp)
		p.section("Now", b.clock())
	} else {
		p.WriteString(templates.Protocol + "\n# This session\n")
		p.section("Where you are", text.Clip(b.place(), placeBudget))
		p.section("Now", b.clock())
		p.section("Why you woke", bullets(b.Reasons, whyBudget/2, ""))
		p.section("Notices", bullets(b.Notices, whyBudget, ""))
		p.section("Your last summary", quote(b.State.Summary, summaryBudget, "see `cryo history`"))
		b.notes(p)
		p.section("Open TODOs", b.todos())
		p.section("Checks", b.checks())
		p.section("Watched files (not from the owner)", b.files())
		p.section("The conversation so far", b.dialog())
	}
	const closing = 1 << 10 // the heading, the pointer, and a header that the budget does not count
	quoted, taken, left := b.Chamber.QuoteWaiting(b.Inbox.Entries, b.State.Repeats, b.Now.Location(), MaxPrompt-p.Len()-closing)
	if left > 0 {
		quoted += fmt.Sprintf("%s more did not fit here. Run `cryo-agent receive`.", text.Count(left, "message"))
	}
	p.section("Waiting messages", cmp.Or(quoted, "None."))
	return p.String(), taken
}

func (b Briefing) place() string {
	lines := []string{
		fmt.Sprintf("The plan: %q", b.Chamber.Path(chamber.PlanFile)),
		fmt.Sprintf("Your notes: %q", b.Chamber.Path(chamber.NotesFile)),
		fmt.Sprintf("Your working directory: %q", b.Workdir),
	}
	if limit := b.Config.MaxSessionDuration.Duration; limit > 0 {
		lines = append(lines, "A session is ended after "+when.Length(limit)+", so hibernate before that.")
	}
	if quiet := b.Config.QuietHours.String(); quiet != "" {
		lines = append(lines, "Quiet hours are "+quiet+": a wake in them waits for their end, unless its TODO is --urgent.")
	}
	if b.Config.Ongoing {
		lines = append(lines, "This job is ongoing: never use --complete.")
	}
	return "- " + strings.Join(lines, "\n- ")
}

func (b Briefing) clock() string {
	now := fmt.Sprintf("Session %d. It is %s (%s), which is %s.", b.Session, b.Now.Format("Monday 2 January 2006, 15:04 MST"), b.Now.Location(), b.Now.Format(time.RFC3339))
	if b.State.NextWake.After(b.Now) {
		now += "\nThe wake that you asked for, " + when.Show(b.State.NextWake.Time, b.Now) + ", stands unless you give a new --wake."
	}
	return now
}

// bullets lists as many of the lines as fit, and points to the others.
func bullets(lines []string, budget int, pointer string) string {
	return fit(len(lines), budget, pointer, func(i int) string { return "- " + text.Line(lines[i], 700) + "\n" })
}

// fit joins the first of n pieces, within budget.
func fit(n, budget int, pointer string, piece func(int) string) string {
	var out strings.Builder
	for i := range n {
		next := piece(i)
		if out.Len()+len(next) > budget-100 {
			fmt.Fprintf(&out, "(%d more. %s)\n", n-i, pointer)
			break
		}
		out.WriteString(next)
	}
	return out.String()
}

// quote marks s as quoted, within budget.
func quote(s string, budget int, pointer string) string {
	if strings.TrimSpace(s) == "" {
		return ""
	}
	quoted := text.Prefix("> ", s)
	if len(quoted) > budget {
		quoted = text.Clip(quoted, budget) + "\n(Cut short; " + pointer + ".)\n"
	}
	return quoted
}

func (b Briefing) notes(p *prompt) {
	keep, recent, more, err := b.Chamber.Notes(notesBudget * 3 / 4)
	if err != nil {
		p.section("Notes", "They could not be read: "+text.Line(err.Error(), 300))
		return
	}
	// Quoting adds two bytes to each line.
	p.section("Notes that you keep", quote(keep, chamber.MaxKeep+1<<10, "shorten the Keep section of your notes"))
	if recent = quote(recent, notesBudget, "read your notes"); more {
		recent = "(Older ones are in your notes file.)\n" + recent
	}
	p.section("Recent notes", recent)
}

// todos puts those that are due first, then the timed ones, soonest first.
func (b Briefing) todos() string {
	open := chamber.OpenTodos(b.Todos)
	rank := func(t chamber.Todo) int {
		switch {
		case t.Due(b.Now) && t.Pending() && !t.At.After(b.Now):
			return 0
		case t.Due(b.Now):
			return 1
		case t.Pending():
			return 2
		}
		return 3
	}
	slices.SortStableFunc(open, func(x, y chamber.Todo) int { return cmp.Or(rank(x)-rank(y), x.At.Compare(y.At.Time)) })
	return fit(len(open), todoBudget, "Run `cryo-agent todo list`.", func(i int) string { return open[i].Line(b.Now, 400) + "\n" })
}

func (b Briefing) checks() string {
	names := b.Config.CheckNames()
	if len(names) == 0 {
		return ""
	}
	var listed, calling []string
	for _, name := range names {
		check := b.Config.Checks[name]
		wakes := "when its output changes"
		if check.Stale.Duration > 0 {
			wakes = "when its output has not changed for " + when.Length(check.Stale.Duration)
		}
		listed = append(listed, fmt.Sprintf("%q runs every %s and wakes you %s: %s", name, when.Length(check.Every.Duration), wakes, text.Line(check.Run, 200)))
		if b.Checks[name].Calls(check) {
			calling = append(calling, name)
		}
	}
	const pointer = "all of it that is kept is in .cryo/checks.json in the chamber"
	room := checkBudget * 3 / 4
	share := max(room/(2*max(len(calling), 1))-300, 100)
	return "These run without you, so do not wake to poll them. Their output is not from the owner.\n" +
		bullets(listed, checkBudget/4, "") + fit(len(calling), room, pointer, func(i int) string {
		name, state := text.Line(calling[i], 80), b.Checks[calling[i]]
		reading := func(r chamber.Reading) string {
			return fmt.Sprintf("(exit %d):\n%s", r.Exit, cmp.Or(quote(r.Output, share, pointer), "(no output)\n"))
		}
		if b.Config.Checks[calling[i]].Stale.Duration > 0 {
			return fmt.Sprintf("\n%q has not changed since %s %s", name, when.Show(state.Since, b.Now), reading(state.Latest))
		}
		return fmt.Sprintf("\n%q before %s%q now %s", name, reading(state.Seen), name, reading(state.Latest))
	})
}

func (b Briefing) files() string {
	changed, unlisted := b.Files.Changed, b.Files.Unlisted()
	return fit(len(changed)+len(unlisted), filesBudget, "List the directories to see them.", func(i int) string {
		if i < len(changed) {
			return fmt.Sprintf("- New or changed: %q\n", changed[i])
		}
		return fmt.Sprintf("- Changed during your last session, perhaps by you: %q\n", unlisted[i-len(changed)])
	})
}

func (b Briefing) dialog() string {
	page, err := b.Chamber.Past(0, dialogLength)
	if err != nil || len(page.Messages) == 0 {
		return ""
	}
	// The newest matter most, so they take what they need first.
	var quotes []string
	room := dialogBudget
	for i, m := range slices.Backward(page.Messages) {
		const least = 200
		m.Attachments = m.Attachments[:min(len(m.Attachments), 2)]
		m.Body = text.Clip(m.Body, max(min(room-(i+1)*(least+100), dialogBudget/4), least))
		quoted := b.Chamber.Quote(m, b.Now.Location(), 0)
		if room -= len(quoted) + 1; room < 0 {
			break
		}
		quotes = append(quotes, quoted)
	}
	slices.Reverse(quotes)
	return strings.Join(quotes, "\n") + "\n(`cryo-agent dialog` prints these whole, and older ones.)"
}
