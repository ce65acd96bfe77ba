package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/hub/token"
	"cryochamber/internal/text"
)

// maxBody leaves room for the largest message with its JSON escapes.
const maxBody = 4 * chamber.MaxMessage

// call is one request to the API.
type call struct {
	*http.Request
	w      http.ResponseWriter
	status int
	grant  token.Grant
	// chamber is set on the routes that name one.
	chamber *opened
}

func (c *call) isOwner() bool { return c.grant.Role == token.Owner }

// lasting is the context for a change: a phone that loses its signal must not leave it half made.
func (c *call) lasting() context.Context { return context.WithoutCancel(c.Context()) }

// decode reads the JSON body into v.
func (c *call) decode(v any) error {
	data, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "the request is over the limit of %s", text.Size(maxBody))
	}
	body, isText := text.Decode(data)
	if err != nil || !isText {
		return refuse(http.StatusBadRequest, "the body did not arrive whole as UTF-8 text")
	}
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		return refuse(http.StatusBadRequest, "the body is not the JSON object that this route takes: %v", err)
	}
	if decoder.More() {
		return refuse(http.StatusBadRequest, "the body has more than one JSON value; send each by itself")
	}
	return nil
}

// number reads a query parameter, from least to most.
func (c *call) number(name string, otherwise, least, most int64) (int64, error) {
	written := c.URL.Query().Get(name)
	if written == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(written, 10, 64)
	if err != nil || n < least || n > most {
		return 0, refuse(http.StatusBadRequest, "%s must be a whole number from %d to %d", name, least, most)
	}
	return n, nil
}

// done is the answer that has nothing to say.
type done struct{}

func (c *call) answer(answer any, err error) {
	if err == nil {
		if answer != nil {
			writeJSON(c.w, c.status, answer)
		}
		return
	}
	r := asRefusal(err)
	if c.chamber != nil {
		r.message = c.chamber.redact(r.message)
	}
	if _, ours := errors.AsType[refusal](err); !ours && !c.isOwner() {
		// Other errors are worded for the owner, and name paths on the host.
		r.message = "the chamber could not do that; its owner can see why"
	}
	writeError(c.w, r)
}

// refusal is an error with its HTTP status. Its message is fit for any caller.
type refusal struct {
	status     int
	message    string
	retryAfter time.Duration
}

func (r refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) refusal {
	return refusal{status: status, message: fmt.Sprintf(format, args...)}
}

var errNoChamber = refuse(http.StatusNotFound, "there is no such chamber")

func asRefusal(err error) refusal {
	if r, ok := errors.AsType[refusal](err); ok {
		return r
	}
	status := http.StatusUnprocessableEntity
	if errors.Is(err, chamber.ErrNoTodo) || errors.Is(err, token.ErrUnknown) {
		status = http.StatusNotFound
	} else if errors.Is(err, chamber.ErrMissing) {
		status = http.StatusServiceUnavailable
	} else if _, system := errors.AsType[syscall.Errno](err); system && !errors.Is(err, fs.ErrNotExist) {
		status = http.StatusInternalServerError
	}
	return refuse(status, "%v", err)
}

func writeError(w http.ResponseWriter, r refusal) {
	if r.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if r.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(r.retryAfter.Seconds()))))
	}
	writeJSON(w, r.status, map[string]string{"error": r.message})
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // it fails only if the caller has gone
}
