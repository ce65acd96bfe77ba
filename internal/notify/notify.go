// Package notify delivers one message to a chamber's owner: through a shoutrrr
// URL, on the desktop, by email or to a webhook. It also pings a heartbeat.
//
// Every call ends within Timeout and tries once; retries are the caller's. No
// error holds a part of a URL other than its scheme, since services keep their
// secrets in the user, the host, the path and the query alike.
package notify

import (
	"strings"
	"time"

	"cryochamber/internal/text"
)

// Timeout bounds one delivery.
const Timeout = 20 * time.Second

// Kind says who speaks in a message, and how pressing it is.
type Kind string

// The kinds of message.
const (
	KindMessage  Kind = "message"
	KindQuestion Kind = "question"
	KindNotice   Kind = "notice"
	KindAlert    Kind = "alert"
)

// Message is what the owner is told. A webhook gets it as JSON.
type Message struct {
	// ID is the same at every try, so that a receiver can drop a repeat.
	ID      string    `json:"id"`
	Chamber string    `json:"chamber"`
	Kind    Kind      `json:"kind"`
	Subject string    `json:"subject"`
	Body    string    `json:"text"`
	Time    time.Time `json:"time"`
}

const maxTitle = 120

// title is one short line, safe in a header.
func (m Message) title() string {
	title := m.Chamber
	if m.Subject != "" {
		title += ": " + m.Subject
	}
	return text.Line(title, maxTitle)
}

// body is never blank, which most services refuse.
func (m Message) body() string {
	if strings.TrimSpace(m.Body) == "" {
		return "(no text)"
	}
	return strings.ToValidUTF8(m.Body, "\uFFFD")
}
