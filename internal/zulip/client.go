package zulip

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"cryochamber/internal/text"
)

const (
	// clientName is what Zulip records as the client of our posts.
	clientName = "Cryochamber"

	callTimeout     = 30 * time.Second
	transferTimeout = 5 * time.Minute
	// maxReply holds a page of messages that are all of the greatest length.
	maxReply = 64 << 20
	// maxRetryAfter keeps a wild figure from a server from ending the sync.
	maxRetryAfter = 24 * time.Hour
)

// apiError is an answer that is not a success.
type apiError struct {
	status int
	// fromZulip is false for an answer that is not Zulip's JSON, such as a proxy's page.
	fromZulip  bool
	code, msg  string
	retryAfter time.Duration
}

func (e *apiError) Error() string {
	if e.fromZulip {
		return fmt.Sprintf("Zulip answered %d: %s", e.status, e.msg)
	}
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s %s", e.status, http.StatusText(e.status), e.msg))
}

// failure sorts errors by what to do next.
type failure int

const (
	// outage may pass, and leaves open whether the request took effect.
	outage failure = iota
	// throttled asks for a wait. The request took no effect.
	throttled
	// lockedOut means that the credentials are no good.
	lockedOut
	// refused is about this request alone, which took no effect.
	refused
)

var lockedOutCodes = []string{"UNAUTHORIZED", "INVALID_API_KEY", "USER_DEACTIVATED", "REALM_DEACTIVATED"}

func classify(err error) failure {
	var e *apiError
	switch {
	case !errors.As(err, &e):
		return outage
	case e.status == http.StatusTooManyRequests || e.code == "RATE_LIMIT_HIT":
		return throttled
	case e.fromZulip && (e.status == http.StatusUnauthorized || slices.Contains(lockedOutCodes, e.code)):
		return lockedOut
	case e.fromZulip && e.status < http.StatusInternalServerError && e.status != http.StatusRequestTimeout,
		e.status == http.StatusRequestEntityTooLarge:
		return refused
	}
	return outage
}

// client calls one server's API. It sends the credentials nowhere else.
type client struct {
	account   Account
	transport http.RoundTripper
}

func (c *client) get(ctx context.Context, path string, query url.Values, reply any) error {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return c.call(ctx, callTimeout, path, "", nil, reply)
}

func (c *client) postForm(ctx context.Context, path string, form url.Values, reply any) error {
	return c.call(ctx, callTimeout, path, "application/x-www-form-urlencoded", []byte(form.Encode()), reply)
}

// call makes a GET request, or a POST if there is a body.
func (c *client) call(ctx context.Context, timeout time.Duration, path, contentType string, body []byte, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, c.account.Site+"/api/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth(c.account.Email, c.account.Key)
	request.Header.Set("User-Agent", clientName+"/1")
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	// A bare round trip follows no redirect.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", c.account.Site, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return fmt.Errorf("the answer from %s broke off: %w", c.account.Site, err)
	}
	if err := c.errorIn(response, data); err != nil {
		return err
	}
	if err := json.Unmarshal(data, reply); err != nil {
		return fmt.Errorf("cannot read the answer from %s: %w", c.account.Site, err)
	}
	return nil
}

func (c *client) errorIn(response *http.Response, data []byte) error {
	var envelope struct {
		Result, Msg, Code string
		RetryAfter        float64 `json:"retry-after"`
	}
	_ = json.Unmarshal(data, &envelope) // what is not JSON leaves Result empty
	if response.StatusCode == http.StatusOK && envelope.Result == "success" {
		return nil
	}
	e := &apiError{status: response.StatusCode, fromZulip: envelope.Result == "error", code: envelope.Code}
	header, _ := strconv.ParseFloat(response.Header.Get("Retry-After"), 64)
	if at, err := http.ParseTime(response.Header.Get("Retry-After")); err == nil {
		header = time.Until(at).Seconds()
	}
	if seconds := min(max(envelope.RetryAfter, header), maxRetryAfter.Seconds()); seconds > 0 {
		e.retryAfter = time.Duration(seconds * float64(time.Second))
	}
	to, err := response.Location()
	switch {
	case e.fromZulip:
		e.msg = text.Line(text.NewRedactor(c.account.Key).Redact(envelope.Msg), 200)
	case err == nil:
		e.msg = fmt.Sprintf("(a redirect to %s://%s; if Zulip has moved there, change site in the zuliprc)", to.Scheme, to.Host)
	default:
		e.msg = "(not in Zulip's format)"
	}
	return e
}
