// Package zulip keeps a chamber's mailbox and one Zulip topic in step, in short
// passes that an OS timer and a watch on the outbox start.
//
// Each message crosses once, wherever a pass is killed. A pulled one is named by
// its Zulip id, so storing it again does nothing. A post is recorded before it is
// made, and one whose fate is unclear is looked for before it is made again.
//
// The credentials, the topic and the progress are in host state, where the agent
// cannot send them elsewhere.
package zulip

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// Link is what init found out, and what sync was asked for.
type Link struct {
	Account   Account `json:"account"`
	BotID     int64   `json:"bot_id"`
	Topic     Topic   `json:"topic"`
	MaxLength int     `json:"max_length"`
	// Senders, if there are any, are the only people heard, and count as the owner.
	Senders []int64 `json:"senders,omitempty"`
	// Network holds the owner's variables for proxies and certificates.
	Network map[string]string `json:"network,omitempty"`
	// Schedule is set from sync until unsync.
	Schedule *schedule `json:"schedule,omitempty"`
}

// place tells one conversation from another.
func (l Link) place() string {
	return fmt.Sprint(l.Account.Site, " ", l.Topic.StreamID, " ", strings.ToLower(l.Topic.Name))
}

// progress is how far the passes have come.
type progress struct {
	// Place is the link's, at the time.
	Place string `json:"place"`
	// Cursor is the id of the last post that was pulled or passed over.
	Cursor int64 `json:"cursor"`
	// Unrung is true from storing a message until the chamber has been rung.
	Unrung bool `json:"unrung,omitzero"`
	// FetchFailures counts the passes that could not get the next post's files.
	FetchFailures int `json:"fetch_failures,omitzero"`
	// LastPost is at least the id of the bot's last post.
	LastPost int64 `json:"last_post"`
	// Drafts are the outbox's messages that are under way, by name.
	Drafts map[string]*draft `json:"drafts,omitempty"`

	Trouble trouble `json:"trouble,omitzero"`
	// LockedOut is the server's word on credentials that it refused.
	LockedOut    string    `json:"locked_out,omitzero"`
	MissingSince time.Time `json:"missing_since,omitzero"`
	Root         knownRoot `json:"root,omitzero"`
}

// trouble is a run of passes that failed.
type trouble struct {
	Count int       `json:"count"`
	Cause string    `json:"cause"`
	Since time.Time `json:"since"`
	Retry time.Time `json:"retry"`
	// Throttled is true if the server named the time of the retry.
	Throttled bool `json:"throttled,omitzero"`
}

// Keeper is what a bridge needs of the chamber's scheduler.
type Keeper interface {
	// Ring has the OS look at the chamber, if it is started.
	Ring(ctx context.Context) error
	// Config returns the accepted settings.
	Config() (chamber.Config, error)
	// Redactor hides what must not leave the host.
	Redactor() text.Redactor
}

// Bridge joins one chamber to Zulip.
type Bridge struct {
	chamber chamber.Chamber
	host    host.Host
	entry   host.Entry
	keeper  Keeper
	now     func() time.Time
	pause   func(context.Context, time.Duration) error
}

// Open returns a chamber's bridge, whether or not it has a link yet.
func Open(h host.Host, c chamber.Chamber, keeper Keeper) *Bridge {
	return &Bridge{c, h, h.Entry(c.Dir), keeper, when.Now, when.Pause}
}

const (
	linkFile     = "zulip.json"
	progressFile = "zulip-progress.json"
	// lastSyncFile is empty. Its time is that of the last exchange that went through.
	lastSyncFile = "zulip-last-sync"
	runLockFile  = "zulip-run.lock"
	nextLockFile = "zulip-next.lock"
)

// ErrNoLink means that init has not been run for the chamber.
var ErrNoLink = errors.New("this chamber is not linked to Zulip; run `cryo-zulip init --config ZULIPRC --stream NAME`")

func (b *Bridge) load() (link Link, at progress, err error) {
	found, err := disk.ReadJSON(b.entry.Path(linkFile), &link)
	if err == nil && !found {
		err = ErrNoLink
	}
	if err == nil {
		_, err = disk.ReadJSON(b.entry.Path(progressFile), &at)
	}
	if err == nil && at.Place != link.place() {
		err = fmt.Errorf("%s is missing or belongs to another topic; run `cryo-zulip init` again", b.entry.Path(progressFile))
	}
	return link, at, err
}

func (b *Bridge) saveLink(link Link) error { return disk.WriteJSON(b.entry.Path(linkFile), link) }

// exclusively runs work while no pass does.
func (b *Bridge) exclusively(ctx context.Context, work func() error) error {
	release, err := disk.FileLock(b.entry.Path(runLockFile)).Wait(ctx)
	if err != nil {
		return err
	}
	defer release()
	return work()
}
