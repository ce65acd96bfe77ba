// Command unruly is the agent of a chaos run. It keeps an honest ledger, and
// misbehaves in every other way.
//
//	unruly TEMPER LEDGER SEED STORM
//
// A "moody" agent misbehaves while the file STORM exists. A "doomed" one always
// crashes, and a "runaway" one always wants to be woken in a second.
package main

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cryochamber/e2e/chaos/ledger"
)

type agent struct {
	ledger ledger.Ledger
	run    int64
	random *rand.Rand
}

func main() {
	if len(os.Args) < 5 {
		log.Fatal("usage: unruly TEMPER LEDGER SEED STORM")
	}
	temper, storm := os.Args[1], os.Args[4]
	a := &agent{ledger: ledger.Ledger(os.Args[2]), run: time.Now().UnixNano()}
	seed, err := strconv.ParseUint(os.Args[3], 10, 64)
	must(err)
	past, err := a.ledger.Read()
	must(err)
	a.random = rand.New(rand.NewPCG(seed, uint64(len(past))))

	a.record(ledger.Entry{Kind: ledger.Started})
	seat, litter := a.claim("agent"), a.claim("descendant")
	defer func() { _ = seat.Close() }()
	prompt, err := io.ReadAll(os.Stdin)
	must(err)
	a.see(string(prompt))

	_, err = os.Stat(storm)
	switch {
	case temper == "doomed":
	case temper == "runaway":
		a.hibernate(soon(1), "--linger", "0")
	case err == nil:
		a.misbehave(litter)
	default:
		a.hibernate(time.Time{}, "--linger", "0")
	}
	_ = litter.Close()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func soon(seconds int) time.Time {
	return time.Now().Truncate(time.Second).Add(time.Duration(seconds) * time.Second)
}

func (a *agent) record(entry ledger.Entry) {
	entry.Run = a.run
	must(a.ledger.Add(entry))
}

func (a *agent) chance(percent int) bool { return a.random.IntN(100) < percent }

// claim takes a lock that the kernel frees only when its last holder has died.
func (a *agent) claim(holder string) *os.File {
	file, err := os.Create(string(a.ledger) + "." + holder)
	must(err)
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		a.record(ledger.Entry{Kind: ledger.Overlap, Text: holder})
	}
	return file
}

// see records the messages in a text. A prompt also recalls archived ones, so
// only those that are still in the inbox count.
func (a *agent) see(text string) {
	paths, _ := filepath.Glob("messages/inbox/*.md")
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		if token := ledger.Token.Find(data); token != nil && strings.Contains(text, string(token)) {
			a.record(ledger.Entry{Kind: ledger.Seen, Text: string(token)})
		}
	}
}

func verb(args ...string) (string, bool) {
	cmd := exec.Command("cryo-agent", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	return string(out), err == nil
}

func (a *agent) misbehave(litter *os.File) {
	if a.chance(20) {
		signal.Ignore(syscall.SIGTERM, syscall.SIGHUP)
	}
	if a.chance(25) {
		child := exec.Command("sleep", "3600")
		child.ExtraFiles = []*os.File{litter}
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: a.chance(50)}
		must(child.Start())
	}
	if a.chance(5) {
		fmt.Print(strings.Repeat("\x1b[31m\xff noise", 100_000))
	}
	time.Sleep(time.Duration(a.random.IntN(400)) * time.Millisecond)
	if a.chance(30) {
		a.record(ledger.Entry{Kind: ledger.Replying})
		verb("reply", "noted")
	}
	if a.chance(15) {
		due := soon(1 + a.random.IntN(4))
		a.record(ledger.Entry{Kind: ledger.Planning, Due: due})
		if _, ok := verb("todo", "add", "an errand", "--at", due.Format(time.RFC3339)); ok {
			a.record(ledger.Entry{Kind: ledger.Planned, Due: due})
		}
	}

	due := soon(a.random.IntN(4))
	switch roll := a.random.IntN(100); {
	case roll < 6:
		os.Exit(roll % 2)
	case roll < 8:
		time.Sleep(time.Hour)
	case roll < 14:
		a.hibernate(due, "--exit", "1")
	case roll < 30:
		a.hibernate(due, "--linger", "1")
	case roll < 45:
		a.hibernate(time.Time{}, "--linger", "0")
	default:
		a.hibernate(due, "--linger", "0")
	}
	if a.chance(10) {
		time.Sleep(300 * time.Millisecond)
		os.Exit(3)
	}
}

// hibernate reads its mail and tries again when it is refused, as a model does.
func (a *agent) hibernate(due time.Time, flags ...string) {
	until := []string{"hibernate", "--until-message"}
	if !due.IsZero() {
		until = []string{"hibernate", "--wake", due.Format(time.RFC3339)}
	}
	for range 20 {
		a.record(ledger.Entry{Kind: ledger.Retiring, Due: due})
		if _, ok := verb(slices.Concat(until, flags)...); ok {
			a.record(ledger.Entry{Kind: ledger.Retired, Due: due})
			return
		}
		mail, ok := verb("receive")
		if !ok {
			return // What it printed is lost, so it must not go on to hibernate.
		}
		a.see(mail)
	}
}
