package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// A check is a script command that `eventually` and `consistently` can repeat.
type check struct {
	minArgs int
	run     func(ts *testscript.TestScript, args []string) error
}

// On a line of their own, exec, exists and grep are testscript's built-ins.
var checks = map[string]check{
	"exec":   {1, func(ts *testscript.TestScript, args []string) error { return ts.Exec(args[0], args[1:]...) }},
	"exists": {1, checkExists},
	"grep":   {2, checkGrep},
	"files":  {2, checkFiles},
	"json": {2, func(ts *testscript.TestScript, args []string) error {
		return Match(ts.ReadFile(args[0]), args[1:]...)
	}},
	"status":       {1, checkReport("status")},
	"history":      {1, checkReport("history")},
	"processes":    {2, checkProcesses},
	"timers":       {1, checkTimers},
	"no-processes": {0, func(ts *testscript.TestScript, _ []string) error { return MachineOf(ts).NoProcesses() }},
	"no-units":     {0, func(ts *testscript.TestScript, _ []string) error { return MachineOf(ts).NoUnits() }},
}

// parseCheck reads `[!] CHECK ARGS...`.
func parseCheck(ts *testscript.TestScript, negated bool, words []string) func() error {
	if len(words) > 0 && words[0] == "!" {
		negated, words = !negated, words[1:]
	}
	if len(words) == 0 {
		ts.Fatalf("a check must follow")
	}
	c, ok := checks[words[0]]
	if !ok || len(words) <= c.minArgs {
		ts.Fatalf("%q is not a check, or lacks arguments", words[0])
	}
	return func() error {
		err := c.run(ts, words[1:])
		switch {
		case !negated:
			return err
		case err == nil:
			return fmt.Errorf("%q holds, and should not", words)
		}
		return nil
	}
}

// eventually is `eventually [DURATION] [!] CHECK ARGS...`.
func eventually(ts *testscript.TestScript, negated bool, args []string) {
	if negated {
		ts.Fatalf("write `eventually ! CHECK`")
	}
	limit := Patience
	if len(args) > 0 {
		if given, err := time.ParseDuration(args[0]); err == nil {
			limit, args = given, args[1:]
		}
	}
	ts.Check(Poll(limit, parseCheck(ts, false, args)))
}

// consistently is `consistently DURATION [!] CHECK ARGS...`. It shows that
// something does not happen.
func consistently(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: consistently DURATION [!] CHECK ARGS...")
	}
	span, err := time.ParseDuration(args[0])
	ts.Check(err)
	ts.Check(Hold(span, parseCheck(ts, false, args[1:])))
}

// Hold calls check again and again for a span of time, and returns its first error.
func Hold(span time.Duration, check func() error) error {
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		if err := check(); err != nil {
			return err
		}
	}
	return check()
}

func checkExists(ts *testscript.TestScript, paths []string) error {
	for _, path := range paths {
		if _, err := os.Stat(ts.MkAbs(path)); err != nil {
			return err
		}
	}
	return nil
}

// checkGrep is `grep [-count=N] PATTERN FILE`.
func checkGrep(ts *testscript.TestScript, args []string) error {
	want, counted := strings.CutPrefix(args[0], "-count=")
	pattern, path := args[len(args)-2], args[len(args)-1]
	data, err := os.ReadFile(ts.MkAbs(path))
	if err != nil {
		return err
	}
	found := len(compile(ts, pattern).FindAll(data, -1))
	if counted && strconv.Itoa(found) != want || !counted && found == 0 {
		return fmt.Errorf("%d matches of %q in %s:\n%.3000s", found, pattern, path, data)
	}
	return nil
}

// checkFiles is `files N DIR [PATTERN]`. It counts the regular files directly in
// DIR that are not hidden; with PATTERN, those whose content matches.
func checkFiles(ts *testscript.TestScript, args []string) error {
	dir, re := ts.MkAbs(args[1]), compile(ts, strings.Join(args[2:], " "))
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var found []string
	var all strings.Builder
	for _, entry := range entries {
		if !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err == nil && re.Match(data) {
			found = append(found, entry.Name())
		}
		fmt.Fprintf(&all, "\n--- %s\n%.600s", entry.Name(), data)
	}
	if err := count(args[0], found); err != nil {
		return fmt.Errorf("%w%.4000s", err, all.String())
	}
	return nil
}

// checkReport is `status|history [-dir DIR] CONDITION...`.
func checkReport(report string) func(*testscript.TestScript, []string) error {
	return func(ts *testscript.TestScript, args []string) error {
		dir := "."
		if args[0] == "-dir" && len(args) > 2 {
			dir, args = args[1], args[2:]
		}
		// Not ts.Exec, which would log every try of an `eventually`.
		m := *MachineOf(ts)
		m.env = m.Env()
		for _, name := range []string{"HOME", "PATH", "TZ", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "CRYO_NO_SERVICE", "CRYO_BACKEND"} {
			if value := ts.Getenv(name); value != "" {
				m.Setenv(name, value)
			}
		}
		return m.Expect([]string{"cryo", "--dir", ts.MkAbs(dir), report, "--json"}, args...)
	}
}

// checkProcesses is `processes N PATTERN`.
func checkProcesses(ts *testscript.TestScript, args []string) error {
	return count(args[0], MachineOf(ts).Find(args[1]))
}

// checkTimers is `timers N`.
func checkTimers(ts *testscript.TestScript, args []string) error {
	m := MachineOf(ts)
	if m.Backend.Timers == nil {
		ts.Fatalf("%s has no timers to list", m.Backend.Name)
	}
	timers, err := m.Backend.Timers(m)
	if err != nil {
		return err
	}
	return count(args[0], timers)
}

func count[T any](want string, found []T) error {
	if strconv.Itoa(len(found)) != want {
		return fmt.Errorf("want %s, found %d: %.1000s", want, len(found), fmt.Sprint(found))
	}
	return nil
}

func compile(ts *testscript.TestScript, pattern string) *regexp.Regexp {
	re, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	return re
}
