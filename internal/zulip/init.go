package zulip

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"cryochamber/internal/disk"
	"cryochamber/internal/notify"
)

// Backlog is how many of the messages that are in the outbox at init are posted.
const Backlog = 20

// Setup is what the owner gives init.
type Setup struct {
	Account       Account
	Stream, Topic string
	// Senders are user ids or email addresses.
	Senders []string
	// History asks for all that the topic and the outbox hold already.
	History bool
}

// Linked is what init did.
type Linked struct {
	Link
	// Waiting messages of the outbox will be posted; Skipped ones were archived.
	Waiting, Skipped int
	// Shared is true if another chamber on this host uses the same topic.
	Shared bool
}

// Init checks a setup with the server and stores it. For the topic that is linked
// already it keeps the progress, so a new key loses nothing.
func (b *Bridge) Init(ctx context.Context, setup Setup) (linked Linked, err error) {
	if err := b.chamber.Present(); err != nil {
		return linked, err
	}
	link, newest, err := b.discover(ctx, setup)
	if classify(err) == lockedOut {
		err = fmt.Errorf("%w; %s", err, zuliprcHint)
	}
	if err != nil {
		return linked, err
	}
	err = b.exclusively(ctx, func() error {
		var old Link
		var at progress
		if _, err := disk.ReadJSON(b.entry.Path(linkFile), &old); err != nil {
			return err
		}
		if _, err := disk.ReadJSON(b.entry.Path(progressFile), &at); err != nil {
			return err
		}
		if linked.Waiting, linked.Skipped, err = b.skipBacklog(at.Place == "" && !setup.History); err != nil {
			return err
		}
		if at.Place != link.place() {
			at = progress{Place: link.place(), Cursor: newest, LastPost: newest}
		}
		if setup.History {
			at.Cursor = 0
		}
		at.LockedOut, at.Trouble, link.Schedule = "", trouble{}, old.Schedule
		if err := disk.WriteJSON(b.entry.Path(progressFile), at); err != nil {
			return err
		}
		if err := b.saveLink(link); err != nil || link.Schedule == nil {
			return errors.Join(err, b.report(link, at))
		}
		return errors.Join(b.install(ctx, link), b.report(link, at))
	})
	linked.Link, linked.Shared = link, b.shares(link)
	return linked, err
}

// discover asks the server for all that a link holds, and for the topic's last post.
func (b *Bridge) discover(ctx context.Context, setup Setup) (link Link, newest int64, err error) {
	link = Link{
		Account: setup.Account, Network: networkVariables(),
		Topic: Topic{Stream: strings.TrimPrefix(strings.TrimSpace(setup.Stream), "#"), Name: strings.TrimSpace(setup.Topic)},
	}
	client, err := newClient(link.Account, new(knownRoot), b.now())
	if err != nil {
		return link, 0, err
	}
	me, err := client.me(ctx)
	if err != nil {
		return link, 0, err
	}
	if link.BotID = me.ID; me.IsBot != nil && !*me.IsBot {
		return link, 0, fmt.Errorf("%s is a person's account, whose own posts would never reach the agent; add a generic bot and %s", link.Account.Email, zuliprcHint)
	}
	if link.Topic.StreamID, err = client.streamID(ctx, link.Topic.Stream); err != nil {
		return link, 0, advise(err, "check the stream's name, and subscribe the bot to it if it is private")
	}
	var maxTopic int
	if link.MaxLength, maxTopic, err = client.lengths(ctx); err != nil {
		return link, 0, err
	}
	if n := utf8.RuneCountInString(link.Topic.Name); n == 0 || n > maxTopic || strings.ContainsAny(link.Topic.Name, "\r\n") {
		return link, 0, fmt.Errorf("--topic must be one line of 1 to %d characters", maxTopic)
	}
	for _, sender := range setup.Senders {
		id, err := strconv.ParseInt(strings.TrimSpace(sender), 10, 64)
		if err != nil {
			if id, err = client.userID(ctx, strings.TrimSpace(sender)); err != nil {
				return link, 0, fmt.Errorf("--allow-sender %s: %w; give the user ID from the person's Zulip profile", sender, err)
			}
		}
		link.Senders = append(link.Senders, id)
	}
	newest, err = client.newestID(ctx, link.Topic)
	return link, newest, advise(err, "subscribe the bot to the stream")
}

// networkVariables returns what a pass needs of the shell's environment, which the OS does not give it.
func networkVariables() map[string]string {
	variables := map[string]string{}
	for _, name := range notify.NetworkVariables {
		if value := os.Getenv(name); value != "" {
			variables[name] = value
		}
	}
	return variables
}

// advise adds a next step to a refusal.
func advise(err error, step string) error {
	if classify(err) == refused {
		return fmt.Errorf("%w; %s", err, step)
	}
	return err
}

// skipBacklog keeps months of an old chamber's messages from flooding a stream.
func (b *Bridge) skipBacklog(skip bool) (waiting, skipped int, err error) {
	files, err := b.outbox()
	for ; skip && err == nil && len(files)-skipped > Backlog; skipped++ {
		err = b.chamber.ArchiveSent(files[skipped].Name)
	}
	return len(files) - skipped, skipped, err
}

func (b *Bridge) shares(link Link) bool {
	entries, _ := b.host.Entries()
	for _, entry := range entries {
		var other Link
		if found, _ := disk.ReadJSON(entry.Path(linkFile), &other); found && entry != b.entry && other.place() == link.place() {
			return true
		}
	}
	return false
}

// Exposes reports whether a file lies in the chamber, where the agent can read it.
func (b *Bridge) Exposes(path string) bool {
	return strings.HasPrefix(b.chamber.Resolve(path), b.chamber.Dir+"/")
}
