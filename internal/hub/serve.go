package hub

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"cryochamber/internal/host"
	"cryochamber/platform"
)

// stopPatience is less than the time that a service manager gives before it kills.
const stopPatience = 10 * time.Second

// Serve is the hub as the OS starts it. It returns when it is idle or ctx ends.
func (h Hub) Serve(ctx context.Context) error {
	listener, err := platform.Listener()
	if err != nil {
		return err
	}
	if listener == nil {
		return errors.New("only the OS runs this; use `cryohub start`, or `cryohub start --foreground`")
	}
	defer listener.Close()
	setup, err := h.Setup()
	if err != nil {
		return err
	}
	env, err := host.LoadEnv(h.envFile())
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return err
	}
	return h.serve(ctx, listener, setup.Idle)
}

// serve answers until ctx ends, or until there has been no request for idle, unless that is 0.
func (h Hub) serve(ctx context.Context, listener net.Listener, idle time.Duration) error {
	release, err := h.runLock().Wait(ctx)
	if err != nil {
		return err
	}
	defer release()
	ctx, endStreams := context.WithCancel(ctx)
	defer endStreams()
	handler, err := h.newServer(ctx)
	if err != nil {
		return err
	}
	busy := newActivity()
	server := &http.Server{
		Handler:           handler,
		ConnState:         busy.note,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()

	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	case <-busy.quietFor(ctx, idle):
		// From here on connections queue for the next hub. Shutdown would drop one
		// that was accepted a moment ago, so that is answered first.
		_ = listener.Close()
		<-ended //nolint:errcheck // it says that the listener is closed
		endStreams()
		<-busy.quietFor(context.WithoutCancel(ctx), time.Millisecond)
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
	defer cancel()
	_ = server.Shutdown(patience) // whatever is still open ends with the process
	return nil
}

// activity knows whether any connection is in use, and since when none is.
type activity struct {
	mu    sync.Mutex
	inUse map[net.Conn]bool
	last  time.Time
}

func newActivity() *activity { return &activity{inUse: map[net.Conn]bool{}, last: time.Now()} }

func (a *activity) note(conn net.Conn, state http.ConnState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.inUse[conn] {
		a.last = time.Now()
	}
	if state == http.StateNew || state == http.StateActive {
		a.inUse[conn] = true
	} else {
		delete(a.inUse, conn)
	}
}

func (a *activity) quiet() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.inUse) > 0 {
		return 0
	}
	return time.Since(a.last)
}

// quietFor closes its channel once nothing has been in use for span; never if that is 0.
func (a *activity) quietFor(ctx context.Context, span time.Duration) <-chan struct{} {
	reached := make(chan struct{})
	if span == 0 {
		return reached
	}
	go func() {
		for left := span - a.quiet(); left > 0; left = span - a.quiet() {
			select {
			case <-time.After(left):
			case <-ctx.Done():
				return
			}
		}
		close(reached)
	}()
	return reached
}
