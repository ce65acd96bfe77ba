package hub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/hub/watch"
)

// What a client should load again. Each is named after its route.
const (
	topicStatus     = "status"
	topicMessages   = "messages"
	topicTodos      = "todos"
	topicPlan       = "plan"
	topicNotes      = "notes"
	topicLog        = "log"
	topicTranscript = "transcript"
	topicFiles      = "files"
)

const (
	// heartbeat keeps proxies from closing a quiet stream, and finds clients that have gone.
	heartbeat = 20 * time.Second
	// burstGap lets the many changes of one session gather.
	burstGap = 15 * time.Millisecond
)

var (
	rootTopics = map[string][]string{
		chamber.StateFile:  {topicStatus},
		chamber.ConfigFile: {topicStatus},
		chamber.TodoFile:   {topicStatus, topicTodos},
		chamber.PlanFile:   {topicPlan},
		chamber.NotesFile:  {topicNotes},
		"cryo.log":         {topicStatus, topicLog},
		"cryo-agent.log":   {topicTranscript},
	}
	statusOnly = []string{topicStatus}
	mailTopics = []string{topicStatus, topicMessages}
	// A message is in its box a moment before it is in the index, which is what pages are read from.
	privateTopics = map[string][]string{"dialog.jsonl": mailTopics, "read.json": statusOnly, "history.jsonl": statusOnly}
)

func (h Hub) watchedDirs() []watch.Dir {
	_ = disk.MakeDir(h.Host.ChambersDir()) // if it cannot be made, it is polled for
	dirs := []watch.Dir{{Path: h.dir()}, {Path: h.Host.ChambersDir()}}
	entries, _ := h.Host.Entries() // the list of chambers reports that error
	for _, entry := range entries {
		record, err := entry.Record()
		if err != nil || record.Dir == "" {
			// The chamber's place is not known until its record is written.
			dirs = append(dirs, watch.Dir{Path: entry.Dir})
			continue
		}
		c := chamber.Chamber{Dir: record.Dir}
		dirs = append(dirs,
			watch.Dir{Path: entry.Dir, Subject: entry.ID, Files: map[string][]string{"record.json": statusOnly}},
			watch.Dir{Path: c.Dir, Subject: entry.ID, Topics: []string{topicFiles}, Files: rootTopics},
			watch.Dir{Path: c.Path(chamber.PrivateDir), Subject: entry.ID, Files: privateTopics},
			watch.Dir{Path: c.Path(chamber.InboxDir), Subject: entry.ID, Topics: mailTopics},
			// kqueue holds a descriptor for each file, and an outbox grows for years.
			watch.Dir{Path: c.Path(chamber.OutboxDir), Subject: entry.ID, Topics: mailTopics, Polled: runtime.GOOS != "linux"},
		)
	}
	return dirs
}

type change struct {
	Chamber string   `json:"chamber,omitzero"`
	Topics  []string `json:"topics,omitzero"`
}

// events sends hints and no content, so a client that missed some only has to load again.
func (s *server) events(c *call) (any, error) {
	closeStream, err := s.limits.openStream(c.grant)
	if err != nil {
		return nil, err
	}
	defer closeStream()
	subscription := s.watcher.Subscribe()
	defer subscription.Close()

	c.w.Header().Set("Content-Type", "text/event-stream")
	c.w.Header().Set("X-Accel-Buffering", "no") // nginx
	control := http.NewResponseController(c.w)
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for lines, recheck := ": open\n\n", true; ; {
		// The tokens' file is watched too, so a revocation comes by here at once.
		if recheck {
			if _, err := s.authenticate(c.Request); err != nil {
				return nil, nil
			}
		}
		_ = control.SetWriteDeadline(time.Now().Add(2 * heartbeat))
		if _, err := fmt.Fprint(c.w, lines); err != nil || control.Flush() != nil {
			return nil, nil
		}
		time.Sleep(burstGap)
		select {
		case <-c.Context().Done():
			return nil, nil
		case <-s.ending:
			return nil, nil
		case <-beat.C:
			lines, recheck = ": alive\n\n", true
		case <-subscription.Ready:
			changes := subscription.Take()
			lines, recheck = c.eventLines(changes), changes.All
		}
	}
}

func (c *call) eventLines(changes watch.Changes) string {
	var lines []byte
	add := func(event change) {
		data, _ := json.Marshal(event)
		lines = fmt.Appendf(lines, "data: %s\n\n", data)
	}
	if changes.All {
		add(change{})
	}
	for id, topics := range changes.Topics {
		if !c.isOwner() {
			topics = slices.DeleteFunc(topics, func(topic string) bool { return !slices.Contains(mailTopics, topic) })
		}
		if c.grant.Covers(id) && len(topics) > 0 {
			add(change{id, topics})
		}
	}
	return string(lines)
}
