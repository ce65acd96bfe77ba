package chamber

import (
	"cmp"
	"slices"

	"cryochamber/internal/disk"
)

// Page is a stretch of the conversation, oldest first.
type Page struct {
	Messages []Message `json:"messages"`
	// Older is the cursor of the page before this one; 0 if there is none.
	Older int64 `json:"older"`
}

// readIndexed returns false for a line without a message, or one that was deleted.
func (c Chamber) readIndexed(line indexLine) (Message, bool) {
	m, err := Message{}, error(nil)
	switch line.Box {
	case Inbox:
		m, err = c.readAt(Inbox, c.archiveDir(Inbox), line.Name)
	case Outbox:
		m, err = c.Message(Outbox, line.Name)
	default:
		return m, false
	}
	return m, err == nil
}

// Past returns up to limit messages (0 is all) before the cursor (0 is the end),
// without those that still wait.
func (c Chamber) Past(before int64, limit int) (Page, error) {
	page := Page{Messages: []Message{}}
	if _, err := c.currentTotals(); err != nil {
		return page, err
	}
	var reached int64
	err := disk.Backward(c.indexFile(), before, func(line indexLine, offset int64) bool {
		if limit > 0 && len(page.Messages) == limit && line.Name != "" {
			page.Older = reached
			return false
		}
		if m, ok := c.readIndexed(line); ok {
			page.Messages = append(page.Messages, m)
		}
		reached = offset
		return true
	})
	slices.Reverse(page.Messages)
	sortByTime(page.Messages)
	return page, err
}

func sortByTime(messages []Message) {
	slices.SortStableFunc(messages, func(a, b Message) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Box, b.Box)) })
}

// Dialog is Past, with the newest limit of the waiting messages added to the last page.
func (c Chamber) Dialog(before int64, limit int) (Page, error) {
	// The inbox first: a message that is archived meanwhile is then in the index.
	var waiting Listing
	var err error
	if before == 0 {
		if waiting, err = c.List(Inbox); err != nil {
			return Page{}, err
		}
	}
	if limit > 0 {
		waiting.Entries = waiting.Entries[max(len(waiting.Entries)-limit, 0):]
	}
	var unanswered []Message
	for _, file := range waiting.Entries {
		if m, err := c.read(Inbox, file); err == nil {
			unanswered = append(unanswered, m)
		}
	}
	page, err := c.Past(before, limit)
	for _, m := range unanswered {
		if !slices.ContainsFunc(page.Messages, func(old Message) bool { return old.Name == m.Name && old.Time.Equal(m.Time) }) {
			page.Messages = append(page.Messages, m)
		}
	}
	sortByTime(page.Messages)
	return page, err
}

// Sent counts the messages that have ever been in the outbox. It is the cursor
// for SentAfter, and falls only when the chamber is cleaned.
func (c Chamber) Sent() (int, error) {
	last, err := c.currentTotals()
	return last.Sent, err
}

// SentAfter returns the outbox's messages after the first n, and the new count.
func (c Chamber) SentAfter(n int) (messages []Message, sent int, err error) {
	if _, err := c.currentTotals(); err != nil {
		return nil, n, err
	}
	messages = []Message{}
	left := -1
	err = disk.Backward(c.indexFile(), 0, func(line indexLine, _ int64) bool {
		if left < 0 {
			if line.Totals == nil {
				return true // part of an append that is under way
			}
			sent, left = line.Totals.Sent, max(line.Totals.Sent-n, 0)
		}
		if left > 0 && line.Box == Outbox {
			left--
			if m, ok := c.readIndexed(line); ok {
				messages = append(messages, m)
			}
		}
		return left > 0
	})
	slices.Reverse(messages)
	return messages, sent, err
}

func (c Chamber) readMarkFile() string { return c.Path(PrivateDir, "read.json") }

// ReadMark is how many of the outbox's messages the owner has read.
func (c Chamber) ReadMark() (read int, err error) {
	_, err = disk.ReadJSON(c.readMarkFile(), &read)
	return read, err
}

// MarkRead notes that the owner has read the first n messages of the outbox.
func (c Chamber) MarkRead(n int) error {
	if read, err := c.ReadMark(); err == nil && read == n {
		return nil
	}
	return c.locked(func() error { return disk.WriteJSON(c.readMarkFile(), n) })
}

// Attention returns what waits for the owner: the number of unread messages, and
// the agent's open question, if any. waiting is the inbox.
func (c Chamber) Attention(waiting Listing) (unread int, question *Message, err error) {
	last, err := c.currentTotals()
	if err != nil || last.Sent == 0 {
		return 0, nil, err
	}
	read, err := c.ReadMark()
	if unread = max(last.Sent-read, 0); last.Question == "" {
		return unread, nil, err
	}
	for _, file := range waiting.Entries[max(len(waiting.Entries)-20, 0):] {
		if m, readErr := c.read(Inbox, file); readErr == nil && last.answeredBy(m) {
			return unread, nil, err
		}
	}
	if m, readErr := c.Message(Outbox, last.Question); readErr == nil {
		question = &m
	}
	return unread, question, err
}
