package zulip

import (
	"context"
	"os"
	"time"
)

// Status is how a chamber's sync stands. It holds no secret.
type Status struct {
	Site    string  `json:"site"`
	Bot     string  `json:"bot"`
	Stream  string  `json:"stream"`
	Topic   string  `json:"topic"`
	Senders []int64 `json:"allowed_senders"`
	// Syncing is true if the OS says that the timer is live.
	Syncing  bool    `json:"syncing"`
	Watching bool    `json:"watching"`
	Interval float64 `json:"interval_seconds,omitzero"`
	// LastSync is when an exchange last went through.
	LastSync *time.Time `json:"last_sync"`
	Cursor   int64      `json:"last_message_id"`
	// Waiting counts the messages that are still to be posted.
	Waiting  int      `json:"waiting"`
	Problems []string `json:"problems"`
}

// Status reads the files and asks the OS, but not the server.
func (b *Bridge) Status(ctx context.Context) (Status, error) {
	link, at, err := b.load()
	if err != nil {
		return Status{}, err
	}
	s := Status{
		Site: link.Account.Site, Bot: link.Account.Email, Stream: link.Topic.Stream, Topic: link.Topic.Name,
		Senders: append([]int64{}, link.Senders...), Cursor: at.Cursor, Problems: []string{},
	}
	files, err := b.outbox()
	if s.Waiting = len(files); err != nil {
		s.Problems = append(s.Problems, err.Error())
	}
	if info, err := os.Stat(b.entry.Path(lastSyncFile)); err == nil {
		s.LastSync = new(info.ModTime().Truncate(time.Second))
	}
	if problem := at.problem(b.now(), 0); problem != "" {
		s.Problems = append(s.Problems, problem)
	}
	if link.Schedule == nil || at.LockedOut != "" {
		return s, nil
	}
	backend, job, err := b.job(*link.Schedule)
	if err != nil {
		return s, err
	}
	live, err := backend.Inspect(ctx, job)
	if err != nil {
		return s, err
	}
	s.Syncing, s.Watching, s.Interval = live[0].Serving, live[0].Watching, job.Every.Seconds()
	if !s.Syncing {
		s.Problems = append(s.Problems, "the sync's timer is not running; run `cryo-zulip sync`")
	}
	return s, nil
}
