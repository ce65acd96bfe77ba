package scheduler

import (
	"context"
	"errors"
	"fmt"

	"cryochamber/internal/chamber"
	"cryochamber/internal/notify"
)

// dispatch is called whenever the outbox may have grown, and at start, stop and completion.
func (k *Keeper) dispatch(context.Context) {}

// dispatchUnstored takes a notice that the chamber could not store, and reports whether it will be delivered.
func (k *Keeper) dispatchUnstored(context.Context, chamber.Message) bool { return false }

// heartbeat is called at each session's start, success and failure.
func (k *Keeper) heartbeat(context.Context, chamber.Config, notify.Beat) {}

// Deliver is one run of the chamber's delivery job.
func (k *Keeper) Deliver(context.Context) error { return nil }

// testChannels sends a test to each of the owner's channels.
func (k *Keeper) testChannels(context.Context, chamber.Config) []Diagnosis { return nil }

// checkChannels says what is wrong with the URLs in the settings.
func checkChannels(config chamber.Config) (err error) {
	for i, address := range config.Notify {
		if bad := notify.Check(address); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: entry %d of notify: %w", chamber.ConfigFile, i+1, bad))
		}
	}
	if config.HeartbeatURL != "" {
		if bad := notify.CheckWeb(config.HeartbeatURL); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: heartbeat_url: %w", chamber.ConfigFile, bad))
		}
	}
	return err
}
