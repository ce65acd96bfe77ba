package scheduler

import (
	"testing"
	"time"
)

func TestATurnedAwayWakeComesBackLessOften(t *testing.T) {
	for waited, longest := range map[time.Duration]time.Duration{
		-time.Hour:       30 * time.Second, // the clock was set back
		0:                30 * time.Second,
		10 * time.Minute: 3 * time.Minute,
		24 * time.Hour:   10 * time.Minute,
	} {
		var seen time.Duration
		for range 1000 {
			retry := queueRetry(waited)
			if seen = max(seen, retry); retry < 5*time.Second || retry > longest {
				t.Fatalf("after %s it comes back in %s", waited, retry)
			}
		}
		if seen < longest/2 {
			t.Errorf("after %s it always comes back within %s", waited, seen)
		}
	}
}
