//go:build simclock

package when

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"
)

// Binaries built for the launchd simulator take their time from its socket.
var simulator = os.Getenv("CRYO_SIM_CLOCK")

// Now is the simulator's wall clock.
func Now() time.Time {
	if simulator == "" {
		return time.Now().Round(0)
	}
	return time.Unix(0, ask(context.Background(), 0))
}

// Pause waits until the simulated machine has been awake for d.
func Pause(ctx context.Context, d time.Duration) error {
	if simulator == "" {
		return pause(ctx, d)
	}
	ask(ctx, d)
	return ctx.Err()
}

// ask returns the simulator's time, in Unix nanoseconds, once d has passed there.
func ask(ctx context.Context, d time.Duration) (now int64) {
	conn, err := net.Dial("unix", simulator)
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err = fmt.Fprintln(conn, os.Getpid(), int64(d)); err == nil {
		_, err = fmt.Fscanln(conn, &now)
	}
	if err != nil && ctx.Err() == nil {
		panic(err)
	}
	return now
}
