package zulip

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
)

// settleTime is how long the server may still be at work on a post whose sender is gone.
const settleTime = 10 * time.Second

// draft is a message of the outbox on its way to the topic.
type draft struct {
	// Rendered is true once Parts holds the posts that are still to be made.
	Rendered bool     `json:"rendered,omitzero"`
	Parts    []string `json:"parts,omitempty"`
	// Unclear is set while the first part may or may not have been posted: it is
	// the time of the try. If it was, its id is above After.
	Unclear time.Time `json:"unclear,omitzero"`
	After   int64     `json:"after,omitzero"`
	// Failures counts the tries that failed while the server was up.
	Failures int `json:"failures,omitzero"`
	// Refusal says why the draft is set aside until Retry.
	Refusal string    `json:"refusal,omitzero"`
	Retry   time.Time `json:"retry,omitzero"`
}

func (b *Bridge) outbox() ([]chamber.Entry, error) {
	if err := b.chamber.Sealed(); err != nil {
		return nil, err
	}
	listing, err := b.chamber.List(chamber.Outbox)
	return listing.Entries, err
}

// push posts the outbox, oldest first, and archives what it has posted.
func (p *pass) push(ctx context.Context) error {
	files, err := p.outbox()
	if err != nil {
		return err
	}
	maps.DeleteFunc(p.at.Drafts, func(name string, _ *draft) bool {
		return !slices.ContainsFunc(files, func(file chamber.Entry) bool { return file.Name == name })
	})
	if p.at.Drafts == nil {
		p.at.Drafts = map[string]*draft{}
	}
	for _, file := range files {
		d := p.at.Drafts[file.Name]
		if d == nil {
			d = &draft{}
			p.at.Drafts[file.Name] = d
		}
		if p.now().Before(d.Retry) {
			continue
		}
		switch err := p.deliver(ctx, file.Name, d); {
		case err == nil:
			p.Pushed++
			delete(p.at.Drafts, file.Name)
		case errors.Is(err, fs.ErrNotExist):
			delete(p.at.Drafts, file.Name) // it was taken back
		case !p.setAside(ctx, file.Name, d, err):
			return err
		}
	}
	return nil
}

// setAside lets the other messages pass one that the server will not take, and
// reports whether this is one. A proxy or a bug may refuse with any kind of error.
func (p *pass) setAside(ctx context.Context, name string, d *draft, cause error) bool {
	kind := classify(cause)
	if kind == throttled || kind == lockedOut {
		return false
	}
	if kind == outage {
		if _, err := p.client.me(ctx); err != nil {
			return false
		}
	}
	if d.Failures++; kind == outage && d.Failures < maxTries {
		return false
	}
	if d.Refusal == "" {
		p.chamber.Log(p.now(), fmt.Sprintf("zulip: %s was not posted and will be retried: %v", name, cause))
	}
	d.Refusal, d.Retry = text.Line(cause.Error(), 300), p.now().Add(backoff(d.Failures-1, 30*time.Second, time.Hour))
	return true
}

func (p *pass) deliver(ctx context.Context, name string, d *draft) error {
	if !d.Rendered {
		m, err := p.chamber.Message(chamber.Outbox, name)
		if err != nil {
			return err
		}
		content, err := p.render(ctx, m)
		if err != nil {
			return err
		}
		d.Parts, d.Rendered = split(content, p.link.MaxLength), true
	}
	for len(d.Parts) > 0 {
		id, err := p.find(ctx, d)
		if err == nil && id == 0 {
			id, err = p.post(ctx, d)
		}
		if err != nil {
			return err
		}
		d.Parts, d.Unclear, p.at.LastPost = d.Parts[1:], time.Time{}, max(p.at.LastPost, id)
	}
	// LastPost must outlive the draft, or a like text would later be taken for posted.
	if err := p.save(); err != nil {
		return err
	}
	return p.chamber.ArchiveSent(name)
}

// post makes the draft's first post, once the intent is on disk.
func (p *pass) post(ctx context.Context, d *draft) (int64, error) {
	d.Unclear, d.After = p.now(), max(p.at.LastPost, p.at.Cursor)
	if err := p.save(); err != nil {
		return 0, err
	}
	id, err := p.client.send(ctx, p.link.Topic, d.Parts[0])
	if d.Unclear = p.now(); err != nil && classify(err) != outage {
		d.Unclear = time.Time{}
	}
	return id, err
}

// find returns the id of an unclear post that was made after all, or else 0.
func (p *pass) find(ctx context.Context, d *draft) (id int64, err error) {
	if d.Unclear.IsZero() {
		return 0, nil
	}
	look := func() error {
		return p.client.pagesAfter(ctx, p.link.Topic, d.After, func(posts []post) error {
			for _, post := range posts {
				if id == 0 && post.SenderID == p.link.BotID && sameText(post.Content, d.Parts[0]) {
					id = post.ID
				}
			}
			return nil
		})
	}
	wait := min(d.Unclear.Add(settleTime).Sub(p.now()), settleTime)
	if err := look(); err != nil || id != 0 || wait <= 0 {
		return id, err
	}
	if err := p.pause(ctx, wait); err != nil {
		return 0, err
	}
	err = look()
	return id, err
}

// sameText allows for a server whose limit was lowered since init.
func sameText(stored, sent string) bool {
	if start, cut := strings.CutSuffix(stored, "\n[message truncated]"); cut && strings.HasPrefix(sent, start) {
		return true
	}
	return strings.TrimSpace(stored) == strings.TrimSpace(sent)
}
