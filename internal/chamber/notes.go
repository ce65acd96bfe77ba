package chamber

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

// MaxKeep is how much of the Keep section is in every prompt.
const MaxKeep = 8 << 10

const (
	keepHeading = "## Keep"
	notesStart  = "# Notes\n\n" + keepHeading + "\n\n## Log\n\n"
	// notesWindow is how much of each end of NOTES.md is read for a prompt.
	notesWindow = 256 << 10
	maxNotes    = 256 << 20
)

// findKeep gives the extent of the Keep section's content.
func findKeep(notes string) (heading, start, end int, found bool) {
	for line := range strings.Lines(notes) {
		if found && (strings.HasPrefix(line, "## ") || strings.HasPrefix(line, "# ")) {
			break
		}
		if end += len(line); !found && strings.EqualFold(strings.TrimSpace(line), keepHeading) {
			heading, start, found = end-len(line), end, true
		}
	}
	return heading, start, end, found
}

// AddNote appends to NOTES.md, or with keep to its Keep section.
func (c Chamber) AddNote(note string, keep bool, now time.Time) error {
	// Indented, so that no line of a note is a heading.
	note = strings.ReplaceAll(strings.TrimSpace(note), "\n", "\n  ") + "\n"
	path := c.Path(NotesFile)
	return c.locked(func() error {
		if keep {
			return c.keepNote("- " + note)
		}
		note = "- " + now.Format("2006-01-02 15:04") + ": " + note
		raw, _, err := c.notesAt(0, MaxKeep*2)
		if err != nil {
			return err
		}
		head := string(text.UTF8(raw))
		_, _, end, found := findKeep(head)
		if len(raw) == 0 {
			note = notesStart + note
		} else if found && end == len(head) && len(raw) < MaxKeep*2 {
			note = "\n## Log\n\n" + note // or it would be kept
		}
		if strings.HasPrefix(string(raw), "\xff\xfe") || strings.HasPrefix(string(raw), "\xfe\xff") {
			// UTF-8 cannot be appended to UTF-16.
			return c.rewriteNotes(func(notes string) (string, error) { return strings.TrimRight(notes, "\n") + "\n" + note, nil })
		}
		return disk.Append(path, []byte(note))
	})
}

func (c Chamber) rewriteNotes(edit func(string) (string, error)) error {
	data, err := disk.Read(c.Path(NotesFile), maxNotes)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	notes, err := edit(string(text.UTF8(data)))
	if err != nil {
		return err
	}
	return disk.Write(c.Path(NotesFile), []byte(notes))
}

func (c Chamber) keepNote(note string) error {
	return c.rewriteNotes(func(notes string) (string, error) {
		if _, _, _, found := findKeep(notes); !found {
			notes = notesStart + notes
		}
		_, start, end, _ := findKeep(notes)
		kept := strings.TrimSpace(strings.TrimSpace(notes[start:end]) + "\n" + note)
		if len(kept) > MaxKeep {
			return "", fmt.Errorf("the Keep section would pass its limit of %s; shorten it in %s, or leave out --keep", text.Size(MaxKeep), c.Path(NotesFile))
		}
		return strings.TrimRight(notes[:start], "\r\n") + "\n\n" + kept + "\n\n" + notes[end:], nil
	})
}

// notesAt reads up to limit bytes from offset, which counts from the end if negative.
func (c Chamber) notesAt(offset, limit int64) (data []byte, size int64, err error) {
	file, info, err := disk.Open(c.Path(NotesFile), os.O_RDONLY|syscall.O_NOFOLLOW)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	if offset < 0 {
		offset = max(info.Size()+offset, 0)
	}
	data = make([]byte, min(limit, info.Size()-offset))
	n, err := file.ReadAt(data, offset)
	return data[:n], info.Size(), err
}

// Notes returns the Keep section, and the last limit bytes of the rest in whole
// lines. It reads only the two ends of the file, however long that has grown.
func (c Chamber) Notes(limit int) (keep, recent string, more bool, err error) {
	head, size, err := c.notesAt(0, notesWindow)
	notes := string(text.UTF8(head))
	if size > notesWindow && err == nil {
		var tail []byte
		tail, _, err = c.notesAt(-min(notesWindow, size-notesWindow), notesWindow)
		notes += string(tail)
	}
	if heading, start, end, found := findKeep(notes); found {
		keep, notes = notes[start:end], notes[:heading]+notes[end:]
	}
	notes = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(notes, "# Notes")), "## Log")
	if more = len(notes) > limit; more {
		notes = notes[len(notes)-limit:]
		if _, whole, _ := strings.Cut(notes, "\n"); strings.TrimSpace(whole) != "" {
			notes = whole
		}
	}
	return strings.TrimSpace(text.Plain(keep)), strings.TrimSpace(text.Plain(notes)), more, err
}
