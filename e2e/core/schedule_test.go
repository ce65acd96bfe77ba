package core_test

import (
	"fmt"
	"testing"
	"time"

	"cryochamber/e2e/rig"
)

func nextWake(t *testing.T, m *rig.Machine) time.Time {
	t.Helper()
	var status struct {
		NextWake time.Time `json:"next_wake"`
	}
	must(t, m.JSON(&status, "cryo", "status", "--json"))
	return status.NextWake
}

func TestCrashesFollowTheRetrySchedule(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		m.Chamber(".")
		m.Write("each.sh", "[ -e mended ] || exit 0\ncryo-agent reply 'at last'; rest")
		m.Cryo(".", "send", "still here")
		m.Cryo(".", "start")

		var history []struct{ Started, Ended time.Time }
		var planned time.Time
		for i, delay := range []time.Duration{5 * time.Second, 15 * time.Second, time.Minute} {
			m.AwaitStatus(".", "state=sleeping", fmt.Sprint("failures=", i+1))
			next := nextWake(t, m)
			must(t, m.JSON(&history, "cryo", "history", "--json"))
			if history[i].Started.Before(planned.Truncate(time.Second)) {
				t.Errorf("try %d came at %v, before %v", i+1, history[i].Started, planned)
			}
			if got := next.Sub(history[i].Ended); (got - delay).Abs() > 1500*time.Millisecond {
				t.Errorf("the retry after failure %d is in %v, want %v", i+1, got, delay)
			}
			planned = next
		}
		must(t, m.History(".", "*.outcome=crashed,crashed,crashed"))
		must(t, fileCount(m, "messages/inbox/*.md", 1)())
		must(t, fileCount(m, "messages/outbox/*.md", 1)())
		if _, err := m.Try("cryo", "status"); err == nil {
			t.Error("status exits 0 for a failing chamber")
		}

		// The watcher is still there, and a new message tries once.
		m.Write("messages/inbox/new.md", "try again\n")
		m.AwaitStatus(".", "state=sleeping", "failures=4")
		must(t, rig.Hold(2*time.Second, fileCount(m, "runs/[0-9]", 4)))

		m.Write("mended", "")
		m.Cryo(".", "wake")
		m.AwaitStatus(".", "state=sleeping", "failures=0", "next_wake=null")
		must(t, fileCount(m, "messages/inbox/archive/*", 2)())
		// One notice of the failures, the reply, and one notice of the recovery.
		m.Eventually(fileCount(m, "messages/outbox/*.md", 3))
	})
}

func TestQuietHours(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		now := time.Now().UTC().Truncate(time.Minute)
		end := now.Add(2 * time.Hour)
		m.Chamber(".", fmt.Sprintf(`quiet_hours = "%s-%s"`, now.Add(-time.Hour).Format("15:04"), end.Format("15:04")))
		m.Write("1.sh", "nap '+1 second'")
		m.Cryo(".", "start")
		m.AwaitStatus(".", "state=sleeping", "session=1", "reason~(?i)quiet")
		m.Cryo(".", "todo", "add", "can wait", "--at", "+1 second")
		must(t, rig.Hold(3*time.Second, fileCount(m, "runs/[0-9]", 1)))
		if got := nextWake(t, m); !got.Equal(end) {
			t.Errorf("the next wake is at %v, want %v", got, end)
		}

		m.Cryo(".", "todo", "add", "cannot wait", "--at", "+1 second", "--urgent")
		m.AwaitStatus(".", "state=sleeping", "session=2")
		m.Cryo(".", "send", "are you up?")
		m.AwaitStatus(".", "state=sleeping", "session=3")
	})
}
