package rig

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

type machineKey struct{}

// MachineOf is the machine that a script runs on.
func MachineOf(ts *testscript.TestScript) *Machine {
	return ts.Value(machineKey{}).(*Machine)
}

// Scripts runs each script of params on a new machine of each back end; by
// default, of [Systemd] and [Portable]. It adds the rig's commands and
// conditions to those of params, whose Setup runs once the machine is up.
// A script's files that start with #! are executable.
func Scripts(t *testing.T, params testscript.Params, backends ...Backend) {
	t.Helper()
	eachBackend(t, backends, func(t *testing.T, backend Backend) {
		if backend.Need != nil {
			backend.Need(t)
		}
		wired := params
		wired.Cmds = scriptCommands()
		maps.Copy(wired.Cmds, params.Cmds)
		wired.Deadline, _ = t.Deadline()
		wired.Setup = func(env *testscript.Env) error {
			if err := setUp(env, backend); err != nil || params.Setup == nil {
				return err
			}
			return params.Setup(env)
		}
		wired.Condition = func(name string) (bool, error) {
			switch name {
			case backend.Name:
				return true, nil
			case Systemd.Name, Portable.Name, "launchd":
				return false, nil
			}
			if params.Condition == nil {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return params.Condition(name)
		}
		testscript.Run(t, wired)
	})
}

func setUp(env *testscript.Env, backend Backend) error {
	m := assemble(env.T().(testing.TB), backend)
	m.Work = env.WorkDir
	env.Defer(m.dismantle) // A cleanup would come after $WORK is deleted.
	env.Values[machineKey{}] = m
	m.PowerOn()
	env.Vars = append(env.Vars, m.env...)
	env.Setenv("BIN", m.Bin)
	env.Setenv("BACKEND", backend.Name)

	return filepath.WalkDir(m.Work, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasPrefix(m.Read(path), "#!") {
			return err
		}
		return os.Chmod(path, 0o755)
	})
}

type command = func(ts *testscript.TestScript, negated bool, args []string)

func scriptCommands() map[string]command {
	commands := map[string]command{
		"eventually":   eventually,
		"consistently": consistently,
		"power-off":    action(0, func(ts *testscript.TestScript, _ []string) { MachineOf(ts).PowerOff() }),
		"power-on":     action(0, func(ts *testscript.TestScript, _ []string) { MachineOf(ts).PowerOn() }),
		"signal":       action(2, signalCommand),
		"append":       action(2, appendCommand),
		"chamber":      chamberCommand,
	}
	for name := range checks {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			ts.Check(parseCheck(ts, negated, append([]string{name}, args...))())
		}
	}
	return commands
}

func action(arguments int, do func(*testscript.TestScript, []string)) command {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) != arguments {
			ts.Fatalf("this command takes %d arguments and no !", arguments)
		}
		do(ts, args)
	}
}

// signalCommand is `signal KILL|TERM PATTERN`.
func signalCommand(ts *testscript.TestScript, args []string) {
	signal, ok := map[string]syscall.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM}[args[0]]
	if !ok {
		ts.Fatalf("usage: signal KILL|TERM PATTERN")
	}
	if MachineOf(ts).Signal(signal, args[1]) == 0 {
		ts.Fatalf("no process matches %q", args[1])
	}
}

// appendCommand is `append FILE LINE`. It creates the file if need be.
func appendCommand(ts *testscript.TestScript, args []string) {
	file, err := os.OpenFile(ts.MkAbs(args[0]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	_, err = fmt.Fprintln(file, args[1])
	ts.Check(err)
	ts.Check(file.Close())
}

// chamberCommand is `chamber DIR [SETTING...]`; see [Machine.Chamber].
func chamberCommand(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) == 0 {
		ts.Fatalf("usage: chamber DIR [SETTING...]")
	}
	MachineOf(ts).Chamber(ts.MkAbs(args[0]), args[1:]...)
}
