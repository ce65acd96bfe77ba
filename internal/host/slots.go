package host

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"cryochamber/internal/disk"
)

// seats is how many wakes may stay resident to wait for a slot.
const seats = 16

// ErrQueueFull means that a wake should exit and come back for a slot later.
var ErrQueueFull = errors.New("the queue for a session slot is full")

// Slots caps how many agents run at once. Each is a flock, so a killed wake frees its own.
type Slots struct {
	dir string
	// Count is how many there are; 0 is no cap.
	Count int
}

// Slots returns the host's slots. A cryohub.toml that does not parse gives the default number.
func (h Host) Slots() Slots {
	settings, _ := h.Settings()
	return Slots{filepath.Join(h.StateDir(), "slots"), settings.MaxConcurrentSessions}
}

func (s Slots) takeAny(kind string, count int) (release func(), err error) {
	return disk.Pool{Prefix: filepath.Join(s.dir, kind), Size: count}.Try()
}

func (s Slots) queue() disk.Lock { return disk.FileLock(filepath.Join(s.dir, "queue")) }

// Try takes a slot if one is free and nobody waits. release is nil otherwise.
func (s Slots) Try() (release func(), err error) {
	if s.Count == 0 {
		return func() {}, nil
	}
	if s.queue().Held() {
		return nil, nil
	}
	return s.takeAny("slot", s.Count)
}

// Wait queues for a slot. Only the head of the queue polls.
func (s Slots) Wait(ctx context.Context) (release func(), err error) {
	if s.Count == 0 {
		return s.Try()
	}
	leaveSeat, err := s.takeAny("seat", seats)
	if leaveSeat == nil {
		return nil, errors.Join(ErrQueueFull, err)
	}
	defer leaveSeat()
	leaveQueue, err := s.queue().Wait(ctx)
	if err != nil {
		return nil, err
	}
	defer leaveQueue()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if release, err := s.takeAny("slot", s.Count); release != nil || err != nil {
			return release, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}
