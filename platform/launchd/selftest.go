package launchd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"cryochamber/internal/when"
	"cryochamber/units"
)

// SelfTest tries, on this Mac, each thing that the back end relies on and that
// Apple does not promise. It loads scratch jobs that run binary, takes up to a
// minute and a half, and leaves nothing behind.
func (b *Backend) SelfTest(ctx context.Context, binary string) []units.Finding {
	domain, err := loginDomain(ctx)
	if err != nil {
		return couldNotTest(err)
	}
	t, err := b.newTrial(domain, binary)
	if err != nil {
		return couldNotTest(err)
	}
	findings, err := t.selfTest(ctx)
	if err = errors.Join(err, t.close(ctx), ctx.Err()); err != nil {
		return couldNotTest(err)
	}
	return findings
}

func couldNotTest(err error) []units.Finding {
	return []units.Finding{{Name: "self-test", Problem: "could not test launchd: " + err.Error(), Remedy: "mend that and try again"}}
}

func (t trial) selfTest(ctx context.Context) ([]units.Finding, error) {
	minute := firstMinute(when.Now())
	address, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := t.probe("socket").Listening(address)
	if err != nil {
		return nil, err
	}
	watched := t.path("watched")
	watch, queue := t.probe("watch"), t.probe("queue")
	watch.WatchPaths, queue.QueueDirectories = []string{watched}, []string{t.path(bellDir)}
	if err := errors.Join(os.Mkdir(watched, 0o700), t.ring(), t.ring()); err != nil {
		return nil, err
	}
	for _, p := range []units.Plist{t.probe("timer").At(minute.Local()), t.probe("zone").On(minute.Local()), watch, queue, socket} {
		if err := t.loadPlist(ctx, t.domain, p); err != nil {
			return nil, err
		}
	}
	codes := t.checkExitCodes(ctx, watch.Label)

	// Give the watcher time to register.
	if err := when.Pause(ctx, 5*time.Second); err != nil {
		return nil, err
	}
	spurious := len(t.answers("watch"))
	if err := os.WriteFile(t.path("watched", "file"), nil, 0o600); err != nil {
		return nil, err
	}
	if conn, err := (&net.Dialer{Timeout: callTimeout}).DialContext(ctx, "tcp", address); err == nil {
		defer conn.Close()
	}
	ran := func(name string, times int) bool { return len(t.answers(name)) >= times }
	await(ctx, minute.Add(lead).Sub(when.Now()), func() bool {
		return ran("timer", 1) && ran("zone", 1) && ran("watch", spurious+1) && ran("queue", 2) && ran("socket", 1)
	})

	timer, served := t.answers("timer"), t.answers("socket")
	onTime := len(timer) > 0 && timer[0].At.Sub(minute) <= lead
	const report = "report this with the output of `sw_vers`"
	check := func(name string, ok bool, problem, remedy string) units.Finding {
		if ok {
			return units.Finding{Name: name}
		}
		return units.Finding{Name: name, Problem: fmt.Sprintf("%s (in %s)", problem, t.domain), Remedy: remedy}
	}
	return []units.Finding{
		check("launchctl codes", codes == nil, fmt.Sprintf("launchctl answers in a way that we do not know: %v", codes), report),
		check("launchd timer", onTime, "a timer had not fired 15 s after its minute, so wakes can be up to 15 minutes late", report),
		check("launchd zone", !onTime || ran("zone", 1), "launchd's time zone is not this shell's; wakes are on time even so", "restart the Mac, or unset TZ"),
		check("launchd watch", ran("watch", spurious+1), "a new file did not start the job that watches its folder, so such a file can wait up to 15 minutes", "use `cryo send`, and "+report),
		check("launchd queue", ran("queue", 2), "a job was not started again for a file left in its queue, so a message sent as a run ends can wait up to 15 minutes", report),
		check("launchd socket", len(served) > 0 && served[0].Error == "", "a connection did not reach the job that listens for it, so the hub cannot start on demand", "run the hub in the foreground, and "+report),
	}, nil
}

// checkExitCodes provokes the answers that the back end tells apart.
func (t trial) checkExitCodes(ctx context.Context, loaded string) error {
	unknown := t.domain + "/" + t.label("unknown")
	var errs error
	for _, verb := range []string{"print", "bootout", "kickstart"} {
		if err := launchctl(ctx, verb, unknown); !absent(err) {
			errs = errors.Join(errs, fmt.Errorf("%s of an unknown job gave %d", verb, exitCode(err)))
		}
	}
	if err := launchctl(ctx, "bootstrap", t.domain, t.helperFile(loaded)); absent(err) {
		errs = errors.Join(errs, fmt.Errorf("a second bootstrap gave %d, not %d", exitCode(err), exitIO))
	}
	return errs
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
