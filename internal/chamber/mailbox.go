package chamber

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// MessageSuffix follows a message's key in the name of its file.
const MessageSuffix = ".md"

const nameTime = "2006-01-02T15-04-05"

func (c Chamber) boxDir(box Box) string     { return c.Path(MessagesDir, string(box)) }
func (c Chamber) archiveDir(box Box) string { return filepath.Join(c.boxDir(box), "archive") }

// locate is where a message is now: in its box, or else in the archive.
func (c Chamber) locate(box Box, name string) string {
	if path := filepath.Join(c.boxDir(box), name); disk.Exists(path) {
		return path
	}
	return filepath.Join(c.archiveDir(box), name)
}

// List returns the messages that lie in a box, without reading them. Those in the
// inbox are waiting for the agent.
func (c Chamber) List(box Box) (Listing, error) {
	return list(c.boxDir(box), func(entry Entry) bool { return entry.Mode.IsRegular() })
}

// Message reads one message, from its box or the archive.
func (c Chamber) Message(box Box, name string) (Message, error) {
	m, err := c.readAt(box, c.boxDir(box), name)
	if errors.Is(err, fs.ErrNotExist) {
		return c.readAt(box, c.archiveDir(box), name)
	}
	return m, err
}

func (c Chamber) readAt(box Box, dir, name string) (Message, error) {
	file, err := entryAt(filepath.Join(dir, name))
	if err == nil && (name != filepath.Base(name) || !file.Mode.IsRegular()) {
		err = fmt.Errorf("%q is not a message: %w", name, fs.ErrNotExist)
	}
	if err != nil {
		return Message{}, err
	}
	return c.read(box, file)
}

// ErrDuplicate is what Post returns, with the message's name, for a Key used before.
var ErrDuplicate = errors.New("that message was sent before")

// Post stores a message in a box, and returns it with its name and time.
func (c Chamber) Post(box Box, m Message) (posted Message, err error) {
	if box == Inbox && m.Key == "" {
		// A fresh name needs no lock, and a sender must not wait on a stuck agent.
		if err := cmp.Or(c.Present(), c.Sealed()); err != nil {
			return Message{}, err
		}
		return c.store(box, m)
	}
	err = c.locked(func() error {
		posted, err = c.post(box, m)
		return err
	})
	return posted, err
}

// post is Post for a holder of the state lock.
func (c Chamber) post(box Box, m Message) (Message, error) {
	if box == Inbox {
		return c.store(box, m)
	}
	var posted Message
	err := c.indexed(func(index *index) (err error) {
		posted, err = index.send(m)
		return err
	})
	return posted, err
}

func (c Chamber) store(box Box, m Message) (Message, error) {
	if len(m.Body) > MaxMessage {
		return m, fmt.Errorf("the message is over the limit of %s; send it as a file", text.Size(MaxMessage))
	}
	if strings.Trim(m.Key, "-_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" || len(m.Key) > 200 {
		return m, fmt.Errorf("%.40q cannot name a message; use up to 200 letters, digits, '-' and '_'", m.Key)
	}
	for _, file := range m.Attachments {
		if !isAttachment(file) {
			return m, fmt.Errorf("%.80q is not in %s; store it there first", file, AttachmentsDir)
		}
	}
	if m.Time.IsZero() {
		m.Time = when.Now()
	}
	// A NUL or a stray byte would make the whole file read back as not text.
	m.Body = strings.ToValidUTF8(strings.ReplaceAll(m.Body, "\x00", ""), "\uFFFD")
	m.Box, m.Subject, m.Waiting = box, m.Title(), box == Inbox
	if m.Name = m.Key + MessageSuffix; m.Key == "" {
		m.Name = m.FreshKey() + MessageSuffix
	} else if disk.Exists(c.locate(box, m.Name)) {
		return m, ErrDuplicate
	}
	return m, disk.Write(filepath.Join(c.boxDir(box), m.Name), m.encode())
}

// FreshKey names m as no other message is. It says nothing of the body: a name shows in
// logs, and a body may hold a secret.
func (m Message) FreshKey() string {
	return fmt.Sprintf("%s_%s_%s", m.Time.UTC().Format(nameTime), cmp.Or(text.Slug(m.From, 20), "message"), randomWord())
}

func randomWord() string { return strings.ToLower(rand.Text()[:10]) }

// moveToArchive returns the file's name there. The caller syncs both directories.
func (c Chamber) moveToArchive(box Box, name string) (string, error) {
	if err := disk.MakeDir(c.archiveDir(box)); err != nil {
		return "", err
	}
	archived := name
	if disk.Exists(filepath.Join(c.archiveDir(box), name)) {
		archived = shortName(name, randomWord())
	}
	return archived, os.Rename(filepath.Join(c.boxDir(box), name), filepath.Join(c.archiveDir(box), archived))
}

// shortName puts tag into a file's name, and keeps it well within NAME_MAX.
func shortName(name, tag string) string {
	ext := filepath.Ext(name)
	if len(ext) > 16 {
		ext = ""
	}
	return text.Clip(strings.TrimSuffix(name, ext), 120) + "_" + tag + ext
}

func (c Chamber) syncBox(box Box) error {
	return errors.Join(disk.SyncDir(c.archiveDir(box)), disk.SyncDir(c.boxDir(box)))
}

// ArchiveSent moves a message out of the outbox. It stays in the conversation.
func (c Chamber) ArchiveSent(name string) error {
	return c.locked(func() error {
		return c.indexed(func(*index) error {
			if _, err := c.moveToArchive(Outbox, filepath.Base(name)); err != nil {
				return err
			}
			return c.syncBox(Outbox)
		})
	})
}
