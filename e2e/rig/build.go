package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// prebuiltVar names a directory of binaries to test in place of a fresh build.
const prebuiltVar = "CRYO_RIG_BIN"

// ModuleRoot is the directory of go.mod.
var ModuleRoot = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
})

func binDir() string { return filepath.Join(scratch, "bin") }

// build puts the programs in binDir. They are linked in a directory that all
// suites share, so that an unchanged one is not linked again, and then copied,
// so that a later build cannot change them under a running test.
func build(programs []string) error {
	if err := os.Mkdir(binDir(), 0o755); err != nil {
		return err
	}
	if err := installTools(); err != nil || len(programs) == 0 {
		return err
	}
	if dir := os.Getenv(prebuiltVar); dir != "" {
		return copyPrograms(dir, programs)
	}

	shared := filepath.Join(ModuleRoot(), "e2e", "rig", ".bin")
	if err := os.MkdirAll(shared, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(shared, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", shared+"/")
	for _, program := range programs {
		if !strings.Contains(program, "/") {
			program = "./cmd/" + program
		}
		cmd.Args = append(cmd.Args, program)
	}
	cmd.Dir = ModuleRoot()
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return errors.Join(fmt.Errorf("%v: %w\n%s", cmd, err, out), lock.Unlock())
	}
	return errors.Join(copyPrograms(shared, programs), lock.Unlock())
}

func copyPrograms(from string, programs []string) error {
	for _, program := range programs {
		name := filepath.Base(program)
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(binDir(), name), data, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// dependOnSources lists the module's directories while a test runs. `go test`
// knows nothing of the binaries that we build, and would otherwise answer from
// its cache after their sources changed.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir(ModuleRoot(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || path == ModuleRoot() {
			return nil //nolint:nilerr // What vanished or cannot be read was not built either.
		}
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		return nil
	})
})
