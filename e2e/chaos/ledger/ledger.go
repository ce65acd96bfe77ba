// Package ledger is the record that senders and agents keep during a chaos run.
// The product never reads or writes it, so it can be held against the product.
package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"time"
)

// Kind says what an entry records.
type Kind string

// An agent can die between doing a thing and recording it. So it records what it
// is about to ask for, which may have happened, and then the answer, which did.
const (
	Sent     Kind = "sent"     // A message was stored; Text is its token.
	Started  Kind = "started"  // An agent started.
	Overlap  Kind = "overlap"  // It found a process of an earlier one; Text says which.
	Seen     Kind = "seen"     // It was shown a waiting message; Text is the token.
	Replying Kind = "replying" // It is about to reply.
	Planning Kind = "planning" // It is about to add a TODO for Due.
	Planned  Kind = "planned"  // The TODO was accepted.
	Retiring Kind = "retiring" // It is about to hibernate, until Due if that is set.
	Retired  Kind = "retired"  // The hibernate exited 0.
)

// Token matches the unique word that each message carries.
var Token = regexp.MustCompile(`parcel-\d+-end`)

// Entry is one line of a ledger.
type Entry struct {
	Kind Kind      `json:"kind"`
	At   time.Time `json:"at"`
	// Run tells one start of an agent from another.
	Run  int64     `json:"run,omitempty"`
	Due  time.Time `json:"due,omitzero"`
	Text string    `json:"text,omitempty"`
}

// Ledger is the path of one chamber's ledger.
type Ledger string

// Add appends an entry in a single write, which a kill cannot tear.
func (l Ledger) Add(entry Entry) error {
	entry.At = time.Now()
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(entry), file.Close())
}

// Read returns the entries, oldest first.
func (l Ledger) Read() ([]Entry, error) {
	data, err := os.ReadFile(string(l))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var entries []Entry
	for line := range bytes.Lines(data) {
		// A line that is still being written is read next time.
		if entry := (Entry{}); json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}
