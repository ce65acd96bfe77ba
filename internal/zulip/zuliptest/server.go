// Package zuliptest is a stand-in for a Zulip server, written from the API's
// documentation. It keeps the habits that trip a client: ids have gaps, pages are
// capped, long posts are cut without a word, content is HTML unless asked
// otherwise, and a file's address is relative and leads to another host.
package zuliptest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// The stand-in's stream, and its people by user id.
const (
	Stream   = "garden"
	StreamID = 7

	Bot      = 11
	Owner    = 12
	Stranger = 13

	BotEmail   = "cryo-bot@zulip.test"
	OwnerEmail = "owner@zulip.test"
)

var names = map[int64]string{Bot: "Cryo Bot", Owner: "Olga Owner", Stranger: "Sam Stranger"}

// Post is a message in the stream.
type Post struct {
	ID         int64  `json:"id"`
	SenderID   int64  `json:"sender_id"`
	SenderName string `json:"sender_full_name"`
	Client     string `json:"client"`
	Timestamp  int64  `json:"timestamp"`
	Topic      string `json:"subject"`
	Content    string `json:"content"`
	// Received is when the stand-in took the post.
	Received time.Time `json:"-"`
}

// Hook stands between a client and the stand-in. It may call next to let the
// request take effect, and may answer in its place.
type Hook func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Server is the stand-in.
type Server struct {
	*httptest.Server
	t       testing.TB
	storage *httptest.Server

	mu        sync.Mutex
	key       string
	maxLength int
	posts     []Post
	files     map[string][]byte
	requests  int
	hook      Hook
}

// New starts a stand-in that ends with the test.
func New(t testing.TB) *Server { return start(t, httptest.NewServer) }

// NewTLS is New with HTTPS, under the certificate of package httptest.
func NewTLS(t testing.TB) *Server { return start(t, httptest.NewTLSServer) }

func start(t testing.TB, listen func(http.Handler) *httptest.Server) *Server {
	s := &Server{t: t, key: "Zq3vK8mNw2LpX7cRt5YbH9dFj4GsA6eU", maxLength: 10000, files: map[string][]byte{}}
	s.storage = httptest.NewServer(http.HandlerFunc(s.serveStored))
	api := s.routes()
	s.Server = listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests++
		hook := s.hook
		s.mu.Unlock()
		if hook == nil {
			api.ServeHTTP(w, r)
			return
		}
		hook(w, r, api)
	}))
	t.Cleanup(s.Close)
	t.Cleanup(s.storage.Close)
	return s
}

// Zuliprc writes the bot's zuliprc, with today's key, and returns its path.
func (s *Server) Zuliprc() string {
	path := filepath.Join(s.t.TempDir(), "zuliprc")
	content := fmt.Sprintf("[api]\nemail=%s\nkey=%s\nsite=%s\n", BotEmail, s.Key(), s.URL)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func locked[T any](s *Server, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

func set[T any](s *Server, field *T, value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*field = value
}

// Key returns the bot's API key.
func (s *Server) Key() string { return locked(s, func() string { return s.key }) }

// SetKey gives the bot a new API key, which revokes the old one.
func (s *Server) SetKey(key string) { set(s, &s.key, key) }

// SetMaxLength sets the length, in code points, past which a post is cut.
func (s *Server) SetMaxLength(length int) { set(s, &s.maxLength, length) }

// Intercept puts a hook before every request; nil takes it away.
func (s *Server) Intercept(hook Hook) { set(s, &s.hook, hook) }

// Requests counts the requests so far.
func (s *Server) Requests() int { return locked(s, func() int { return s.requests }) }

// Say posts as a person, and returns the post's id.
func (s *Server) Say(sender int64, topic, content string) int64 {
	return s.Add(Post{SenderID: sender, Client: "website", Topic: topic, Content: content})
}

// Add stores a post as the server would: trimmed, and cut if it is too long.
func (s *Server) Add(post Post) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	post.ID = 100
	if n := len(s.posts); n > 0 {
		post.ID = s.posts[n-1].ID + 1 + int64(n*n%7)
	}
	post.Received = time.Now()
	post.SenderName, post.Timestamp = names[post.SenderID], post.Received.Unix()
	post.Topic = truncate(post.Topic, 60, "...")
	post.Content = truncate(strings.TrimLeft(strings.TrimRight(post.Content, " \t\r\n"), "\n"), s.maxLength, "\n[message truncated]")
	s.posts = append(s.posts, post)
	return post.ID
}

func truncate(s string, limit int, mark string) string {
	if runes := []rune(s); len(runes) > limit {
		return string(runes[:limit-len(mark)]) + mark
	}
	return s
}

// BotPosts returns what the bot has posted.
func (s *Server) BotPosts() []Post {
	return locked(s, func() []Post {
		return slices.DeleteFunc(slices.Clone(s.posts), func(p Post) bool { return p.SenderID != Bot })
	})
}

// BotTexts returns the content of each of the bot's posts.
func (s *Server) BotTexts() []string {
	var texts []string
	for _, post := range s.BotPosts() {
		texts = append(texts, post.Content)
	}
	return texts
}

// Upload stores a file and returns the path by which a post links to it.
func (s *Server) Upload(name string, data []byte) string {
	return locked(s, func() string {
		path := fmt.Sprintf("/user_uploads/2/%02x/token/%s", len(s.files), name)
		s.files[path] = data
		return path
	})
}

// Uploads returns the content of every stored file, by path.
func (s *Server) Uploads() map[string]string {
	return locked(s, func() map[string]string {
		files := map[string]string{}
		for path, data := range s.files {
			files[path] = string(data)
		}
		return files
	})
}

// IsPost reports whether a request posts a message.
func IsPost(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Path == "/api/v1/messages"
}

// Fail answers with an error in Zulip's format.
func Fail(w http.ResponseWriter, status int, code, msg string) {
	answer(w, status, fields{"result": "error", "code": code, "msg": msg})
}

// Throttle answers with a 429 that asks for a wait.
func Throttle(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", fmt.Sprint(int(wait.Seconds())))
	answer(w, http.StatusTooManyRequests, fields{
		"result": "error", "code": "RATE_LIMIT_HIT", "msg": "API usage exceeded rate limit", "retry-after": wait.Seconds(),
	})
}

// Outage is a hook that answers as a proxy does when Zulip is down.
func Outage(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(http.StatusBadGateway)
	fmt.Fprint(w, "<html><body><h1>502 Bad Gateway</h1></body></html>")
}

type fields map[string]any

func succeed(w http.ResponseWriter, reply fields) {
	reply["result"], reply["msg"] = "success", ""
	answer(w, http.StatusOK, reply)
}

func answer(w http.ResponseWriter, status int, reply fields) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // tests kill clients
}
