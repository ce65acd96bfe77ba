package core_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"cryochamber/e2e/rig"
)

var noBrakes = []string{"max_sessions_per_hour = 0", "max_sessions_per_day = 0"}

// together runs n commands at once.
func together(t *testing.T, m *rig.Machine, n int, command func(i int) []string) {
	t.Helper()
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() {
			argv := command(i)
			if _, err := m.Try(argv[0], argv[1:]...); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

// This takes all of the processor, so it does not run beside the other tests.
func TestParallelSendsAreEachShownOnce(t *testing.T) {
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		const sends = 200
		m.Chamber(".", noBrakes...)
		// A prompt also recalls the last messages, so only those that are still in
		// the inbox count as shown by it.
		m.Write("each.sh", `
			cat messages/inbox/*.md | grep '^parcel' | sed 's/^/> /' | grep -Fx -f - runs/$run >now
			until rest; do cryo-agent receive >>now; done
			sort -u now >>shown`)
		m.Cryo(".", "start")
		together(t, m, sends, func(i int) []string {
			return []string{"cryo", "send", "--subject", "same", fmt.Sprintf("parcel %d.", i)}
		})
		m.Eventually(fileCount(m, "messages/inbox/archive/*", sends))
		m.AwaitStatus(".", "state=sleeping", "failures=0")

		shown := m.Read("shown")
		for i := range sends {
			if times := strings.Count(shown, fmt.Sprintf("> parcel %d.", i)); times != 1 {
				t.Errorf("parcel %d was shown to %d sessions", i, times)
			}
		}
	})
}

func TestParallelTodosAreAllKept(t *testing.T) {
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		const adds = 50
		m.Chamber(".")
		m.Write("1.sh", "hold")
		m.Cryo(".", "start")
		m.AwaitFile("held.1")
		together(t, m, adds, func(i int) []string {
			if i%2 == 0 {
				return []string{"cryo", "todo", "add", fmt.Sprint("item ", i)}
			}
			return []string{"inside", "1", "cryo-agent", "todo", "add", fmt.Sprint("item ", i)}
		})

		var todos []struct {
			ID   int
			Text string
		}
		must(t, m.JSON(&todos, "cryo", "todo", "list", "--json"))
		ids, texts := map[int]bool{}, map[string]bool{}
		for _, todo := range todos {
			ids[todo.ID], texts[todo.Text] = true, true
		}
		if len(ids) != adds || len(texts) != adds {
			t.Errorf("want %d distinct items, got %v", adds, todos)
		}
	})
}

// Each file lands just after the one before was taken, which is when the run is
// on its way out. Nothing else rings, so a missed one would stay for good.
func TestFilesDroppedAsARunExitsAreNotStranded(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		m.Chamber(".", noBrakes...)
		m.Write("agent.sh", "#!/bin/sh\nuntil cryo-agent hibernate --until-message --linger 0; do cryo-agent receive; done\n")
		m.Cryo(".", "start", "--agent", "./agent.sh")
		random := rand.New(rand.NewPCG(1, 1))
		for i := range 400 {
			path := filepath.Join(m.Work, "messages", "inbox", fmt.Sprintf("%d.md", i))
			m.Write("next", "hello\n")
			must(t, os.Rename(m.Path("next"), path))
			for start := time.Now(); m.Read(path) != ""; time.Sleep(2 * time.Millisecond) {
				if time.Since(start) > rig.Patience {
					t.Fatalf("file %d is stranded", i)
				}
			}
			time.Sleep(time.Duration(random.Int64N(int64(40 * time.Millisecond))))
		}
	})
}

func TestChambersQueueForASlot(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, m *rig.Machine) {
		const chambers, slots = 9, 2
		m.Write(m.Home+"/.config/cryo/cryohub.toml", fmt.Sprintf("max_concurrent_sessions = %d\n", slots))
		due := time.Now().Add(8 * time.Second).Format(time.RFC3339)
		for i := range chambers {
			dir := fmt.Sprint("c", i)
			m.Chamber(dir)
			m.Write(dir+"/1.sh", "nap "+due)
			m.Write(dir+"/2.sh", "printf + >>../steps; sleep 1; printf - >>../steps; rest")
			m.Cryo(dir, "start")
		}
		for i := range chambers {
			m.AwaitStatus(fmt.Sprint("c", i), "state=sleeping", "session=2", "failures=0")
		}

		var running, peak int
		steps := m.Read("steps")
		for _, step := range steps {
			running += map[rune]int{'+': 1, '-': -1}[step]
			peak = max(peak, running)
		}
		if peak != slots || len(steps) != 2*chambers {
			t.Errorf("want %d sessions, at most %d together; got %s", chambers, slots, steps)
		}
	})
}

func TestParkedAgentGivesUpItsSlot(t *testing.T) {
	t.Parallel()
	rig.Each(t, func(_ *testing.T, m *rig.Machine) {
		m.Write(m.Home+"/.config/cryo/cryohub.toml", "max_concurrent_sessions = 1\n")
		m.Chamber("parked")
		m.Write("parked/1.sh", "cryo-agent hibernate --until-message --linger 600")
		m.Cryo("parked", "start")
		m.AwaitFile("parked/runs/1")
		m.Chamber("next")
		m.Cryo("next", "start")
		m.AwaitStatus("next", "state=sleeping", "session=1")
	})
}
