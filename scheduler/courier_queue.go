package scheduler

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/internal/notify"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// These keep the queue small while a service is down. The outbox keeps everything.
const (
	maxParcels    = 200
	maxParcelText = 64 << 10
)

// queue is what has yet to reach the owner.
type queue struct {
	// Seen is nil until the first start. What the outbox holds by then is history.
	Seen    *bookmark `json:"seen"`
	Serial  int       `json:"serial"`
	Parcels []parcel  `json:"parcels,omitzero"`
	// Tries counts the tries on all channels.
	Tries int `json:"tries,omitzero"`
	// Outages are by the channel's key.
	Outages map[string]outage `json:"outages,omitzero"`
	Job     courierJob        `json:"job,omitzero"`
}

// bookmark is the last message of the outbox that has been looked at.
type bookmark struct {
	Count int       `json:"count"`
	Name  string    `json:"name,omitzero"`
	Time  time.Time `json:"time,omitzero"`
}

// parcel is a message or a beat. Where it goes is worked out at each try, from
// the settings then in force, so one that waits follows a mended URL.
type parcel struct {
	Serial  int            `json:"serial"`
	Queued  time.Time      `json:"queued"`
	Beat    notify.Beat    `json:"beat,omitzero"`
	Message notify.Message `json:"message,omitzero"`
	// Action and Target are an alert's. The agent wrote them.
	Action string `json:"action,omitzero"`
	Target string `json:"target,omitzero"`
	// Done holds the keys of the channels that have had it.
	Done []string `json:"done,omitzero"`
}

// outage is a run of failed tries on one channel.
type outage struct {
	Failures int       `json:"failures"`
	Cause    string    `json:"cause"`
	Retry    time.Time `json:"retry,omitzero"`
}

func (k *Keeper) queueFile() string { return k.Entry.Path("deliveries.json") }

func (k *Keeper) readQueue() (q queue, err error) {
	_, err = disk.ReadJSON(k.queueFile(), &q)
	return q, err
}

// updateQueue changes the queue under its lock, and writes it if it has changed.
func (k *Keeper) updateQueue(change func(*queue)) (queue, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dispatchPatience)
	defer cancel()
	release, err := disk.FileLock(k.Entry.Path("deliveries.lock")).Wait(ctx)
	if err != nil {
		return queue{}, err
	}
	defer release()
	q, err := k.readQueue()
	if err != nil {
		return q, err
	}
	before, _ := json.Marshal(q)
	change(&q)
	after, err := json.Marshal(q)
	if err != nil || bytes.Equal(before, after) {
		return q, err
	}
	return q, disk.Write(k.queueFile(), append(after, '\n'))
}

func (k *Keeper) hasNews(q queue) bool {
	if q.Seen == nil {
		return true
	}
	_, mark := k.sentSince(*q.Seen)
	return mark != *q.Seen
}

func (k *Keeper) endOfOutbox() *bookmark {
	mark := &bookmark{Time: when.Now()}
	mark.Count, _ = k.Chamber.Sent()
	if last, _, _ := k.Chamber.SentAfter(max(mark.Count-1, 0)); mark.Count > 0 && len(last) > 0 {
		mark.Name = last[0].Name
	}
	return mark
}

// sentSince returns the outbox's messages after a bookmark, and the new one. A
// chamber that cannot be read has no news: the wake reports that itself.
func (k *Keeper) sentSince(seen bookmark) ([]chamber.Message, bookmark) {
	if k.Chamber.Present() != nil || k.Chamber.Sealed() != nil {
		return nil, seen
	}
	messages, count, err := k.Chamber.SentAfter(max(seen.Count-1, 0))
	switch {
	case err != nil || seen.Count == 0:
	case len(messages) > 0 && messages[0].Name == seen.Name:
		messages = messages[1:]
	case len(messages) > 0 || count != seen.Count:
		// The numbering may have changed, as after a `git clean`, so the times must tell.
		messages, count, err = k.Chamber.SentAfter(max(min(count, seen.Count)-maxParcels, 0))
		messages = slices.DeleteFunc(messages, func(m chamber.Message) bool { return !m.Time.After(seen.Time) })
	}
	if err != nil {
		return nil, seen
	}
	if seen.Count = count; len(messages) > 0 {
		last := messages[len(messages)-1]
		seen.Name, seen.Time = last.Name, last.Time
	}
	return messages, seen
}

// enqueue adds the outbox's new messages, and more. The bookmark moves on with no
// channel set too, so that a channel added later gets no history.
func (k *Keeper) enqueue(record host.Record, more []parcel) (queue, error) {
	config, err := k.courierSettings(record)
	if err != nil {
		return queue{}, err
	}
	return k.updateQueue(func(q *queue) {
		var news []chamber.Message
		if q.Seen == nil {
			q.Seen = k.endOfOutbox()
		} else {
			news, *q.Seen = k.sentSince(*q.Seen)
		}
		if dropped := q.add(append(k.wrap(config, news...), more...), when.Now()); dropped > 0 {
			k.log(k.Now(), "gave up notifying of %s: over %d were waiting", text.Count(dropped, "message"), maxParcels)
		}
	})
}

// wrap makes parcels of the messages that have somewhere to go.
func (k *Keeper) wrap(config chamber.Config, messages ...chamber.Message) (parcels []parcel) {
	var hide func(string) string
	for _, m := range messages {
		p := parcel{Action: m.AlertAction, Target: m.AlertTarget}
		if m.Quiet || len(channelsOf(config, p)) == 0 {
			continue
		}
		if hide == nil {
			env, _ := k.SavedEnv()
			hide = redactor(config, env).Redact
		}
		kind, subject := headline(m)
		body := text.Clip(hide(text.Plain(m.Body)), maxParcelText)
		if len(m.Attachments) > 0 {
			body += "\n\n(" + text.Count(len(m.Attachments), "file") + " attached in the outbox)"
		}
		p.Message = notify.Message{ID: m.Name, Chamber: k.Chamber.Name(), Kind: kind, Subject: hide(subject), Body: body, Time: m.Time}
		parcels = append(parcels, p)
	}
	return parcels
}

// headline leaves out the subject of the agent's message, which only repeats its start.
func headline(m chamber.Message) (notify.Kind, string) {
	switch {
	case m.AlertAction != "":
		return notify.KindAlert, m.Subject
	case m.Notice:
		return notify.KindNotice, m.Subject
	case m.Question:
		return notify.KindQuestion, "A question for you"
	}
	return notify.KindMessage, ""
}

// add queues parcels, each of which is worth a try at once, and returns how many
// old ones had to make room. Alerts are the last to go.
func (q *queue) add(parcels []parcel, now time.Time) (dropped int) {
	for _, p := range parcels {
		for key, o := range q.Outages {
			if isBeat := p.Beat != ""; isBeat == isHeartbeat(key) {
				q.Outages[key] = outage{Failures: o.Failures, Cause: o.Cause}
				// A beat that is late says nothing once there is a newer one.
				q.Parcels = slices.DeleteFunc(q.Parcels, func(old parcel) bool { return isBeat && old.Beat != "" })
			}
		}
		q.Serial++
		p.Serial, p.Queued = q.Serial, now
		if q.Parcels = append(q.Parcels, p); len(q.Parcels) > maxParcels {
			oldest := max(slices.IndexFunc(q.Parcels, func(p parcel) bool { return p.Action == "" }), 0)
			q.Parcels, dropped = slices.Delete(q.Parcels, oldest, oldest+1), dropped+1
		}
	}
	return dropped
}

// waiting returns the parcels that a channel has yet to get, oldest first.
func (q *queue) waiting(config chamber.Config, key string) []parcel {
	return slices.DeleteFunc(slices.Clone(q.Parcels), func(p parcel) bool {
		return !slices.ContainsFunc(channelsOf(config, p), func(c channel) bool { return c.key == key })
	})
}

// channels returns those for which a parcel waits.
func (q *queue) channels(config chamber.Config) map[string]channel {
	channels := map[string]channel{}
	for _, p := range q.Parcels {
		for _, c := range channelsOf(config, p) {
			channels[c.key] = c
		}
	}
	return channels
}

// sweep drops the parcels that have nowhere left to go, and the outages that hold none up.
func (q *queue) sweep(config chamber.Config) {
	q.Parcels = slices.DeleteFunc(q.Parcels, func(p parcel) bool { return len(channelsOf(config, p)) == 0 })
	channels := q.channels(config)
	for key := range q.Outages {
		if _, ok := channels[key]; !ok {
			delete(q.Outages, key)
		}
	}
}

func (q *queue) markDone(serial int, key string) {
	if i := slices.IndexFunc(q.Parcels, func(p parcel) bool { return p.Serial == serial }); i >= 0 {
		q.Parcels[i].Done = append(q.Parcels[i].Done, key)
	}
}
