package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// NetworkVariables name the proxies and certificates that Go's clients use. A job
// does not get them from the OS.
var NetworkVariables = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// Beat is a moment in a session that a heartbeat reports.
type Beat string

// The beats, as healthchecks.io knows them.
const (
	BeatStart   Beat = "start"
	BeatSuccess Beat = "success"
	BeatFail    Beat = "fail"
)

// CheckWeb says what is wrong with the URL of a webhook or a heartbeat.
func CheckWeb(rawURL string) error {
	_, err := parseWeb(rawURL)
	return err
}

func parseWeb(rawURL string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it must be a URL that starts with https:// or http://")
	}
	return u, nil
}

// Ping reports a beat to a heartbeat URL: a success at the URL itself, the others below it.
func Ping(ctx context.Context, rawURL string, beat Beat) error {
	u, err := parseWeb(rawURL)
	if err != nil {
		return err
	}
	if beat != BeatSuccess {
		u = u.JoinPath(string(beat))
	}
	return conceal(call(ctx, http.DefaultClient, http.MethodGet, u, nil), rawURL)
}

// Webhook posts m as JSON. It follows no redirect: only this URL was allowed,
// and a redirected POST can arrive without its body.
func Webhook(ctx context.Context, rawURL string, m Message) error {
	u, err := parseWeb(rawURL)
	if err != nil {
		return err
	}
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return conceal(call(ctx, client, http.MethodPost, u, body), rawURL)
}

func call(ctx context.Context, client *http.Client, method string, u *url.URL, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "Cryochamber")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
