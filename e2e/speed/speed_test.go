// Package speed measures the round trips of docs/performance.md, through the
// binaries on a real user manager. Every figure is a median.
package speed

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"cryochamber/e2e/rig"
	"cryochamber/internal/chamber"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent") }

// The agent notes when it started, then does the least that a session can.
const agent = `#!/bin/bash
echo "$EPOCHREALTIME" >>started
[ -e orders ] && . ./orders
exec cryo-agent hibernate --until-message --linger 0
`

const settings = "agent = './agent'\nmax_sessions_per_hour = 0\nmax_sessions_per_day = 0\n"

type bench struct {
	*rig.Machine
	dir string
	c   chamber.Chamber
}

func newChamber(m *rig.Machine, dir string) bench {
	m.Write(dir+"/cryo.toml", settings)
	m.Write(dir+"/agent", agent)
	return bench{m, dir, chamber.Chamber{Dir: m.Path(dir)}}
}

// until polls far more finely than the figures that it serves.
func until(b *testing.B, done func() bool) {
	b.Helper()
	for deadline := time.Now().Add(rig.Patience); !done(); time.Sleep(500 * time.Microsecond) {
		if time.Now().After(deadline) {
			b.Fatal("timed out")
		}
	}
}

func (x bench) session() int {
	state, _ := x.c.State()
	return state.Session
}

func (x bench) awaitSleep(b *testing.B, session int) {
	until(b, func() bool {
		state, _ := x.c.State()
		return state.Session >= session && state.Run == nil && state.Asleep && !x.c.RunLock().Held()
	})
}

// rest waits for the doorbells of the last trip to die down.
func (x bench) rest() {
	x.Eventually(func() error { return rig.Hold(60*time.Millisecond, x.NoProcesses) })
}

func (x bench) lastStart() time.Time {
	starts := strings.Fields(x.Read(x.dir + "/started"))
	seconds, _ := strconv.ParseFloat(starts[len(starts)-1], 64)
	return time.UnixMicro(int64(seconds * 1e6))
}

func row(b *testing.B, name string, n int, sample func(*testing.B) time.Duration) {
	b.Run(name, func(b *testing.B) { rig.ReportMedian(b, "ms", n, func() time.Duration { return sample(b) }) })
}

func (x bench) timed(program string, args ...string) func(*testing.B) time.Duration {
	return func(b *testing.B) time.Duration {
		command := x.Command(program, args...)
		command.Dir = x.c.Dir
		began := time.Now()
		if err := command.Run(); err != nil {
			out, _ := x.Try(program, append([]string{"--dir", x.dir}, args...)...)
			b.Fatalf("%s %q: %v\n%s", program, args, err, out)
		}
		return time.Since(began)
	}
}

// trip times one session, from ring until the time that ended gives.
func (x bench) trip(ring func(*testing.B) time.Time, ended func(b *testing.B, session int) time.Time) func(*testing.B) time.Duration {
	return func(b *testing.B) time.Duration {
		x.rest()
		next := x.session() + 1
		began := ring(b)
		end := ended(b, next)
		x.awaitSleep(b, next)
		return end.Sub(began)
	}
}

func (x bench) roundTrips(b *testing.B) {
	send := func(b *testing.B) time.Time {
		began, command := time.Now(), x.Command("cryo", "--dir", x.dir, "send", "ping")
		if err := command.Start(); err != nil {
			b.Fatal(err)
		}
		go func() { _ = command.Wait() }()
		return began
	}
	asleep := func(b *testing.B, session int) time.Time {
		x.awaitSleep(b, session)
		return time.Now()
	}
	started := func(b *testing.B, session int) time.Time {
		x.awaitSleep(b, session)
		return x.lastStart()
	}
	x.Write(x.dir+"/orders", "cryo-agent reply pong\n")
	row(b, "send-to-reply", 30, func(b *testing.B) time.Duration {
		sent, _ := x.c.Sent()
		index := x.c.Path(chamber.PrivateDir, "dialog.jsonl")
		before, _ := os.Stat(index)
		took := x.trip(send, func(b *testing.B, _ int) time.Time {
			// The index is written last, once the reply is durable.
			until(b, func() bool { now, _ := os.Stat(index); return now.Size() > before.Size() })
			return time.Now()
		})(b)
		if replies, _, _ := x.c.SentAfter(sent); len(replies) != 1 || replies[0].Body != "pong" {
			b.Fatalf("the replies are %v", replies)
		}
		return took
	})
	x.Write(x.dir+"/orders", "")
	row(b, "message-to-asleep", 30, x.trip(send, asleep))
	row(b, "file-to-agent", 30, x.trip(func(*testing.B) time.Time {
		began := time.Now()
		x.Write(fmt.Sprintf("%s/messages/inbox/%d.md", x.dir, began.UnixNano()), "ping")
		return began
	}, started))
	row(b, "due-to-agent", 21, x.trip(func(*testing.B) time.Time {
		due := time.Now().Add(1300 * time.Millisecond).Truncate(time.Second)
		x.Cryo(x.dir, "todo", "add", "ring", "--at", due.Format(time.RFC3339))
		return due
	}, started))
	x.rest()
}

func (x bench) commands(b *testing.B) {
	for _, args := range [][]string{{"status"}, {"history", "--last", "20"}, {"log", "--last", "20"}, {"receive"}, {"todo", "list"}} {
		row(b, "cryo-"+args[0], 50, x.timed("cryo", args...))
	}
	row(b, "cryo-ps", 10, x.timed("cryo", "ps"))
}

// controls are the commands that change a chamber, each timed with no wake under way.
func (x bench) controls(b *testing.B) {
	x.Write(x.dir+"/cryo.toml", settings+"[checks.quick]\nrun = 'true'\nevery = '1 day'\n")
	commands := [][]string{
		{"init"}, {"reload"}, {"check", "quick"}, {"send", "ping"}, {"wake"}, {"todo", "add", "x"}, {"restart"}, {"stop"}, {"cancel"}, {"start"},
	}
	samples := make([][]time.Duration, len(commands))
	for range 11 {
		for i, args := range commands {
			x.rest()
			samples[i] = append(samples[i], x.timed("cryo", args...)(b))
		}
	}
	for i, args := range commands {
		rig.Report(b, "control-"+args[0], map[string]float64{"ms": rig.Median(samples[i])})
	}
	x.rest()
}

// verbs are run beside an agent that waits, as its own commands are.
func (x bench) verbs(b *testing.B) {
	x.Run("mkfifo", x.dir+"/gate")
	x.Write(x.dir+"/orders", ": >waiting; read -r <gate\n")
	session := x.session() + 1
	x.Cryo(x.dir, "wake")
	x.AwaitFile(x.dir + "/waiting")
	state, _ := x.c.State()
	x.Setenv(chamber.SessionVariable, state.Run.Token)
	for _, args := range [][]string{
		{"note", "a note"}, {"send", "a message"}, {"receive"}, {"dialog", "--last", "10"}, {"time", "+1 day"},
		{"reply", "an answer"}, {"todo", "list"}, {"alert", "notify", "owner", "silence"},
		{"hibernate", "--wake", "+1 day", "--linger", "0"},
	} {
		row(b, "agent-"+args[0], 50, x.timed("cryo-agent", args...))
	}
	x.Setenv(chamber.SessionVariable, "")
	x.Write(x.dir+"/orders", "")
	x.Write(x.dir+"/gate", "go\n")
	x.awaitSleep(b, session)
}

func (x bench) all(b *testing.B) {
	x.Cryo(x.dir, "start")
	x.awaitSleep(b, 1)
	x.commands(b)
	x.roundTrips(b)
	x.verbs(b)
	x.controls(b)
}

func BenchmarkNewChamber(b *testing.B) { newChamber(rig.New(b, rig.Systemd), "new").all(b) }

func BenchmarkTenYears(b *testing.B) {
	x := newChamber(rig.New(b, rig.Systemd), "old")
	x.age(b)
	x.all(b)
}
