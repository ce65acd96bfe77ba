//go:build !simclock

package when

import (
	"context"
	"time"
)

// Now is the wall clock. It carries no monotonic reading, which can stand still
// while the machine sleeps.
func Now() time.Time { return time.Now().Round(0) }

// Pause is one short step of a wait for the wall clock: read Now again after it.
// It ends early, with the context's error, when ctx is done.
func Pause(ctx context.Context, d time.Duration) error { return pause(ctx, d) }
