package scheduler

import (
	"context"

	"cryochamber/internal/host"
	"cryochamber/platform"
	"cryochamber/units"
)

// chatJob is as much of cryo-zulip's job as it takes to ask after it and ring it.
func (k *Keeper) chatJob(record host.Record) units.Job {
	return units.Job{ID: k.Entry.JobID(host.ChatJob), Command: []string{record.Binary}}
}

// chatIsDown reports whether chat sync is installed and its timer does not run.
func (k *Keeper) chatIsDown(ctx context.Context, record host.Record) bool {
	backend, err := k.Backend(record)
	if err != nil || !record.Chat {
		return false
	}
	seen, err := backend.Inspect(ctx, k.chatJob(record))
	return err == nil && seen[0].Installed && !seen[0].Serving && !seen[0].Running
}

// reviveChat starts chat sync again where nothing outlives a reboot.
func (k *Keeper) reviveChat(ctx context.Context, record host.Record) {
	if backend, err := k.Backend(record); err == nil && record.Backend == platform.Portable && k.chatIsDown(ctx, record) {
		_ = backend.Kick(ctx, k.chatJob(record)) // status shows it if it stays down
	}
}
