package launchd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/when"
	"cryochamber/units"
)

// Only launchctl's exit codes are read: its output is not an interface.
const (
	exitNoProcess   = 3
	exitIO          = 5
	exitNoDomain    = 112
	exitNoService   = 113
	exitUnsupported = 125
)

const (
	callTimeout = 10 * time.Second
	// kickTimeout is short because kickstart can wait out launchd's throttle.
	kickTimeout = 3 * time.Second
	tries       = 3
	// step is how often a wait looks at the wall clock and at what it waits for.
	step = 250 * time.Millisecond
)

var (
	guiDomain  = fmt.Sprintf("gui/%d", os.Getuid())
	userDomain = fmt.Sprintf("user/%d", os.Getuid())
	// A job installed without a graphical login is loaded into both at the next one.
	domains = []string{guiDomain, userDomain}
)

// launchctl makes one call.
func launchctl(ctx context.Context, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "launchctl", args...)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	err := cmd.Run()
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("no answer: %w", ctx.Err())
	} else if said := strings.Join(strings.Fields(stderr.String()), " "); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return fmt.Errorf("launchctl %s: %w", strings.Join(args, " "), err)
}

// exitCode is -1 for a call that did not end by itself.
func exitCode(err error) int {
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}

func absent(err error) bool {
	return slices.Contains([]int{exitNoProcess, exitNoDomain, exitNoService, exitUnsupported}, exitCode(err))
}

// retry repeats call until launchd gives a clear answer.
func retry(ctx context.Context, call func() error) error {
	err := call()
	for try := 1; try < tries && err != nil && !absent(err) && when.Pause(ctx, step) == nil; try++ {
		err = call()
	}
	return err
}

// ask makes a call about target, and reports whether launchd knows of target.
func ask(ctx context.Context, verb, target string) (found bool, err error) {
	err = retry(ctx, func() error { return launchctl(ctx, verb, target) })
	if absent(err) {
		return false, nil
	}
	return err == nil, err
}

// loginDomain is the domain in which new jobs belong.
func loginDomain(ctx context.Context) (string, error) {
	if found, err := ask(ctx, "print", guiDomain); found {
		return guiDomain, nil
	} else if exitCode(err) < 0 {
		return "", err
	}
	return userDomain, retry(ctx, func() error { return launchctl(ctx, "print", userDomain) })
}

// domainOf is empty for a label that is not loaded.
func domainOf(ctx context.Context, label string) (string, error) {
	var errs error
	for _, domain := range domains {
		found, err := ask(ctx, "print", domain+"/"+label)
		if found {
			return domain, nil
		}
		errs = errors.Join(errs, err)
	}
	return "", errs
}

func isLoaded(ctx context.Context, label string) (bool, error) {
	domain, err := domainOf(ctx, label)
	return domain != "", err
}

// bootstrap loads a plist. It goes by print, since one exit code stands both for
// "loaded already" and for most failures.
func bootstrap(ctx context.Context, domain, label, path string) error {
	return retry(ctx, func() error {
		err := launchctl(ctx, "bootstrap", domain, path)
		found, printErr := ask(ctx, "print", domain+"/"+label)
		switch {
		case found:
			return nil
		case err == nil && printErr == nil:
			return fmt.Errorf("launchd took %s but does not list it", path)
		}
		return errors.Join(err, printErr)
	})
}

// kickstart starts a job that is not running. It fails only if the job is not
// loaded, as its callers have given launchd another reason to start it.
func kickstart(ctx context.Context, label string) error {
	for _, domain := range domains {
		try, cancel := context.WithTimeout(ctx, kickTimeout)
		err := retry(try, func() error { return launchctl(try, "kickstart", domain+"/"+label) })
		cancel()
		if errors.Is(err, exec.ErrNotFound) {
			return err
		} else if !absent(err) {
			return nil
		}
	}
	return fmt.Errorf("launchd has not loaded %s; %s", label, switchedOff)
}

const switchedOff = "check that it is allowed under System Settings > General > Login Items"

// bootout asks launchd to end and forget a job, which it does some seconds later.
func bootout(ctx context.Context, label string) error {
	var errs error
	for _, domain := range domains {
		_, err := ask(ctx, "bootout", domain+"/"+label)
		errs = errors.Join(errs, err)
	}
	return errs
}

// unload is bootout, and waits until the labels can be loaded again.
func unload(ctx context.Context, labels ...string) error {
	var refused error
	for _, label := range labels {
		// A job that is already on its way out can refuse; what counts is that it goes.
		refused = errors.Join(refused, bootout(ctx, label))
	}
	for _, label := range labels {
		var err error
		gone := await(ctx, units.LaunchdExitTimeout+10*time.Second, func() bool {
			var loaded bool
			loaded, err = isLoaded(ctx, label)
			return !loaded
		})
		if !gone {
			return errors.Join(fmt.Errorf("launchd has not let go of %s; try again", label), refused, ctx.Err())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// await reports whether done came true within limit.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := when.Now().Add(limit); !done(); {
		if when.Now().After(deadline) || when.Pause(ctx, step) != nil {
			return false
		}
	}
	return true
}
