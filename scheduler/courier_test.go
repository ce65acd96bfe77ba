package scheduler

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/notify"
	"cryochamber/internal/when"
)

func TestChannelsOfAnAlert(t *testing.T) {
	config := chamber.Config{
		Notify:       []string{"smtp://mail.test/?from=cryo@host.test&to=owner@host.test"},
		AlertTargets: []string{"owner@host.test", "oncall@host.test", "https://hook.test/a"},
	}
	for _, c := range []struct{ action, target, want string }{
		{"", "https://hook.test/a", ""},
		{"notify", "anything", "the desktop"},
		{"email", "oncall@host.test", "entry 2 of alert_targets (email)"},
		{"email", "owner@host.test", ""},
		{"email", "stranger@host.test", ""},
		{"email", "https://hook.test/a", ""},
		{"webhook", "https://hook.test/a", "entry 3 of alert_targets (webhook)"},
		{"webhook", "https://hook.test/a/../b", ""},
		{"webhook", "https://hook.test/a?leak=1", ""},
		{"../run", "https://hook.test/a", ""},
	} {
		var names []string
		for _, channel := range channelsOf(config, parcel{Action: c.action, Target: c.target})[1:] {
			names = append(names, channel.name)
		}
		if got := strings.Join(names, ", "); got != c.want {
			t.Errorf("%s %s goes to %q besides notify, want %q", c.action, c.target, got, c.want)
		}
	}
}

func TestAFullQueueKeepsItsAlerts(t *testing.T) {
	var q queue
	dropped := q.add(append([]parcel{{Action: "notify"}}, make([]parcel, maxParcels+4)...), when.Now())
	if dropped != 5 || len(q.Parcels) != maxParcels || q.Parcels[0].Action == "" || q.Parcels[1].Serial != 7 {
		t.Errorf("dropped %d, and kept %d that start with %+v", dropped, len(q.Parcels), q.Parcels[:2])
	}
}

func TestANewBeatReplacesThoseThatAreStuck(t *testing.T) {
	var q queue
	now := when.Now()
	q.add([]parcel{{Beat: notify.BeatStart}, {}, {Beat: notify.BeatFail}}, now)
	later := outage{Failures: 1, Retry: now.Add(time.Minute)}
	q.Outages = map[string]outage{heartbeatKey + "a": later, "notify-a": later}
	q.add([]parcel{{Beat: notify.BeatSuccess}}, now)
	if len(q.Parcels) != 2 || q.Parcels[1].Beat != notify.BeatSuccess || !q.Outages[heartbeatKey+"a"].isOver(now) || q.Outages["notify-a"].isOver(now) {
		t.Errorf("got %+v", q)
	}
}

func TestAMessageThatAServiceRefusesIsPassedAndInTheEndGivenUp(t *testing.T) {
	k, err := Open(host.Under(t.TempDir()), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	config := chamber.Config{Notify: []string{"ntfy://ntfy.test/a"}}
	var sent []string
	c := notifyChannels(config)[0]
	c.send = func(_ context.Context, p parcel) error {
		if p.Message.Body == "refused" {
			return errors.New("400")
		}
		sent = append(sent, p.Message.Body)
		return nil
	}
	try := func(change func(*queue)) queue {
		q, err := k.updateQueue(change)
		err = errors.Join(err, k.try(t.Context(), c, q.waiting(config, c.key), q.Outages[c.key].Failures, true))
		q, sweepErr := k.updateQueue(func(q *queue) { q.sweep(config) })
		if err = errors.Join(err, sweepErr); err != nil {
			t.Fatal(err)
		}
		return q
	}

	// One failure may be the service's, so the order is kept.
	if q := try(func(q *queue) {
		q.add([]parcel{{Message: notify.Message{Body: "refused"}}, {Message: notify.Message{Body: "fine"}}}, when.Now())
	}); len(sent) > 0 || q.problem(config) != "" {
		t.Fatalf("sent %q, and the problem is %q", sent, q.problem(config))
	}
	if q := try(func(*queue) {}); !slices.Equal(sent, []string{"fine"}) || !strings.HasPrefix(q.problem(config), "1 notification cannot") {
		t.Fatalf("sent %q, and the problem is %q", sent, q.problem(config))
	}
	if q := try(func(q *queue) { q.Parcels[0].Queued = when.Now().Add(-parcelLifetime) }); len(q.Parcels)+len(q.Outages) > 0 {
		t.Errorf("%+v is left", q)
	}
}
