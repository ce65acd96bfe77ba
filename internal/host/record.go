package host

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/proc"
)

// Format is the version of a record that this program writes.
const Format = 1

// Record is what the host knows of a chamber.
type Record struct {
	Format int    `json:"format"`
	Dir    string `json:"dir"`
	// Active is true from start until stop or completion.
	Active bool `json:"active"`
	// Backend installed the chamber's job, which runs Binary.
	Backend string `json:"backend,omitzero"`
	Binary  string `json:"binary,omitzero"`
	// TZ is the owner's TZ variable.
	TZ string `json:"tz,omitzero"`

	// Settings is the accepted text of cryo.toml.
	Settings  string    `json:"settings"`
	Overrides Overrides `json:"overrides,omitzero"`
	// Held is true while cryo.toml has a change that was made as the agent ran.
	Held bool `json:"held,omitzero"`

	// Demand is the owner's call for a session now.
	Demand Demand `json:"demand,omitzero"`
	// Agent is set from before an agent starts until all its processes are gone.
	Agent  *Agent `json:"agent,omitzero"`
	Ledger Ledger `json:"ledger,omitzero"`
	// Trouble counts wakes that could not read or write the chamber.
	Trouble Trouble `json:"trouble,omitzero"`
	// QueuedSince is set while a session waits for a slot.
	QueuedSince time.Time `json:"queued_since,omitzero"`
	// Problems are shown by status, by who reports them.
	Problems map[string]string `json:"problems,omitzero"`
	// Chat is true while chat sync carries the outbox to the owner.
	Chat bool `json:"chat,omitzero"`
}

// Queued reports whether a session waits for a slot.
func (r Record) Queued() bool { return !r.QueuedSince.IsZero() }

// Overrides are the flags of `cryo start`.
type Overrides struct {
	Agent      string `json:"agent,omitzero"`
	MaxSeconds *int64 `json:"max_session_duration,omitzero"`
}

// Demand is a call for a session that nothing holds back.
type Demand struct {
	Trigger string    `json:"trigger"`
	At      time.Time `json:"at"`
	// MetBy, if set, is a session that meets it, whatever that one starts for.
	MetBy int `json:"met_by,omitzero"`
	// Message, if set, names the file in the inbox that it is for. It holds while that waits.
	Message string `json:"message,omitzero"`
}

// Agent identifies a session's processes.
type Agent struct {
	Token   string  `json:"token"`
	Process proc.ID `json:"process,omitzero"`
	// Settings is the fingerprint of cryo.toml as it was before the agent started.
	Settings string `json:"settings"`
}

// Ledger is what the brakes count.
type Ledger struct {
	// Starts and MessageStarts are the Unix times of the last day's agent starts.
	Starts        []int64 `json:"starts,omitzero"`
	MessageStarts []int64 `json:"message_starts,omitzero"`
	// Spent is the cost of the day that ends at SpentUntil.
	Spent      float64   `json:"spent,omitzero"`
	SpentUntil time.Time `json:"spent_until,omitzero"`
}

// Trouble is a run of wakes that could not do their work.
type Trouble struct {
	Count int       `json:"count"`
	Cause string    `json:"cause"`
	Retry time.Time `json:"retry"`
	Since time.Time `json:"since"`
	// Missing is true while the chamber is not there at all.
	Missing bool `json:"missing,omitzero"`
}

// RecordFile is the path of the entry's record.
func (e Entry) RecordFile() string { return e.Path("record.json") }

// Record reads the record. Its Dir is empty if there is none.
func (e Entry) Record() (Record, error) {
	var record Record
	if _, err := disk.ReadJSON(e.RecordFile(), &record); err != nil {
		return Record{}, err
	}
	if record.Format > Format {
		return Record{}, fmt.Errorf("%s has format %d, from a newer cryo; upgrade this one", e.RecordFile(), record.Format)
	}
	return record, nil
}

// Update changes the record under its lock, and returns the result. Nothing is
// written if nothing changed, or if the record still names no chamber.
func (e Entry) Update(change func(*Record) error) (Record, error) {
	release, err := disk.FileLock(e.Path("record.lock")).Wait(context.Background())
	if err != nil {
		return Record{}, err
	}
	defer release()
	record, err := e.Record()
	if err != nil {
		return record, err
	}
	before, _ := json.Marshal(record)
	if err := change(&record); err != nil {
		return record, err
	}
	record.Format = Format
	after, err := json.Marshal(record)
	if err != nil || record.Dir == "" || bytes.Equal(before, after) {
		return record, err
	}
	return record, disk.Write(e.RecordFile(), append(after, '\n'))
}

// Set is Update for a change that cannot fail.
func (e Entry) Set(change func(*Record)) error {
	_, err := e.Update(func(record *Record) error {
		change(record)
		return nil
	})
	return err
}

// Report sets or, with no text, clears the problem that status shows for a reporter.
func (e Entry) Report(reporter, problem string) error {
	if record, err := e.Record(); err != nil || record.Problems[reporter] == problem {
		return err
	}
	return e.Set(func(record *Record) { record.Problems = With(record.Problems, reporter, problem) })
}

// With sets key in notes, or deletes it if text is empty.
func With(notes map[string]string, key, text string) map[string]string {
	if notes == nil {
		notes = map[string]string{}
	}
	if notes[key] = text; text == "" {
		delete(notes, key)
	}
	if len(notes) == 0 {
		return nil
	}
	return notes
}
