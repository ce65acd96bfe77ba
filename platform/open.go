package platform

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"cryochamber/platform/launchd"
	"cryochamber/platform/portable"
	"cryochamber/platform/systemd"
	"cryochamber/units"
)

// The back ends, by name.
const (
	Systemd  = "systemd"
	Launchd  = "launchd"
	Portable = "portable"
)

// Detect names the back end for new jobs on this host. A job stays with the back
// end that installed it, so its owner stores the name.
func Detect() string {
	switch noService := os.Getenv("CRYO_NO_SERVICE"); {
	case noService != "" && noService != "0" && noService != "false":
		return Portable
	case os.Getenv("CRYO_BACKEND") != "":
		return os.Getenv("CRYO_BACKEND")
	case runtime.GOOS == "darwin":
		return Launchd
	case systemd.Present():
		return Systemd
	}
	return Portable
}

// One connection serves the whole process.
var userManager = sync.OnceValue(func() Backend { return &systemd.Backend{} })

// Open returns the named back end. It keeps its own files under stateDir.
func Open(name, stateDir string) (Backend, error) {
	switch name {
	case Systemd:
		return userManager(), nil
	case Launchd:
		return launchd.New(filepath.Join(stateDir, Launchd)), nil
	case Portable:
		return portable.Backend{Dir: filepath.Join(stateDir, Portable)}, nil
	}
	return nil, fmt.Errorf("there is no back end %q; the choices are %s, %s and %s", name, Systemd, Launchd, Portable)
}

// RunHelper runs the helper that a back end asks for with args (os.Args[1:]), and
// reports whether they ask for one. Each binary that is a job calls it first.
func RunHelper(args []string) (code int, ran bool) {
	if len(args) > 0 {
		switch args[0] {
		case portable.HelperWord:
			return portable.RunHelper(args[1:]), true
		case "_launchd":
			return launchd.RunHelper(args[1:]), true
		}
	}
	return 0, false
}

// Listener returns the socket of a job with Listen, or nil in a process that was
// not started as one.
func Listener() (net.Listener, error) {
	for _, inherit := range []func() (net.Listener, error){systemd.Listener, portable.Listener, launchd.Listener} {
		if listener, err := inherit(); listener != nil || err != nil {
			return listener, err
		}
	}
	return nil, nil
}

// Limits is Examine in words: what restricts jobs on this host, and as an error what
// keeps them from running at all.
func Limits(ctx context.Context, b Backend, fix bool, dirs ...string) (limits []string, err error) {
	for _, finding := range b.Examine(ctx, fix, dirs...) {
		if finding.Fatal {
			err = errors.Join(err, errors.New(finding.Sentence()))
		} else if finding.Problem != "" {
			limits = append(limits, finding.Sentence())
		}
	}
	return limits, err
}

// KeepAwake keeps the host from idle sleep until release, where that is our task.
func KeepAwake(b Backend) (release func()) {
	if keeper, ok := b.(interface{ KeepAwake() func() }); ok {
		return keeper.KeepAwake()
	}
	return func() {}
}

// SelfTest tries what only the host itself can settle, where a back end has such
// questions. binary is ours.
func SelfTest(ctx context.Context, b Backend, binary string) []units.Finding {
	if tester, ok := b.(interface {
		SelfTest(context.Context, string) []units.Finding
	}); ok {
		return tester.SelfTest(ctx, binary)
	}
	return nil
}
