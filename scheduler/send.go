package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/scheduler/policy"
)

// Ring has the OS run a wake, if the chamber is started.
func (k *Keeper) Ring(ctx context.Context) error {
	record, err := k.Entry.Record()
	if err != nil || !record.Active {
		return err
	}
	backend, err := k.Backend(record)
	if err == nil {
		err = backend.Kick(ctx, k.Job(record))
	}
	if err != nil {
		// It may have completed or been stopped just now.
		if record, _ = k.Entry.Record(); record.Active {
			return fmt.Errorf("cannot ring the chamber: %w; `cryo doctor --fix` may mend that", err)
		}
	}
	return nil
}

// Receipt is a message that is on disk.
type Receipt struct {
	Message chamber.Message `json:"message"`
	// Delay says why the agent will not see it at once; empty if it will.
	Delay string `json:"delay"`
	// Duplicate is true if its Key had been used, so nothing was stored.
	Duplicate bool `json:"duplicate"`
	// sent is the size of the outbox before it.
	sent int
}

// Send stores a message for the agent and rings the chamber. Without an error the
// message is on disk, whether or not anything will wake for it.
func (k *Keeper) Send(ctx context.Context, m chamber.Message) (Receipt, error) {
	if err := k.Require(); err != nil {
		return Receipt{}, err
	}
	var receipt Receipt
	receipt.sent, _ = k.Chamber.Sent()
	if m.From = cmp.Or(m.From, "human"); m.Time.IsZero() {
		m.Time = k.Now()
	}
	var err error
	receipt.Message, err = k.Chamber.Post(chamber.Inbox, m)
	if receipt.Duplicate = errors.Is(err, chamber.ErrDuplicate); err != nil && !receipt.Duplicate {
		return Receipt{}, err
	}
	if err := k.Ring(ctx); err != nil {
		receipt.Delay = err.Error()
	} else {
		receipt.Delay = k.delay(receipt.Message.Name)
	}
	return receipt, nil
}

func (k *Keeper) delay(name string) string {
	v, err := k.view()
	if err != nil {
		return "the chamber cannot wake: " + err.Error()
	}
	if !disk.Exists(k.Chamber.Path(chamber.InboxDir, name)) {
		return ""
	}
	if err := v.requireActive(); err != nil {
		return "nothing will wake for it: " + err.Error()
	}
	now := v.now()
	due := policy.Decide(v.Facts, now).Wake
	switch {
	case len(v.inboxDir) == 0 && due.At.IsZero():
		return "nothing will wake for it: the inbox is not in watch_dirs and no wake is planned; run `cryo wake`"
	case len(v.inboxDir) == 0:
		return "nothing will wake for it: the inbox is not in watch_dirs, so it waits for the next wake, " + when.Show(due.At, now)
	case due.Hold != nil && due.Hold.Kind != policy.HoldRetry:
		return "it is held back by " + due.Hold.Reason + " until " + when.Show(due.At, now)
	}
	return ""
}

func (v *view) requireActive() error {
	switch {
	case v.record.Active:
		return nil
	case v.State.Complete:
		return errors.New("the chamber is complete; `cryo start` runs it again")
	case v.State.Session == 0:
		return errors.New("the chamber has not been started; run `cryo start`")
	}
	return errors.New("the chamber is stopped; run `cryo start`")
}

// ErrUnanswered means that the agent cannot answer now. The message is kept.
var ErrUnanswered = errors.New("the agent has not answered")

// AwaitReply passes on what comes to the outbox, until the agent has dealt with the
// message or a notice says that it cannot.
func (k *Keeper) AwaitReply(ctx context.Context, receipt Receipt, show func(chamber.Message)) (err error) {
	sent, mark := receipt.sent, receipt.sent
	defer func() {
		// Older messages that are still unread stay so.
		if read, readErr := k.Chamber.ReadMark(); readErr == nil && read == mark {
			_ = k.Chamber.MarkRead(sent)
		}
	}()
	if !waitFor(ctx, 0, func() bool {
		record, _ := k.Entry.Record()
		// The answer is in the outbox before the message leaves the inbox.
		dealtWith := !disk.Exists(k.Chamber.Path(chamber.InboxDir, receipt.Message.Name))
		var messages []chamber.Message
		if messages, sent, err = k.Chamber.SentAfter(sent); err != nil {
			return true
		}
		for _, m := range messages {
			show(m)
		}
		if !dealtWith {
			err = k.whyUnanswered(record, receipt.Message.Time)
		}
		return dealtWith || err != nil && len(messages) == 0
	}) {
		return ctx.Err()
	}
	return err
}

func (k *Keeper) whyUnanswered(record host.Record, since time.Time) error {
	state, err := k.Chamber.State()
	var why string
	switch last := state.Last; {
	case err != nil:
		why = err.Error()
	case !record.Active:
		why = "the chamber is not started"
	case record.Trouble.Count > 0 && record.Trouble.Retry.After(when.Now()):
		why = record.Trouble.Cause
	case state.Run == nil && last != nil && last.Error != "" && last.Started.After(since):
		why = last.Error
	default:
		return nil
	}
	return fmt.Errorf("%w: %s; the message is kept", ErrUnanswered, why)
}

// WakeNow asks for a session at once, whatever holds it back, with a message if
// there is one. It still queues for one of the host's slots.
func (k *Keeper) WakeNow(ctx context.Context, m chamber.Message) error {
	if err := k.Require(); err != nil {
		return err
	}
	v, err := k.view()
	if err == nil {
		err = v.requireActive()
	}
	if err != nil {
		return err
	}
	demand := host.Demand{Trigger: policy.ByOwner, At: v.now()}
	if m.Body != "" {
		// Tied together, or a wake that came between the two would give each a session.
		m.From, m.Time = cmp.Or(m.From, "human"), v.now()
		m.Key = m.FreshKey()
		demand.Message = m.Key + chamber.MessageSuffix
	}
	if err := k.Entry.Set(func(record *host.Record) { record.Demand = demand }); err != nil {
		return err
	}
	if m.Body != "" {
		if _, err := k.Chamber.Post(chamber.Inbox, m); err != nil {
			return err
		}
	}
	return k.Ring(ctx)
}
