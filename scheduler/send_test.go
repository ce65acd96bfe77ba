package scheduler

import (
	"errors"
	"os"
	"testing"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/scheduler/policy"
)

// A wake can look between the two writes of `cryo wake TEXT`, or after a session has taken the message.
func TestADemandHoldsWhileItsMessageWaits(t *testing.T) {
	k, _, err := Init(t.Context(), host.Under(t.TempDir()), t.TempDir(), InitOptions{})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(when, want string, done error) {
		t.Helper()
		if v, err := k.view(); errors.Join(done, err) != nil || v.Demand != want {
			t.Fatalf("%s, the demand is %q (%v)", when, v.Demand, errors.Join(done, err))
		}
	}
	expect("before the message", "", k.Entry.Set(func(record *host.Record) {
		record.Dir, record.Demand = k.Chamber.Dir, host.Demand{Trigger: policy.ByOwner, Message: "now.md"}
	}))
	_, err = k.Chamber.Post(chamber.Inbox, chamber.Message{Key: "now", Body: "Look now."})
	expect("with the message", policy.ByOwner, err)
	expect("after the message", "", os.Remove(k.Chamber.Path(chamber.InboxDir, "now.md")))
}
