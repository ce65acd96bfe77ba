package zulip

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

const (
	firstRetry, lastRetry = 2 * time.Second, 5 * time.Minute
	// throttleWait serves for a 429 that names no time.
	throttleWait = time.Minute
	// outageGrace is how long an outage lasts before `cryo status` shows it.
	outageGrace = 10 * time.Minute
	// reporter is our name among the chamber's problems.
	reporter = "zulip"
)

// Direction is the way that messages go.
type Direction int

// The directions.
const (
	Push Direction = 1 << iota
	Pull
)

// Moved counts the messages that crossed.
type Moved struct{ Pushed, Pulled int }

// pass is one exchange with the server, by the holder of the run lock.
type pass struct {
	*Bridge
	Moved
	link   Link
	at     progress
	saved  []byte
	client *client
}

func (b *Bridge) newPass() (*pass, error) {
	p := &pass{Bridge: b}
	var err error
	if p.link, p.at, err = b.load(); err != nil {
		return nil, err
	}
	if p.saved, err = json.Marshal(p.at); err != nil {
		return nil, err
	}
	for name, value := range p.link.Network {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	p.client, err = newClient(p.link.Account, &p.at.Root, b.now())
	return p, err
}

// save writes the progress if it has changed, so an idle pass writes nothing.
func (p *pass) save() error {
	data, err := json.Marshal(p.at)
	if err != nil || bytes.Equal(data, p.saved) {
		return err
	}
	if err := disk.Write(p.entry.Path(progressFile), append(data, '\n')); err != nil {
		return err
	}
	p.saved = data
	return nil
}

// exchange moves messages, and records how that went. It returns what stopped it.
func (p *pass) exchange(ctx context.Context, way Direction) error {
	var err error
	if way&Push != 0 {
		err = p.push(ctx)
	}
	// The owner is still heard when only posting fails.
	if kind := classify(err); way&Pull != 0 && kind != throttled && kind != lockedOut {
		if pullErr := p.pull(ctx); pullErr != nil {
			err = pullErr
		}
	}
	if ctx.Err() == nil {
		p.note(err)
	}
	// A chamber that cannot be rung now is rung by a later pass.
	if p.at.Unrung && p.keeper.Ring(ctx) == nil {
		p.at.Unrung = false
	}
	return errors.Join(err, p.save(), p.report(p.link, p.at))
}

// note turns an exchange's result into the time of the next.
func (p *pass) note(err error) {
	now, was := p.now(), p.at.Trouble
	switch kind := classify(err); {
	case err == nil:
		if was.Count > 0 && !was.Throttled {
			p.chamber.Log(now, "zulip: sync works again")
		}
		p.at.Trouble, p.at.LockedOut = trouble{}, ""
		// Only for show, so an idle pass need not wait for the disk.
		if stamp := p.entry.Path(lastSyncFile); os.Chtimes(stamp, now, now) != nil {
			_ = disk.Write(stamp, nil)
		}
	case kind == lockedOut:
		if p.at.LockedOut == "" {
			p.at.LockedOut = err.Error()
			p.chamber.Log(now, p.at.problem(now, outageGrace))
			_, err = p.chamber.Post(chamber.Outbox, chamber.Message{From: "cryo", Notice: true, Subject: "Zulip sync has stopped", Body: p.at.problem(now, outageGrace)})
			p.at.Unrung = p.at.Unrung || err == nil
		}
	default:
		wait := backoff(was.Count, firstRetry, lastRetry)
		if kind == throttled {
			wait = throttleWait
		}
		if answer, ok := errors.AsType[*apiError](err); ok && answer.retryAfter > 0 {
			wait = answer.retryAfter
		}
		if was.Count == 0 && kind != throttled {
			p.chamber.Log(now, "zulip: sync failed and will be retried: "+err.Error())
		}
		if p.Moved != (Moved{}) {
			was = trouble{}
		}
		p.at.Trouble = trouble{was.Count + 1, text.Line(err.Error(), 400), when.Earliest(was.Since, now), now.Add(wait), kind == throttled}
	}
}

// backoff doubles first for each earlier failure, up to last.
func backoff(failures int, first, last time.Duration) time.Duration {
	return min(first<<min(failures, 20), last)
}

// wait is how long it is until the next try. A clock that was set back does not stretch it.
func (t trouble) wait(now time.Time) time.Duration {
	if now.Before(t.Since) {
		return 0
	}
	return t.Retry.Sub(now)
}

// problem is what the owner must know, if anything. An outage counts after grace.
func (at progress) problem(now time.Time, grace time.Duration) string {
	if at.LockedOut != "" {
		return fmt.Sprintf("Zulip refused the bot's credentials (%s), so sync has stopped; run `cryo-zulip init` with a fresh zuliprc", at.LockedOut)
	}
	if at.Trouble.Count > 0 && now.Sub(at.Trouble.Since) >= grace {
		return fmt.Sprintf("Zulip sync has been failing since %s: %s", when.Stamp(at.Trouble.Since), at.Trouble.Cause)
	}
	aside := slices.DeleteFunc(slices.Sorted(maps.Keys(at.Drafts)), func(name string) bool { return at.Drafts[name].Refusal == "" })
	if len(aside) > 0 {
		return fmt.Sprintf("%s could not be posted to Zulip, such as %s/%s (%s); `cryo-zulip push` tries again now, and moving the file to archive/ gives it up",
			text.Count(len(aside), "message"), chamber.OutboxDir, aside[0], at.Drafts[aside[0]].Refusal)
	}
	return ""
}

// report tells `cryo status` and `cryo start` how the sync stands.
func (b *Bridge) report(link Link, at progress) error {
	problem, chat := "", link.Schedule != nil && at.LockedOut == ""
	if link.Schedule != nil {
		problem = at.problem(b.now(), outageGrace)
	}
	if record, err := b.entry.Record(); err != nil || record.Problems[reporter] == problem && record.Chat == chat {
		return err
	}
	return b.entry.Set(func(record *host.Record) {
		record.Dir, record.Chat, record.Problems = b.chamber.Dir, chat, host.With(record.Problems, reporter, problem)
	})
}

// Exchange moves messages now, for the owner. It cuts a back-off short and retries
// refused posts, but sits out a 429.
func (b *Bridge) Exchange(ctx context.Context, way Direction) (moved Moved, err error) {
	if _, _, err := b.load(); err != nil {
		return moved, err
	}
	if err := b.chamber.Present(); err != nil {
		return moved, err
	}
	err = b.exclusively(ctx, func() error {
		p, err := b.newPass()
		if err != nil {
			return err
		}
		for _, d := range p.at.Drafts {
			if way&Push != 0 {
				d.Retry = time.Time{}
			}
		}
		wasLockedOut := p.at.LockedOut != ""
		err = p.insist(ctx, way)
		moved = p.Moved
		if err == nil && wasLockedOut && p.link.Schedule != nil {
			err = b.install(ctx, p.link)
		}
		if problem := p.at.problem(b.now(), outageGrace); problem != "" && (classify(err) == lockedOut || err == nil && way&Push != 0) {
			return errors.New(problem)
		}
		return err
	})
	return moved, err
}

// insist repeats an exchange that the server throttles, while the waits are short.
func (p *pass) insist(ctx context.Context, way Direction) error {
	const patience = 2 * time.Minute
	for {
		if t, now := p.at.Trouble, p.now(); t.Throttled && t.wait(now) > 0 {
			if t.Retry.Sub(t.Since) > patience {
				return fmt.Errorf("the bot is over Zulip's rate limit; try again after %s", when.Show(t.Retry, now))
			}
			if err := p.pause(ctx, t.wait(now)); err != nil {
				return err
			}
		}
		if err := p.exchange(ctx, way); classify(err) != throttled || ctx.Err() != nil {
			return err
		}
	}
}
