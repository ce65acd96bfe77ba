package hub

import (
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"cryochamber/internal/hub/token"
	"cryochamber/internal/when"
)

const (
	maxStreams = 16
	// uploadsPerHour is in bytes, for a guest.
	uploadsPerHour = 100 << 20
)

// limits are per token and not per address, which a reverse proxy hides. So no
// stranger can use up the owner's.
type limits struct {
	mu       sync.Mutex
	limiters map[string]*rate.Limiter
	streams  map[string]int
}

func (l *limits) limiter(key string, perSecond rate.Limit, burst int) *rate.Limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limiters == nil {
		l.limiters = map[string]*rate.Limiter{}
	}
	if l.limiters[key] == nil {
		l.limiters[key] = rate.NewLimiter(perSecond, burst)
	}
	return l.limiters[key]
}

func take(limiter *rate.Limiter, n int, what string) error {
	now := time.Now()
	reservation := limiter.ReserveN(now, n)
	wait := reservation.DelayFrom(now)
	if wait == 0 {
		return nil
	}
	reservation.CancelAt(now)
	r := refuse(http.StatusTooManyRequests, "too many %s; try again in %s", what, when.Length(max(wait, time.Second)))
	r.retryAfter = wait
	return r
}

func (l *limits) allowRequest(grant token.Grant, method string) error {
	switch {
	case grant.Role == token.Owner:
		return take(l.limiter(grant.ID, 500, 2000), 1, "requests")
	case method == http.MethodGet || method == http.MethodHead:
		return take(l.limiter(grant.ID+" reads", 20, 200), 1, "requests")
	}
	// Each of these can start an agent, which costs money.
	return take(l.limiter(grant.ID+" writes", rate.Every(6*time.Second), 30), 1, "messages")
}

func (l *limits) allowUpload(grant token.Grant, size int64) error {
	if grant.Role == token.Owner {
		return nil
	}
	return take(l.limiter(grant.ID+" uploads", uploadsPerHour/3600, uploadsPerHour), int(size), "uploads")
}

// wrongToken returns refused, or a refusal for the rate once wrong tokens keep coming.
func (l *limits) wrongToken(refused error) error {
	if err := take(l.limiter("", 5, 100), 1, "wrong tokens"); err != nil {
		return err
	}
	return refused
}

func (l *limits) openStream(grant token.Grant) (closeStream func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if grant.Role != token.Owner && l.streams[grant.ID] == maxStreams {
		return nil, refuse(http.StatusTooManyRequests, "a token can have %d streams open; close one", maxStreams)
	}
	if l.streams == nil {
		l.streams = map[string]int{}
	}
	l.streams[grant.ID]++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.streams[grant.ID]--
	}, nil
}
