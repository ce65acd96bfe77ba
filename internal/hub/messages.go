package hub

import (
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

	"cryochamber/internal/chamber"
	"cryochamber/internal/hub/token"
	"cryochamber/internal/text"
)

const (
	maxPage        = 200
	maxAttachments = 20
)

var sources = map[token.Role]string{token.Guest: chamber.SourceGuest, token.Webhook: chamber.SourceWebhook}

func (*server) messages(c *call) (any, error) {
	before, err := c.number("before", 0, 0, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	limit, err := c.number("limit", 50, 1, maxPage)
	if err != nil {
		return nil, err
	}
	page, err := c.chamber.Chamber.Dialog(before, int(limit))
	if !c.isOwner() {
		// Notices tell of the host: its paths, commands and bills.
		page.Messages = slices.DeleteFunc(page.Messages, func(m chamber.Message) bool { return m.Notice })
	}
	for i := range page.Messages {
		m := &page.Messages[i]
		m.From, m.Body = c.chamber.redact(m.From), c.chamber.redact(m.Body)
		m.Subject = c.chamber.redactSubject(m.Subject, m.Body)
	}
	return page, err
}

// redactSubject allows for a subject that was cut from the body in the middle of a secret.
func (o *opened) redactSubject(subject, redactedBody string) string {
	if strings.HasSuffix(subject, "…") && strings.Contains(redactedBody, "[redacted]") {
		return chamber.Message{Body: redactedBody}.Title()
	}
	return o.redact(subject)
}

func (*server) send(c *call) (any, error) {
	var sent struct {
		Body, Subject string
		Attachments   []string
		// From is taken and ignored: the token says who it is from.
		From string
	}
	if err := c.decode(&sent); err != nil {
		return nil, err
	}
	switch {
	case strings.TrimSpace(sent.Body) == "" && len(sent.Attachments) == 0:
		return nil, refuse(http.StatusBadRequest, `the message is empty; send {"body": "your text"}`)
	case len(sent.Body) > chamber.MaxMessage:
		return nil, refuse(http.StatusRequestEntityTooLarge, "the message is over the limit of %s; attach it as a file", text.Size(chamber.MaxMessage))
	}
	if err := c.checkAttachments(sent.Attachments); err != nil {
		return nil, err
	}
	m := chamber.Message{From: c.grant.Name, Source: sources[c.grant.Role], Subject: sent.Subject, Body: sent.Body, Attachments: sent.Attachments}
	if key := c.Header.Get("Idempotency-Key"); key != "" {
		// With the token in it, one sender's key cannot swallow another's message.
		sum := sha256.Sum256([]byte(c.grant.ID + "\n" + key))
		m.Key = fmt.Sprintf("hub-%x", sum[:16])
	}
	receipt, err := c.chamber.Send(c.lasting(), m)
	answer := map[string]any{"name": receipt.Message.Name, "duplicate": receipt.Duplicate}
	if c.isOwner() && receipt.Delay != "" {
		answer["delay"] = c.chamber.redact(receipt.Delay)
	}
	return answer, err
}

func (c *call) checkAttachments(paths []string) error {
	if len(paths) > 0 && c.grant.Role == token.Webhook {
		return refuse(http.StatusForbidden, "a webhook cannot attach files")
	}
	if len(paths) > maxAttachments {
		return refuse(http.StatusBadRequest, "a message can have %d attachments", maxAttachments)
	}
	for _, path := range paths {
		file, _, err := openFile(c.chamber.Chamber, path)
		if err == nil {
			err = file.Close()
		}
		if err != nil || !strings.HasPrefix(path, chamber.AttachmentsDir+"/") {
			return refuse(http.StatusBadRequest, "%.80q is not an attachment; upload the file first", path)
		}
	}
	return nil
}

func (*server) markRead(c *call) (any, error) {
	sent, err := c.chamber.Chamber.Sent()
	if err == nil {
		err = c.chamber.Chamber.MarkRead(sent)
	}
	return done{}, err
}
