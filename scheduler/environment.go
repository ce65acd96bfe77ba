package scheduler

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/host"
	"cryochamber/session"
)

// The programs that a started chamber needs.
const (
	wakeProgram  = "cryo"
	agentProgram = "cryo-agent"
)

// OwnPath is the absolute path that this program was called by. Its symlinks are
// kept, so that a job survives an upgrade that swaps one.
func OwnPath() (string, error) {
	dir, _ := os.Getwd()
	running, err := os.Executable()
	called, _ := session.FindProgram(os.Args[0], os.Environ(), dir)
	a, errA := os.Stat(called)
	b, errB := os.Stat(running)
	if errA == nil && errB == nil && os.SameFile(a, b) {
		return called, nil
	}
	return running, err
}

// Sibling finds another of our programs: beside the one at path, beside what that
// links to, or on env's PATH.
func Sibling(name, path string, env host.Env) (string, error) {
	target, _ := filepath.EvalSymlinks(path)
	found, err := session.FindProgram("./"+name, nil, filepath.Dir(path), filepath.Dir(target))
	if err != nil {
		found, err = session.FindProgram(name, env)
	}
	if err != nil {
		return "", errors.New(name + " is neither beside " + path + " nor on PATH; install all the binaries together")
	}
	return found, nil
}

func withProvider(env host.Env, config chamber.Config) host.Env {
	env = slices.Clone(env)
	for _, name := range slices.Sorted(maps.Keys(config.Provider.Env)) {
		env = append(env, name+"="+config.Provider.Env[name])
	}
	return env
}

// workEnv is the environment of the agent and the checks.
func (k *Keeper) workEnv(v *view, saved host.Env) host.Env {
	var env host.Env
	// These are the manager's, which outlast a login.
	for _, name := range []string{"XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	env = withProvider(append(env, saved...), v.Config)
	if tmp := env.Get("TMPDIR"); tmp != "" && !disk.Exists(tmp) {
		env = append(env, "TMPDIR="+os.TempDir()) // it went with the login, or the last boot
	}
	if v.zone != time.Local {
		env = append(env, "TZ="+v.zone.String())
	}
	return append(env, "PWD="+k.Workdir(v.Config), chamber.DirVariable+"="+k.Chamber.Dir)
}

// withAgentProgram puts cryo-agent first on PATH, and nothing else with it: its
// own directory may hold an older node than the one that the owner chose.
func (k *Keeper) withAgentProgram(env host.Env, record host.Record) (host.Env, error) {
	program, err := Sibling(agentProgram, record.Binary, env)
	if err != nil {
		return nil, err
	}
	dir := k.Entry.Path("bin")
	if link := filepath.Join(dir, agentProgram); readLink(link) != program {
		if err := errors.Join(disk.MakeDir(dir), renameio.Symlink(program, link)); err != nil {
			return nil, err
		}
	}
	return append(env, "PATH="+dir+string(os.PathListSeparator)+env.Get("PATH")), nil
}

func readLink(path string) string {
	target, _ := os.Readlink(path)
	return target
}
