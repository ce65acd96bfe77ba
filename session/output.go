package session

import (
	"bytes"
	"io"
	"strings"
	"sync"

	"cryochamber/internal/text"
	"cryochamber/session/agents"
)

const (
	readSize = 64 << 10
	// maxEvent is the longest line that an adapter is given.
	maxEvent = 1 << 20
	tailSize = 1 << 10
)

// transcript streams an agent's output into the log, readable and without secrets.
type transcript struct {
	mutex sync.Mutex
	// adapter is nil for a command whose output is text already.
	adapter agents.Reader
	log     io.Writer
	redact  text.Redactor
	tail    string
	lastErr string
}

// from returns a function that copies one stream to its end.
func (t *transcript) from(stderr bool) func(io.Reader) {
	return func(source io.Reader) {
		buffer, filled, skipping := make([]byte, readSize), 0, false
		for {
			n, err := source.Read(buffer[filled:])
			filled += n
			cut := bytes.LastIndexByte(buffer[:filled], '\n') + 1
			switch {
			case err != nil:
				cut = filled
			case cut > 0 || filled < len(buffer):
			case len(buffer) < maxEvent:
				buffer = append(buffer, make([]byte, len(buffer))...)
			case t.adapter == nil:
				cut = max(t.redact.SafeCut(buffer), 1)
			default:
				filled, skipping = 0, true
			}
			whole := buffer[:cut]
			if skipping && cut > 0 {
				_, whole, _ = bytes.Cut(whole, []byte{'\n'})
				skipping = false
				t.take([]byte("(an event over "+text.Size(maxEvent)+" is left out)\n"), stderr)
			}
			t.take(whole, stderr)
			if filled = copy(buffer, buffer[cut:filled]); err != nil {
				return
			}
		}
	}
}

func (t *transcript) take(lines []byte, stderr bool) {
	if len(lines) == 0 {
		return
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	var out strings.Builder
	if t.adapter == nil {
		out.Write(lines)
	} else {
		for line := range bytes.Lines(lines) {
			if said := t.adapter.Line(bytes.TrimRight(line, "\r\n"), stderr); said != "" {
				out.WriteString(strings.TrimSuffix(said, "\n") + "\n")
			}
		}
	}
	// After the adapter: a value such as 128000 can be part of a number in its JSON.
	readable := t.redact.Redact(out.String())
	if readable == "" {
		return
	}
	// A full disk must not stop the reading, or the agent would block.
	_, _ = io.WriteString(t.log, readable)
	if last := strings.TrimSpace(readable[max(len(readable)-tailSize, 0):]); last != "" {
		if t.tail = strings.Clone(last[strings.LastIndexByte(last, '\n')+1:]); stderr {
			t.lastErr = t.tail
		}
	}
}

func (t *transcript) report() agents.Report {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.adapter == nil {
		return agents.Report{}
	}
	return t.adapter.Report()
}

// lastWords is the last line of output, which often says why a program failed.
func (t *transcript) lastWords() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.lastErr != "" {
		return text.Line(t.lastErr, 200)
	}
	return text.Line(t.tail, 200)
}
