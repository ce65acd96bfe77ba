package zuliptest

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]http.HandlerFunc{
		"GET /api/v1/users/{who}":            s.serveUser,
		"GET /api/v1/get_stream_id":          s.serveStreamID,
		"POST /api/v1/register":              s.serveRegister,
		"GET /api/v1/messages":               s.servePage,
		"POST /api/v1/messages":              s.takePost,
		"POST /api/v1/user_uploads":          s.takeUpload,
		"GET /api/v1/user_uploads/{rest...}": s.serveFileAddress,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if email, key, _ := r.BasicAuth(); email != BotEmail || key != s.Key() {
				Fail(w, http.StatusUnauthorized, "INVALID_API_KEY", "Invalid API key")
				return
			}
			handle(w, r)
		})
	}
	mux.HandleFunc("GET /temporary/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, s.storage.URL+strings.TrimPrefix(r.URL.EscapedPath(), "/temporary"), http.StatusFound)
	})
	return mux
}

func badRequest(w http.ResponseWriter, msg string) {
	Fail(w, http.StatusBadRequest, "BAD_REQUEST", msg)
}

func (s *Server) serveUser(w http.ResponseWriter, r *http.Request) {
	switch r.PathValue("who") {
	case "me":
		succeed(w, fields{"user_id": Bot, "is_bot": true})
	case OwnerEmail:
		succeed(w, fields{"user": fields{"user_id": Owner, "is_bot": false}})
	default:
		badRequest(w, "No such user")
	}
}

func (s *Server) serveStreamID(w http.ResponseWriter, r *http.Request) {
	if name := r.FormValue("stream"); !strings.EqualFold(name, Stream) {
		badRequest(w, fmt.Sprintf("Invalid channel name '%s'", name))
		return
	}
	succeed(w, fields{"stream_id": StreamID})
}

func (s *Server) serveRegister(w http.ResponseWriter, _ *http.Request) {
	succeed(w, fields{"queue_id": "1", "max_message_length": locked(s, func() int { return s.maxLength }), "max_topic_length": 60})
}

func (s *Server) servePage(w http.ResponseWriter, r *http.Request) {
	before, errBefore := strconv.Atoi(r.FormValue("num_before"))
	after, errAfter := strconv.Atoi(r.FormValue("num_after"))
	anchor, errAnchor := strconv.ParseInt(r.FormValue("anchor"), 10, 64)
	if named, ok := map[string]int64{"oldest": 0, "newest": math.MaxInt64}[r.FormValue("anchor")]; ok {
		anchor, errAnchor = named, nil
	}
	var narrow []struct {
		Operator string
		Operand  any
	}
	if errBefore != nil || errAfter != nil || errAnchor != nil || json.Unmarshal([]byte(r.FormValue("narrow")), &narrow) != nil {
		badRequest(w, "Invalid parameters")
		return
	}
	if before+after > 5000 {
		badRequest(w, "Too many messages requested (maximum 5000).")
		return
	}

	posts := locked(s, func() []Post { return slices.Clone(s.posts) })
	inStream := false
	for _, term := range narrow {
		switch term.Operator {
		case "stream", "channel":
			inStream = term.Operand == float64(StreamID) || term.Operand == Stream
		case "topic":
			posts = slices.DeleteFunc(posts, func(p Post) bool { return !strings.EqualFold(p.Topic, fmt.Sprint(term.Operand)) })
		}
	}
	if !inStream {
		posts = nil // a new bot has no history of its own
	}
	at, found := slices.BinarySearchFunc(posts, anchor, func(p Post, id int64) int { return int(p.ID - id) })
	if found {
		after++
	}
	page := append([]Post{}, posts[max(at-before, 0):min(at+after, len(posts))]...)
	if r.FormValue("apply_markdown") != "false" {
		for i := range page {
			page[i].Content = "<p>" + html.EscapeString(page[i].Content) + "</p>"
		}
	}
	succeed(w, fields{"messages": page, "found_newest": at+after >= len(posts)})
}

func (s *Server) takePost(w http.ResponseWriter, r *http.Request) {
	content, to := r.PostFormValue("content"), r.PostFormValue("to")
	switch {
	case r.PostFormValue("type") != "stream" || to != Stream && to != strconv.Itoa(StreamID):
		Fail(w, http.StatusBadRequest, "STREAM_DOES_NOT_EXIST", "Channel does not exist")
	case strings.TrimSpace(content) == "":
		badRequest(w, "Message must not be empty")
	case strings.Contains(content, "\x00"):
		badRequest(w, "Message must not contain null bytes")
	default:
		client, _, _ := strings.Cut(r.UserAgent(), "/")
		succeed(w, fields{"id": s.Add(Post{SenderID: Bot, Client: client, Topic: r.PostFormValue("topic"), Content: content})})
	}
}

func (s *Server) takeUpload(w http.ResponseWriter, r *http.Request) {
	file, header, err := r.FormFile("file")
	if err != nil {
		badRequest(w, "You must specify a file to upload")
		return
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		badRequest(w, err.Error())
		return
	}
	// Servers before feature level 272 know only "uri".
	succeed(w, fields{"uri": s.Upload(strings.ReplaceAll(header.Filename, " ", "-"), data)})
}

func (s *Server) serveFileAddress(w http.ResponseWriter, r *http.Request) {
	path := "/user_uploads/" + r.PathValue("rest")
	if !locked(s, func() bool { _, ok := s.files[path]; return ok }) {
		Fail(w, http.StatusNotFound, "BAD_REQUEST", "This file does not exist")
		return
	}
	succeed(w, fields{"url": (&url.URL{Path: "/temporary" + path}).EscapedPath()})
}

// serveStored plays the object store, which must never see the credentials.
func (s *Server) serveStored(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		s.t.Errorf("the credentials went to another host, with %s", r.URL)
	}
	_, _ = w.Write(locked(s, func() []byte { return s.files[r.URL.Path] })) // clients hang up on large files
}
