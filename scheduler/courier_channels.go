package scheduler

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"cryochamber/internal/chamber"
	"cryochamber/internal/notify"
	"cryochamber/internal/when"
)

// channel is one way to the owner.
type channel struct {
	// key stands for it in files, and name in what people read. Neither holds a secret.
	key, name string
	send      func(context.Context, parcel) error
}

const (
	desktopKey   = "desktop"
	heartbeatKey = "heartbeat-"
)

func isHeartbeat(key string) bool { return strings.HasPrefix(key, heartbeatKey) }

// channelsOf returns the channels that a parcel has yet to go through.
func channelsOf(config chamber.Config, p parcel) (channels []channel) {
	if p.Beat == "" {
		channels = append(notifyChannels(config), actionChannels(config, p.Action, p.Target)...)
	} else if config.HeartbeatURL != "" {
		channels = []channel{{heartbeatKey + chamber.Fingerprint(config.HeartbeatURL), "heartbeat_url", func(ctx context.Context, p parcel) error {
			return notify.Ping(ctx, config.HeartbeatURL, p.Beat)
		}}}
	}
	return slices.DeleteFunc(channels, func(c channel) bool { return slices.Contains(p.Done, c.key) })
}

func notifyChannels(config chamber.Config) (channels []channel) {
	for i, address := range config.Notify {
		name := fmt.Sprintf("entry %d of notify (%s)", i+1, notify.Service(address))
		channels = append(channels, channel{"notify-" + chamber.Fingerprint(address), name, func(ctx context.Context, p parcel) error {
			return notify.Send(ctx, address, p.Message)
		}})
	}
	return channels
}

// actionChannels returns the channel of an alert's action, if it may be used. The
// agent can write any target into the outbox, so this is where the rule is kept.
func actionChannels(config chamber.Config, action, target string) []channel {
	entry := slices.Index(config.AlertTargets, target) + 1
	c := channel{key: action + "-" + chamber.Fingerprint(target), name: fmt.Sprintf("entry %d of alert_targets (%s)", entry, action)}
	mailsAnyway := func(address string) bool { return notify.Mails(address, target) }
	switch {
	case action == "notify":
		c = channel{desktopKey, "the desktop", func(ctx context.Context, p parcel) error { return notify.Desktop(ctx, p.Message) }}
	case entry > 0 && action == "webhook" && notify.CheckWeb(target) == nil:
		c.send = func(ctx context.Context, p parcel) error { return notify.Webhook(ctx, target, p.Message) }
	case entry > 0 && action == "email" && notify.CheckEmail(target) == nil && !slices.ContainsFunc(config.Notify, mailsAnyway):
		c.send = func(ctx context.Context, p parcel) error { return notify.Email(ctx, config.Notify, target, p.Message) }
	default:
		return nil
	}
	return []channel{c}
}

// adoptSavedEnv gives this process the owner's PATH, proxies and certificates.
func (k *Keeper) adoptSavedEnv() {
	saved, _ := k.SavedEnv() // the OS's variables serve most channels
	for _, name := range append([]string{"PATH"}, notify.NetworkVariables...) {
		if value := saved.Get(name); value != "" {
			_ = os.Setenv(name, value)
		}
	}
}

// testChannels sends a test to each of the owner's channels.
func (k *Keeper) testChannels(ctx context.Context, config chamber.Config) []Diagnosis {
	test := parcel{Beat: notify.BeatSuccess, Message: notify.Message{
		ID: "test", Chamber: k.Chamber.Name(), Kind: notify.KindNotice, Time: when.Now(),
		Subject: "A test", Body: "This is a test from `cryo doctor --notify`. Nothing is wrong.",
	}}
	channels := append(notifyChannels(config), channelsOf(config, test)...)
	for _, target := range config.AlertTargets {
		channels = slices.Concat(channels, actionChannels(config, "webhook", target), actionChannels(config, "email", target))
	}
	if len(channels) == 0 {
		return []Diagnosis{{Check: "notify", Grade: Warning, Detail: "there is nothing to test; set `notify` in cryo.toml"}}
	}
	var all []Diagnosis
	for i, err := range k.sendNow(ctx, channels, test) {
		all = append(all, verdict("notify", "sent a test to "+channels[i].name, err))
	}
	return all
}

// sendNow tries each channel once, past the queue, and returns each one's error.
func (k *Keeper) sendNow(ctx context.Context, channels []channel, p parcel) []error {
	k.adoptSavedEnv()
	errs := make([]error, len(channels))
	var senders sync.WaitGroup
	for i, c := range channels {
		senders.Go(func() {
			if err := c.send(ctx, p); err != nil {
				errs[i] = fmt.Errorf("%s: %w", c.name, err)
			}
		})
	}
	senders.Wait()
	return errs
}
