package hub

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

const (
	maxPlan = 1 << 20
	// notesShown and logShown are how much of the end of each is sent.
	notesShown = 80 << 10
	logShown   = 64 << 10
)

type document struct {
	Text string `json:"text"`
	// Revision changes with the file's content.
	Revision string `json:"revision"`
	// ReadOnly says why a save would be refused: it would lose what is not shown.
	ReadOnly string `json:"read_only,omitzero"`
}

// readDocument reports whether it got the whole file. A missing one is empty.
func (o *opened) readDocument(name string, limit int64) (doc document, whole bool, err error) {
	var data []byte
	if disk.Exists(o.Chamber.Path(name)) {
		file, _, err := openFile(o.Chamber, name)
		if errors.Is(err, errNoFile) {
			return document{ReadOnly: name + " is a link or cannot be read, so it is not shown. Edit it on the host."}, true, nil
		} else if err != nil {
			return doc, false, err
		}
		defer file.Close()
		if data, err = io.ReadAll(io.LimitReader(file, limit+1)); err != nil {
			return doc, false, err
		}
	}
	content, isText := text.Decode(data)
	if !isText {
		content = strings.ToValidUTF8(string(data), "\uFFFD")
	}
	doc, whole = document{Text: o.redact(content), Revision: chamber.Fingerprint(string(data))}, int64(len(data)) <= limit
	switch {
	case !whole:
		doc.ReadOnly = "This is only the first " + text.Size(limit) + ". Edit it on the host."
	case !isText:
		doc.ReadOnly = "This is not UTF-8 or UTF-16 text. Edit it on the host."
	case doc.Text != content:
		doc.ReadOnly = "This holds a secret, which is hidden here. Edit it on the host."
	}
	return doc, whole, nil
}

func (*server) plan(c *call) (any, error) {
	doc, _, err := c.chamber.readDocument(chamber.PlanFile, maxPlan)
	return doc, err
}

func checkPlan(plan string) error {
	if len(plan) > maxPlan {
		return refuse(http.StatusRequestEntityTooLarge, "the plan is over the limit of %s", text.Size(maxPlan))
	}
	if strings.TrimSpace(plan) == "" {
		return errors.New("the plan is empty; say what the agent should do")
	}
	return nil
}

func (s *server) savePlan(c *call) (any, error) {
	var edited document
	if err := c.decode(&edited); err != nil {
		return nil, err
	}
	if err := errors.Join(checkPlan(edited.Text), c.chamber.Chamber.Present()); err != nil {
		return nil, err
	}
	s.edits.Lock()
	defer s.edits.Unlock()
	current, _, err := c.chamber.readDocument(chamber.PlanFile, maxPlan)
	switch {
	case err != nil:
		return nil, err
	case current.ReadOnly != "":
		return nil, refuse(http.StatusConflict, "%s", current.ReadOnly)
	case current.Revision != edited.Revision:
		return nil, refuse(http.StatusConflict, "the plan has changed since you loaded it, so yours was not saved")
	}
	if err := disk.Write(c.chamber.Chamber.Path(chamber.PlanFile), []byte(edited.Text)); err != nil {
		return nil, err
	}
	return s.plan(c)
}

func (*server) notes(c *call) (any, error) {
	doc, whole, err := c.chamber.readDocument(chamber.NotesFile, notesShown)
	if err == nil && !whole {
		var keep, recent string
		keep, recent, _, err = c.chamber.Chamber.Notes(notesShown)
		doc.Text = c.chamber.redact("## Keep\n\n" + keep + "\n\n## Latest\n\n*Older notes are in [NOTES.md](NOTES.md).*\n\n" + recent)
	}
	return map[string]string{"text": doc.Text}, err
}

func (*server) eventLog(c *call) (any, error) { return c.tail(c.chamber.Chamber.EventLog()) }

func (*server) transcript(c *call) (any, error) { return c.tail(c.chamber.Chamber.AgentLog()) }

type logChunk struct {
	Text   string `json:"text"`
	Offset int64  `json:"offset"`
	// Reset is true when the text does not follow on from the offset that was given.
	Reset bool `json:"reset"`
}

// tail returns the whole lines after the offset, or the last ones if those are too many.
func (c *call) tail(log disk.Log) (any, error) {
	offset, err := c.number("offset", -1, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	data, end, err := log.ReadFrom(-logShown, logShown)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	start := end - int64(len(data))
	reset := offset < start || offset > end
	if !reset {
		data = data[offset-start:]
	} else if start > 0 {
		data = data[bytes.IndexByte(data, '\n')+1:]
	}
	// Half a line could be half a secret.
	lines := data[:bytes.LastIndexByte(data, '\n')+1]
	return logChunk{c.chamber.redact(text.Plain(string(lines))), end - int64(len(data)-len(lines)), reset}, nil
}
