// Package notifytest runs, on loopback, the servers that notifications go to.
package notifytest

import (
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-smtp"
)

// log is a list that a server adds to while a test reads it.
type log[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (l *log[T]) add(entry T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
}

// Received returns all that has arrived, in order.
func (l *log[T]) Received() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// Request is what a Web server was sent.
type Request struct {
	Method, URI, Body string
	Header            http.Header
}

// Web is an HTTP server that records the requests that it accepts.
type Web struct {
	log[Request]
	URL string
	// Down makes it answer 503, and Stalled makes it answer nothing.
	Down, Stalled atomic.Bool
	// Missed counts the requests that came while it was down or stalled.
	Missed atomic.Int64
}

// NewWeb starts a Web server that ends with the test.
func NewWeb(t testing.TB) *Web {
	web := &Web{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		switch {
		case web.Stalled.Load():
			web.Missed.Add(1)
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		case web.Down.Load() || err != nil:
			web.Missed.Add(1)
			http.Error(w, "cannot serve "+r.RequestURI, http.StatusServiceUnavailable)
		default:
			web.add(Request{r.Method, r.RequestURI, string(body), r.Header})
		}
	}))
	t.Cleanup(server.Close)
	web.URL = server.URL
	return web
}

// Letter is a mail as an SMTP server took it.
type Letter struct {
	To, Subject, Body string
	Header            mail.Header
}

// SMTP is a mail server that holds clients to the protocol's limit on a line.
type SMTP struct {
	log[Letter]
	Addr string
}

// NewSMTP starts a mail server that ends with the test.
func NewSMTP(t testing.TB) *SMTP {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &SMTP{Addr: listener.Addr().String()}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &session{server: s}, nil }))
	server.MaxLineLength = 1000
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return s
}

// URL returns a notify URL that mails the address through this server.
func (s *SMTP) URL(to string) string { return "smtp://" + s.Addr + "/?from=cryo@host.test&to=" + to }

type session struct {
	server *SMTP
	to     string
}

func (*session) Reset()                               {}
func (*session) Logout() error                        { return nil }
func (*session) Mail(string, *smtp.MailOptions) error { return nil }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = to
	return nil
}

func (s *session) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(message.Body)
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}
	s.server.add(Letter{s.to, subject, string(body), message.Header})
	return nil
}
