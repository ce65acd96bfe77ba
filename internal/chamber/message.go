package chamber

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// MaxMessage is the largest body of a message.
const MaxMessage = 1 << 20

const (
	maxHeader      = 200
	maxFrontMatter = 64 << 10
)

// Box is the direction of a message.
type Box string

// The boxes.
const (
	Inbox  Box = "inbox"
	Outbox Box = "outbox"
)

// Where a message that is not the owner's came from.
const (
	SourceWebhook = "webhook"
	SourceGuest   = "guest"
	SourceZulip   = "zulip"
)

// Message is one Markdown file in the inbox or the outbox.
type Message struct {
	Name    string    `json:"name"`
	Box     Box       `json:"box"`
	From    string    `json:"from"`
	Subject string    `json:"subject"`
	Time    time.Time `json:"time"`
	Body    string    `json:"body"`
	// Source is empty for the owner.
	Source   string `json:"source,omitzero"`
	Question bool   `json:"question,omitzero"`
	// Quiet keeps it from the owner's notification channels.
	Quiet bool `json:"quiet,omitzero"`
	// Notice marks one from cryo itself.
	Notice bool `json:"notice,omitzero"`
	// Attachments are paths from the chamber's root.
	Attachments []string `json:"attachments,omitzero"`
	// AlertAction and AlertTarget are set on a dead-man switch that fired.
	AlertAction string `json:"alert_action,omitzero"`
	AlertTarget string `json:"-"`
	// Waiting is true until the agent has dealt with it.
	Waiting bool `json:"waiting,omitzero"`
	// Key, when sending, names the file, so that sending it again does nothing.
	// It is made of ASCII letters, digits, '-' and '_'.
	Key string `json:"-"`
}

func (m Message) encode() []byte {
	var out strings.Builder
	field := func(key, value string) { fmt.Fprintf(&out, "%s: %s\n", key, text.Line(value, 4096)) }
	out.WriteString("---\n")
	field("from", text.Line(m.From, maxHeader))
	field("subject", text.Line(m.Subject, maxHeader))
	field("timestamp", m.Time.Format("2006-01-02T15:04:05.000000Z07:00"))
	for _, optional := range [][2]string{
		{"source", m.Source}, {"question", flag(m.Question)}, {"quiet", flag(m.Quiet)}, {"notice", flag(m.Notice)},
		{"alert_action", m.AlertAction}, {"alert_target", m.AlertTarget},
	} {
		if optional[1] != "" {
			field(optional[0], optional[1])
		}
	}
	for _, attachment := range m.Attachments {
		field("attachment", attachment)
	}
	out.WriteString("---\n\n" + strings.TrimRight(m.Body, "\n") + "\n")
	return []byte(out.String())
}

func flag(on bool) string {
	if on {
		return "true"
	}
	return ""
}

// decode fills m from a file's text. Front matter is lines of "key: value", not
// YAML: the original writes subjects with colons and no quotes. Lines of it that
// mean nothing to us stay in the body.
func (m *Message) decode(content string) {
	m.Body = trimBlankLines(content)
	first, rest, _ := strings.Cut(m.Body, "\n")
	if strings.TrimSpace(first) != "---" {
		return
	}
	parsed, others, known := *m, "", false
	for rest != "" {
		var line string
		if line, rest, _ = strings.Cut(rest, "\n"); strings.TrimSpace(line) == "---" {
			if known {
				*m = parsed
				m.Body = trimBlankLines(others + rest)
			}
			return
		}
		if key, value, ok := strings.Cut(line, ":"); ok && parsed.setField(strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)) {
			known = true
		} else if len(others) > maxFrontMatter {
			return
		} else {
			others += line + "\n"
		}
	}
}

// trimBlankLines keeps the indentation of the first line, which Markdown reads.
func trimBlankLines(s string) string {
	s = strings.TrimRight(s, " \t\n")
	indent := len(s) - len(strings.TrimLeft(s, " \t\n"))
	return s[strings.LastIndexByte(s[:indent], '\n')+1:]
}

func (m *Message) setField(key, value string) (known bool) {
	bare := strings.Trim(value, `"'`)
	on := strings.EqualFold(bare, "true")
	switch key {
	case "from":
		m.From = text.Line(bare, maxHeader)
	case "subject":
		m.Subject = text.Line(value, maxHeader)
	case "timestamp":
		t, ok := when.Absolute(bare, time.Local)
		if ok {
			m.Time = t
		}
		return ok
	case "source":
		m.Source = text.Line(bare, 40)
	case "question":
		m.Question = on
	case "quiet":
		m.Quiet = on
	case "notice":
		m.Notice = on
	case "alert_action":
		m.AlertAction = bare
	case "alert_target":
		m.AlertTarget = bare
	case "attachment":
		if !isAttachment(value) {
			return false
		}
		m.Attachments = append(m.Attachments, value)
	default:
		return false
	}
	return true
}

func isAttachment(file string) bool {
	return file == path.Clean(file) && strings.HasPrefix(file, AttachmentsDir+"/")
}

// read returns the message in a file of a box or its archive. A file that is not
// text, or is too large, is a message with that file attached.
func (c Chamber) read(box Box, file Entry) (Message, error) {
	m := Message{Name: file.Name, Box: box, From: "agent", Time: file.Modified}
	if box == Inbox {
		m.From, m.Waiting = "human", filepath.Dir(file.Path) == c.Path(InboxDir)
	}
	data, err := disk.ReadBelow(c.Dir, file.Path, MaxMessage+maxFrontMatter)
	if errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	content, isText := text.Decode(data)
	if err == nil && isText {
		if m.decode(content); len(m.Body) <= MaxMessage {
			if m.Subject == "" && !strings.HasPrefix(content, "---") {
				m.Subject = text.Line(file.Name, maxHeader)
			}
			return m, nil
		}
		err = disk.ErrTooLarge
	}
	why := "is not text"
	if errors.Is(err, disk.ErrTooLarge) {
		why = "is over the limit of " + text.Size(MaxMessage) + " for a message"
	} else if err != nil {
		why = "cannot be read (" + err.Error() + ")"
	}
	m.Subject = text.Line(file.Name, maxHeader)
	m.Body = fmt.Sprintf("This file of %s %s, so it is attached.", text.Size(file.Size), why)
	m.Attachments = []string{c.attachInPlace(file)}
	return m, nil
}

// Title is the subject, or else the start of the body.
func (m Message) Title() string {
	if m.Subject != "" {
		return m.Subject
	}
	first, _, _ := strings.Cut(strings.TrimSpace(m.Body), "\n")
	return text.Line(first, 60)
}

// Quote renders m for a model or a terminal, with at most limit bytes of its body
// (0 is all). Every line of the sender's starts with "> ", so none can pose as
// anything else.
func (c Chamber) Quote(m Message, zone *time.Location, limit int, remarks ...string) string {
	if m.Source != "" {
		remarks = append(remarks, fmt.Sprintf("NOT from the owner: it came by %q", m.Source))
	}
	if m.Question {
		remarks = append(remarks, "a question")
	}
	header := fmt.Sprintf("From %q, %s", m.From, when.Stamp(m.Time.In(zone)))
	if subject := strings.TrimSuffix(m.Subject, "…"); subject != "Reply" && !strings.HasPrefix(strings.TrimSpace(m.Body), subject) {
		header += fmt.Sprintf(", subject %q", m.Subject)
	}
	if len(remarks) > 0 {
		header += " (" + strings.Join(remarks, "; ") + ")"
	}
	body := text.Prefix("> ", m.Body)
	if limit > 0 && len(body) > limit {
		body = fmt.Sprintf("%s\n(Cut short. The whole message is in %q.)\n", text.Clip(body, limit), c.locate(m.Box, m.Name))
	}
	attached := ""
	for _, attachment := range m.Attachments {
		attached += fmt.Sprintf("Attached: %q\n", c.Path(attachment))
	}
	if limit > 0 && len(attached) > limit/4 {
		attached = fmt.Sprintf("(%s, listed in %q.)\n", text.Count(len(m.Attachments), "attachment"), c.locate(m.Box, m.Name))
	}
	body += attached
	return header + ":\n" + body
}
