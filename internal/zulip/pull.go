package zulip

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
)

const (
	// maxFiles bounds the files of one message, either way.
	maxFiles = 20
	// maxTries is how often one message may hold up those behind it.
	maxTries = 3
	// systemRealm is the home of Zulip's own bots, which announce moved and resolved topics.
	systemRealm = "zulipinternal"
)

// pull stores the topic's new posts in the inbox.
func (p *pass) pull(ctx context.Context) error {
	return p.client.pagesAfter(ctx, p.link.Topic, p.at.Cursor, func(posts []post) error {
		for _, post := range posts {
			if err := ctx.Err(); err != nil {
				return err
			}
			if p.link.hears(post) {
				if err := p.store(ctx, post); err != nil {
					return err
				}
				p.at.Unrung = true
			}
			p.at.Cursor, p.at.FetchFailures = post.ID, 0
		}
		return p.save()
	})
}

// hears reports whether a post is for the agent. Another chamber's is not, unless
// it is allowed by name: two agents would answer each other for ever.
func (l Link) hears(post post) bool {
	if post.SenderID == l.BotID {
		return false
	}
	if len(l.Senders) > 0 {
		return slices.Contains(l.Senders, post.SenderID)
	}
	return post.Client != clientName && post.SenderRealm != systemRealm
}

func (p *pass) store(ctx context.Context, post post) error {
	m := chamber.Message{
		// Padded, so that names sort in order. Another server has the same ids.
		Key:  fmt.Sprintf("zulip-%010d-%.6s", post.ID, chamber.Fingerprint(p.link.Account.Site)),
		From: cmp.Or(post.SenderName, "Zulip"),
		Time: time.Unix(post.Timestamp, 0),
		Body: text.Clip(post.Content, chamber.MaxMessage/2),
	}
	if len(p.link.Senders) == 0 {
		m.Source = chamber.SourceZulip
	}
	if err := p.fetchFiles(ctx, &m); err != nil {
		return err
	}
	_, err := p.chamber.Post(chamber.Inbox, m)
	if errors.Is(err, chamber.ErrDuplicate) {
		return nil
	}
	if err == nil {
		p.Pulled++
	}
	return err
}

// fetchFiles attaches the uploads that m links to. Of one that cannot be had, m says so.
func (p *pass) fetchFiles(ctx context.Context, m *chamber.Message) error {
	for i, upload := range uploadsIn(m.Body, p.link.Account.Site) {
		if i == maxFiles {
			m.Body += fmt.Sprintf("\n\n(Only the first %d files were fetched.)", maxFiles)
			break
		}
		data, err := p.client.download(ctx, upload, chamber.MaxAttachment)
		if err == nil {
			file, err := p.chamber.Attach(path.Base(upload), upload, bytes.NewReader(data))
			if err != nil {
				return err
			}
			m.Attachments = append(m.Attachments, file)
			continue
		}
		switch kind := classify(err); {
		case kind == throttled || kind == lockedOut || ctx.Err() != nil:
			return err
		case kind == outage && !errors.Is(err, errTooLarge) && p.at.FetchFailures < maxTries:
			p.at.FetchFailures++
			return err
		}
		m.Body += fmt.Sprintf("\n\n(The file %q could not be fetched from Zulip: %v.)", path.Base(upload), err)
	}
	return nil
}

var uploadLink = regexp.MustCompile(`(?:^|[\s(<])(https?://[^\s/]+)?(/user_uploads/(?:[^\s()<>?#]|\([^\s()]*\))+)`)

// uploadsIn lists the paths of the site's uploads that a text links to.
func uploadsIn(content, site string) []string {
	var uploads []string
	for _, match := range uploadLink.FindAllStringSubmatch(content, -1) {
		upload, err := url.PathUnescape(match[2])
		// With ".." in it, a link would aim the credentials at any part of the API.
		if err != nil || upload != path.Clean(upload) || match[1] != "" && !strings.EqualFold(match[1], site) {
			continue
		}
		if !slices.Contains(uploads, upload) {
			uploads = append(uploads, upload)
		}
	}
	return uploads
}
