package units

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coreos/go-systemd/v22/unit"
)

// RingVariable names, in a run's environment, what the back end started it as.
const RingVariable = "CRYO_RING"

// Service renders the template unit ID@.service. Each trigger starts an instance
// of its own, because systemd drops a trigger for a service that is active.
func Service(job Job) []byte {
	options := section("Unit",
		"Description", label(job.Description),
		// Without the default ordering, a long run at boot holds up no target.
		"DefaultDependencies", "no",
		"After", "basic.target",
		"CollectMode", "inactive-or-failed",
		// With a limit, the sixth message in ten seconds ends the watcher for good.
		"StartLimitIntervalSec", "0",
	)
	kind := "oneshot"
	if job.Listen != "" {
		kind = "exec"
	}
	options = append(options, section("Service",
		"Type", kind,
		"ExecStart", commandLine(job.Command),
		"Environment", RingVariable+"=%n",
		// SIGTERM is for the run, which ends its children; SIGKILL is for them all.
		"KillMode", "mixed",
		"TimeoutStopSec", "15",
		"OOMPolicy", "continue",
		// A shutdown stops the slice, and so the run. A template's own slice would outlive it.
		"Slice", "app.slice",
		"Restart", "on-failure",
		"RestartSec", "10",
	)...)
	for _, variable := range job.Env {
		options = append(options, section("Service", "Environment", quote(variable))...)
	}
	if job.Every > 0 {
		// Keeps "Starting" and "Finished" out of the journal, and errors in.
		options = append(options, section("Service", "LogLevelMax", "notice", "SyslogLevel", "notice")...)
	}
	return serialize(options)
}

// IntervalTimer renders the timer of a job with Every.
func IntervalTimer(job Job) []byte {
	every := strconv.FormatInt(job.Every.Milliseconds(), 10) + "ms"
	return serialize(append(
		section("Unit", "Description", label(job.Description), "CollectMode", "inactive-or-failed"),
		section("Timer", "OnActiveSec", every, "OnUnitInactiveSec", every, "AccuracySec", "100ms")...))
}

// Socket renders the socket of a job with Listen.
func Socket(job Job) []byte {
	return serialize(append(
		section("Unit", "Description", label(job.Description), "CollectMode", "inactive-or-failed"),
		// FreeBind: at boot the address may not be up yet.
		section("Socket", "ListenStream", label(job.Listen), "FreeBind", "yes", "TriggerLimitIntervalSec", "0", "Slice", "app.slice")...))
}

func section(name string, pairs ...string) []*unit.UnitOption {
	var options []*unit.UnitOption
	for i := 0; i < len(pairs); i += 2 {
		options = append(options, unit.NewUnitOption(name, pairs[i], pairs[i+1]))
	}
	return options
}

func serialize(options []*unit.UnitOption) []byte {
	data, _ := io.ReadAll(unit.Serialize(options)) // reads from memory
	return data
}

// label makes s safe as a value that takes no quotes.
func label(s string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		if r == '\\' || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, s), "%", "%%")
}

func commandLine(command []string) string {
	// systemd refuses such characters in a program's path, but not in an argument.
	if strings.ContainsFunc(command[0], func(r rune) bool { return strings.ContainsRune(`"'\$*?[`, r) || !unicode.IsPrint(r) }) {
		command = append([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, command...)
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = strings.ReplaceAll(quote(word), "$", "$$")
	}
	return strings.Join(words, " ")
}

// quote makes s one word, with no specifier in it.
func quote(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '%':
			out.WriteString("%%")
		case r == '"' || r == '\\':
			out.WriteString(`\` + s[:size])
		case r == utf8.RuneError || !unicode.IsPrint(r):
			for _, b := range []byte(s[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return `"` + out.String() + `"`
}
