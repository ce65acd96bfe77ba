package scheduler

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/internal/when"
	"cryochamber/platform"
	"cryochamber/units"
)

// The states of a chamber.
const (
	New      = "new"
	Running  = "running"
	Sleeping = "sleeping"
	Stopped  = "stopped"
	Complete = "complete"
	Missing  = "missing"
)

// Status is a chamber at a glance. It holds no secret.
type Status struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Dir     string `json:"dir"`
	State   string `json:"state"`
	Session int    `json:"session"`
	// NextWake is when the next session is planned.
	NextWake *time.Time `json:"next_wake"`
	// Reason says in one line what the chamber is doing or waiting for.
	Reason   string `json:"reason"`
	Backend  string `json:"backend"`
	Failures int    `json:"failures"`
	// Problems keep the chamber from its job, and Warnings are limits to know of.
	Problems []string `json:"problems"`
	Warnings []string `json:"warnings"`

	Agent    string `json:"agent"`
	Provider string `json:"provider"`
	Timezone string `json:"timezone"`
	Workdir  string `json:"workdir"`
	Summary  string `json:"summary"`
	// Waiting counts messages for the agent, and Unread those for the owner.
	Waiting      int              `json:"waiting"`
	Unread       int              `json:"unread"`
	Question     *chamber.Message `json:"question"`
	OpenTodos    int              `json:"open_todos"`
	CostTodayUSD *float64         `json:"cost_today_usd"`
	LastSession  *chamber.Session `json:"last_session"`

	// What the OS should have in place.
	record  host.Record
	job     units.Job
	next    time.Time
	watches bool
	busy    bool
	// lack is what it has not.
	lack string
}

// Status reads the chamber, and asks the OS whether its job is as it should be.
func (k *Keeper) Status(ctx context.Context) (Status, error) {
	record, err := k.Entry.Record()
	if err == nil && record.Dir == "" {
		if err := k.Require(); err != nil {
			return Status{}, err
		}
	}
	s := confirm(ctx, k.Host, []*Keeper{k})[0]
	if k.chatIsDown(ctx, record) {
		s.Problems = append(s.Problems, "chat sync is not running, so no message crosses; run `cryo-zulip sync`")
	}
	if backend, err := k.Backend(record); err == nil && record.Active {
		limits, _ := platform.Limits(ctx, backend, false) // confirm has met what is fatal
		s.Warnings = append(s.Warnings, limits...)
	}
	return s, nil
}

// List returns the status of each chamber that the host knows, by name.
func List(ctx context.Context, h host.Host) ([]Status, error) {
	entries, err := h.Entries()
	keepers := make([]*Keeper, len(entries))
	for i, entry := range entries {
		keepers[i] = &Keeper{Host: h, Entry: entry}
	}
	all := slices.DeleteFunc(confirm(ctx, h, keepers), func(s Status) bool { return s.Dir == "" && len(s.Problems) == 0 })
	slices.SortFunc(all, func(a, b Status) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Dir, b.Dir)) })
	return all, err
}

// confirm holds the chambers against the OS. A wake can come between the two
// readings, so a mismatch counts only if it stays.
func confirm(ctx context.Context, h host.Host, keepers []*Keeper) []Status {
	all := make([]Status, len(keepers))
	doubtful := make([]int, len(keepers))
	for i := range doubtful {
		doubtful[i] = i
	}
	for try := 0; try < 4 && len(doubtful) > 0; try++ {
		time.Sleep(time.Duration(try) * 30 * time.Millisecond)
		var readers sync.WaitGroup
		for part := range slices.Chunk(doubtful, len(doubtful)/runtime.GOMAXPROCS(0)+1) {
			readers.Go(func() {
				for _, i := range part {
					all[i] = keepers[i].describe()
				}
			})
		}
		readers.Wait()
		doubtful = inspect(ctx, h, all, doubtful)
	}
	return all
}

// inspect adds what the OS lacks to the chosen statuses, and returns those.
func inspect(ctx context.Context, h host.Host, all []Status, chosen []int) (mismatched []int) {
	byBackend := map[string][]int{}
	for _, i := range chosen {
		if all[i].record.Active {
			byBackend[all[i].Backend] = append(byBackend[all[i].Backend], i)
		}
	}
	for name, group := range byBackend {
		jobs := make([]units.Job, len(group))
		for j, i := range group {
			jobs[j] = all[i].job
		}
		var seen []units.Status
		backend, err := platform.Open(name, h.StateDir())
		if err == nil {
			seen, err = backend.Inspect(ctx, jobs...)
		}
		for j, i := range group {
			if err != nil {
				all[i].Problems = append(all[i].Problems, err.Error())
			} else if lack := all[i].lacks(seen[j]); lack != "" {
				all[i].lack, all[i].Problems = lack, append(all[i].Problems, lack+"; run `cryo start` or `cryo doctor --fix`")
				mismatched = append(mismatched, i)
			}
		}
	}
	return mismatched
}

func (s Status) lacks(os units.Status) string {
	slack := backstop
	if s.record.Queued() {
		slack = longestQueueRetry
	}
	switch {
	case !os.Installed:
		return "the chamber's job is not installed, so nothing will wake it"
	case s.busy || os.Running:
		return ""
	case !s.next.IsZero() && (os.Armed.IsZero() || os.Armed.After(when.Latest(s.next, when.Now()).Add(slack))):
		return "no timer is armed for the next wake"
	case s.watches && !os.Watching && s.record.Problems[watcherReporter] == "":
		return "the watcher is not running, so a new file would not wake the agent"
	}
	return ""
}
