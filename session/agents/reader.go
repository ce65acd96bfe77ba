package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	maxDenied = 20
	// patience is how long a CLI may wait out a limit by itself. Past it, a timer
	// does the waiting more cheaply.
	patience = 2 * time.Minute
)

// tally is what every CLI's reader keeps.
type tally struct {
	now    func() time.Time
	report Report
	// waiting is a usage limit that the CLI is still retrying, since waitingSince.
	waiting      *Failure
	waitingSince time.Time
	// silence is for a CLI that does not say how long it will wait: no answer for
	// this long after a limit means that it is still waiting, not thinking.
	silence time.Duration
}

func (t *tally) Report() Report {
	report := t.report
	report.Denied = slices.Clone(report.Denied)
	if t.waiting == nil {
		return report
	}
	if t.waiting.Reset.Sub(t.waitingSince) > patience || t.silence > 0 && t.now().Sub(t.waitingSince) >= t.silence {
		report.Failure, report.Stalled = t.waiting, true
	}
	return report
}

// progress notes that the model answered, so no earlier error was final.
func (t *tally) progress() { t.report.Failure, t.waiting = nil, nil }

// fail notes an error after which the CLI gives up.
func (t *tally) fail(f Failure) string {
	t.report.Failure, t.waiting = &f, nil
	return problem(f.Message)
}

// retrying notes an error after which the CLI tries again.
func (t *tally) retrying(f Failure) string {
	t.progress()
	if f.Kind == UsageLimit {
		t.waiting, t.waitingSince = &f, t.now()
	}
	return problem("retrying: " + f.Message)
}

// retryingIn is retrying, for a CLI that says how long it will wait.
func (t *tally) retryingIn(milliseconds int64, status int, message string) string {
	now := t.now()
	failure := classify(status, message, now)
	if failure.Kind == UsageLimit && failure.Reset.IsZero() {
		failure.Reset = plausible(now.Add(time.Duration(milliseconds)*time.Millisecond), now)
	}
	return t.retrying(failure)
}

// conversation keeps an id, if it is safe to pass back as an argument.
func (t *tally) conversation(id string) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	if id != "" && len(id) <= 200 && id[0] != '-' && strings.Trim(id, allowed) == "" {
		t.report.Conversation = id
	}
}

func (t *tally) deny(what string) {
	what = oneLine(what)
	if what != "" && len(t.report.Denied) < maxDenied && !slices.Contains(t.report.Denied, what) {
		t.report.Denied = append(t.report.Denied, what)
	}
}

// plus returns a new total, so that a Report already handed out does not change.
// Amounts that no run could reach are left out, and so cannot spoil a budget.
func plus[N int64 | float64](total *N, amounts ...N) *N {
	var sum N
	if total != nil {
		sum = *total
	}
	for _, amount := range amounts {
		if amount > 0 && amount < 1e12 {
			sum += amount
		}
	}
	return &sum
}

// decode reads a line as one JSON event. A field whose type has changed in a
// newer CLI is left empty, and the rest is still read.
func decode(line []byte, event any) bool {
	if !bytes.HasPrefix(line, []byte("{")) {
		return false
	}
	err := json.Unmarshal(line, event)
	var mismatch *json.UnmarshalTypeError
	return err == nil || errors.As(err, &mismatch)
}

// content is text that comes either as a string or as a list of blocks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil {
		var blocks []struct{ Text string }
		_ = json.Unmarshal(data, &blocks) // any other shape holds no text
		var texts []string
		for _, block := range blocks {
			if block.Text != "" {
				texts = append(texts, block.Text)
			}
		}
		text = strings.Join(texts, "\n")
	}
	*c = content(text)
	return nil
}

// calls remembers the latest tool calls by id, for CLIs whose refusals give only the id.
type calls struct {
	recent [64]struct{ id, what string }
	next   int
}

func (c *calls) add(id, what string) {
	c.recent[c.next].id, c.recent[c.next].what = oneLine(id), oneLine(what)
	c.next = (c.next + 1) % len(c.recent)
}

func (c *calls) find(id string) string {
	for _, call := range c.recent {
		if call.id == id {
			return call.what
		}
	}
	return ""
}
