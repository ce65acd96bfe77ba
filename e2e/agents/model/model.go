// Package model is a language model that follows a script, served over the four
// HTTP APIs that the agent CLIs speak. It lets tests run the real CLIs with no
// key, no network and no chance in the answers.
package model

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Every answer claims this usage.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// Step is one answer of the model.
type Step struct {
	// Say ends the model's turn with this text, unless another field is set.
	Say string
	// Run is a shell command, for whichever shell tool the CLI offers.
	Run string
	// Tool and Input call a tool by its name.
	Tool  string
	Input map[string]any
	// Refuse is an error. It answers every request until Lift is called.
	Refuse *Refusal
}

// Refusal is an HTTP error from the provider.
type Refusal struct {
	Status     int
	RetryAfter time.Duration
	// Resets makes it the limit of a subscription, which ends then.
	Resets time.Time
	// Message replaces the usual wording.
	Message string
}

// Request is what a CLI sent for one answer.
type Request struct {
	// Text holds every string of the conversation so far, a line each.
	Text  string
	Tools []string
}

// Server is an http.Handler. Once its script has run out, it says "Done."
type Server struct {
	mu       sync.Mutex
	script   []Step
	requests []Request
	answers  int
}

// Add appends to the script.
func (s *Server) Add(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, steps...)
}

// Lift ends the refusal that the script has reached.
func (s *Server) Lift() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.script) > 0 && s.script[0].Refuse != nil {
		s.script = s.script[1:]
	}
}

// Requests returns the requests that the script has answered, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var stream func(io.Writer, answer)
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/chat/completions"):
		stream = chatCompletions
	case strings.HasSuffix(path, "/responses"):
		stream = responses
	case strings.HasSuffix(path, "/messages"):
		stream = messages
	case strings.HasSuffix(path, ":streamGenerateContent"):
		stream = generateContent
	}
	var body map[string]any
	if stream == nil || json.NewDecoder(r.Body).Decode(&body) != nil {
		http.NotFound(w, r)
		return
	}
	next := s.next(body)
	if next.Refuse != nil {
		next.Refuse.write(w)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	stream(w, next)
}

// answer is a step with its shell command turned into a tool call.
type answer struct {
	Step
	id string
}

func (s *Server) next(body map[string]any) answer {
	var request Request
	var text strings.Builder
	walk(body["tools"], "", func(key, value string) {
		if key == "name" {
			request.Tools = append(request.Tools, value)
		}
	})
	for _, key := range []string{"messages", "input", "contents"} {
		walk(body[key], "", func(_, value string) { text.WriteString(value + "\n") })
	}
	request.Text = text.String()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.answers++
	next := answer{Step{Say: "Done."}, fmt.Sprintf("call_%d", s.answers)}
	if len(request.Tools) == 0 {
		return next // the CLI wants a title or a summary, not the agent's next move
	}
	s.requests = append(s.requests, request)
	if len(s.script) == 0 {
		return next
	}
	if next.Step = s.script[0]; next.Refuse == nil {
		s.script = s.script[1:]
	}
	if next.Run != "" {
		next.Tool, next.Input = shellCall(request.Tools, next.Run)
	}
	return next
}

func shellCall(offered []string, command string) (tool string, input map[string]any) {
	for _, tool := range []string{"Bash", "run_shell_command", "bash"} {
		if slices.Contains(offered, tool) {
			return tool, map[string]any{"command": command}
		}
	}
	return "exec_command", map[string]any{"cmd": command, "yield_time_ms": 30000}
}

// walk visits every string in decoded JSON, with the key that holds it.
func walk(value any, key string, visit func(key, value string)) {
	switch value := value.(type) {
	case string:
		visit(key, value)
	case []any:
		for _, item := range value {
			walk(item, key, visit)
		}
	case map[string]any:
		for key, item := range value {
			walk(item, key, visit)
		}
	}
}
