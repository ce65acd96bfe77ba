package chamber

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cryochamber/internal/disk"
)

// The index lists the conversation in order, so that its end is found without
// listing years of files. The files are the truth: the index notes when their
// directories last changed, and catches up if someone else has changed them.
// Waiting messages are not in it.

type indexLine struct {
	Box  Box    `json:"box,omitzero"`
	Name string `json:"name,omitzero"`
	// The last line of each append has the totals.
	Totals *totals `json:"totals,omitzero"`
}

type totals struct {
	Sent int `json:"sent"`
	// Question is the agent's last, until a person writes after Asked.
	Question string    `json:"question,omitzero"`
	Asked    time.Time `json:"asked,omitzero"`
	Changed  [3]int64  `json:"changed"`
}

type index struct {
	totals
	c     Chamber
	added []indexLine
}

func (c Chamber) indexFile() string { return c.Path(PrivateDir, "dialog.jsonl") }

func (c Chamber) indexedDirs() [3]string {
	return [3]string{c.archiveDir(Inbox), c.boxDir(Outbox), c.archiveDir(Outbox)}
}

func (c Chamber) dirTimes() (times [3]int64) {
	for i, dir := range c.indexedDirs() {
		if info, err := os.Stat(dir); err == nil {
			times[i] = info.ModTime().UnixNano()
		}
	}
	return times
}

func (c Chamber) lastTotals() (last totals, err error) {
	err = disk.Backward(c.indexFile(), 0, func(line indexLine, _ int64) bool {
		if line.Totals != nil {
			last = *line.Totals
		}
		return line.Totals == nil
	})
	return last, err
}

// currentTotals brings the index up to date if it must and can. A read-only
// chamber still shows what it has.
func (c Chamber) currentTotals() (totals, error) {
	if last, err := c.lastTotals(); err != nil || last.Changed == c.dirTimes() {
		return last, err
	}
	_ = c.locked(func() error { return c.indexed(nil) })
	return c.lastTotals()
}

// clockTick is more than the step in which a file system counts time.
const clockTick = 20 * time.Millisecond

// indexed runs a change, if any, to the indexed directories, for a holder of the state lock.
func (c Chamber) indexed(change func(*index) error) error {
	last, err := c.lastTotals()
	if err != nil {
		return err
	}
	ix, missed := &index{totals: last, c: c}, false
	if ix.Changed = c.dirTimes(); ix.Changed != last.Changed {
		recent := time.Since(time.Unix(0, slices.Max(ix.Changed[:]))).Abs() < clockTick
		if err := ix.catchUp(); err != nil {
			return err
		}
		// Whoever wrote there may have written again while we listed.
		missed = recent || c.dirTimes() != ix.Changed
	}
	if change != nil {
		if err := change(ix); err != nil {
			return err
		}
		ix.Changed = c.dirTimes()
	}
	if missed {
		ix.Changed = [3]int64{}
	}
	if ix.Changed == last.Changed && len(ix.added) == 0 {
		return nil
	}
	if len(ix.added) == 0 {
		ix.added = []indexLine{{}}
	}
	ix.added[len(ix.added)-1].Totals = &ix.totals
	return disk.AppendJSON(c.indexFile(), ix.added...)
}

func (ix *index) send(m Message) (Message, error) {
	m, err := ix.c.store(Outbox, m)
	if err == nil {
		ix.addSent(m)
	}
	return m, err
}

func (ix *index) addSent(m Message) {
	ix.added = append(ix.added, indexLine{Box: Outbox, Name: m.Name})
	if ix.Sent++; m.Question {
		ix.Question, ix.Asked = m.Name, m.Time
	}
}

func (ix *index) addReceived(name string) {
	ix.added = append(ix.added, indexLine{Box: Inbox, Name: name})
	if ix.Question != "" {
		if m, err := ix.c.readAt(Inbox, ix.c.archiveDir(Inbox), name); err == nil && ix.answeredBy(m) {
			ix.Question, ix.Asked = "", time.Time{}
		}
	}
}

func (t totals) answeredBy(m Message) bool { return m.Source != SourceWebhook && m.Time.After(t.Asked) }

// archive moves dealt-with messages out of the inbox. One that has changed since
// it was listed stays.
func (ix *index) archive(files []Entry) error {
	c := ix.c
	for _, file := range files {
		name, err := c.moveToArchive(Inbox, file.Name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		moved, err := entryAt(filepath.Join(c.archiveDir(Inbox), name))
		if err == nil && moved.Stamp() != file.Stamp() && !disk.Exists(file.Path) {
			if err := os.Rename(moved.Path, file.Path); err != nil {
				return err
			}
			continue
		}
		ix.addReceived(name)
	}
	if len(files) == 0 {
		return nil
	}
	return c.syncBox(Inbox)
}

// catchUp adds the files that the index lacks, in the order of their times.
func (ix *index) catchUp() error {
	known := map[indexLine]bool{}
	ix.Sent = 0
	if err := disk.Backward(ix.c.indexFile(), 0, func(line indexLine, _ int64) bool {
		if known[indexLine{Box: line.Box, Name: line.Name}] = true; line.Box == Outbox {
			ix.Sent++
		}
		return true
	}); err != nil {
		return err
	}
	type stray struct {
		indexLine
		at time.Time
	}
	var strays []stray
	for i, dir := range ix.c.indexedDirs() {
		all, err := names(dir)
		if err != nil {
			return err
		}
		for _, name := range all {
			line := indexLine{Box: [3]Box{Inbox, Outbox, Outbox}[i], Name: name}
			if known[line] {
				continue
			}
			if file, err := entryAt(filepath.Join(dir, name)); err == nil && file.Mode.IsRegular() {
				strays = append(strays, stray{line, timeByName(file)})
			}
		}
	}
	slices.SortFunc(strays, func(a, b stray) int {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.Box, b.Box), cmp.Compare(a.Name, b.Name))
	})
	for i, s := range strays {
		if s.Box == Inbox {
			ix.addReceived(s.Name)
			continue
		}
		m := Message{Name: s.Name}
		if i >= len(strays)-100 { // only a recent question is worth reading the files for
			if read, err := ix.c.Message(Outbox, s.Name); err == nil {
				m = read
			}
		}
		ix.addSent(m)
	}
	return nil
}

// timeByName prefers the time in a file's name, which a copy keeps.
func timeByName(file Entry) time.Time {
	t, err := time.Parse(nameTime, file.Name[:min(len(file.Name), len(nameTime))])
	if err != nil || file.Modified.Truncate(time.Second).Equal(t) {
		return file.Modified
	}
	return t
}
