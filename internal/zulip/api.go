package zulip

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"path"
	"strconv"
)

// pageSize is the most that Zulip advises to ask for.
const pageSize = 1000

// Topic is where the conversation takes place.
type Topic struct {
	// StreamID finds the stream, also after it is renamed.
	StreamID int64  `json:"stream_id"`
	Stream   string `json:"stream"`
	Name     string `json:"name"`
}

func (t Topic) String() string { return "#" + t.Stream + " > " + t.Name }

type user struct {
	ID    int64 `json:"user_id"`
	IsBot *bool `json:"is_bot"`
}

type post struct {
	ID          int64  `json:"id"`
	SenderID    int64  `json:"sender_id"`
	SenderName  string `json:"sender_full_name"`
	SenderRealm string `json:"sender_realm_str"`
	Client      string `json:"client"`
	Timestamp   int64  `json:"timestamp"`
	Content     string `json:"content"`
}

type page struct {
	Posts       []post `json:"messages"`
	FoundNewest bool   `json:"found_newest"`
}

func (c *client) me(ctx context.Context) (user, error) {
	var me user
	err := c.get(ctx, "users/me", nil, &me)
	return me, err
}

func (c *client) userID(ctx context.Context, email string) (int64, error) {
	var reply struct{ User user }
	err := c.get(ctx, "users/"+url.PathEscape(email), nil, &reply)
	return reply.User.ID, err
}

func (c *client) streamID(ctx context.Context, name string) (int64, error) {
	var reply struct {
		ID int64 `json:"stream_id"`
	}
	err := c.get(ctx, "get_stream_id", url.Values{"stream": {name}}, &reply)
	return reply.ID, err
}

// lengths returns the server's limits on a message and a topic, in code points.
func (c *client) lengths(ctx context.Context) (message, topic int, err error) {
	var reply struct {
		Message int `json:"max_message_length"`
		Topic   int `json:"max_topic_length"`
	}
	// The event queue that this opens expires by itself.
	err = c.postForm(ctx, "register", url.Values{"event_types": {`["realm"]`}}, &reply)
	if kind := classify(err); kind == refused || kind == outage {
		err = nil // the traditional limits serve
	}
	return cmp.Or(reply.Message, 10000), cmp.Or(reply.Topic, 60), err
}

func (c *client) page(ctx context.Context, topic Topic, anchor string, before, after int) (page, error) {
	narrow, err := json.Marshal([]map[string]any{
		{"operator": "stream", "operand": topic.StreamID},
		{"operator": "topic", "operand": topic.Name},
	})
	if err != nil {
		return page{}, err
	}
	var reply page
	err = c.get(ctx, "messages", url.Values{
		"anchor":         {anchor},
		"num_before":     {strconv.Itoa(before)},
		"num_after":      {strconv.Itoa(after)},
		"narrow":         {string(narrow)},
		"apply_markdown": {"false"},
	}, &reply)
	return reply, err
}

// newestID returns the id of the topic's last post, or 0.
func (c *client) newestID(ctx context.Context, topic Topic) (int64, error) {
	page, err := c.page(ctx, topic, "newest", 1, 0)
	if err != nil || len(page.Posts) == 0 {
		return 0, err
	}
	return page.Posts[len(page.Posts)-1].ID, nil
}

// pagesAfter hands over the topic's posts with ids above cursor, a page at a time.
func (c *client) pagesAfter(ctx context.Context, topic Topic, cursor int64, take func([]post) error) error {
	for {
		// An anchor past the cursor spares an idle pass the last post's text.
		page, err := c.page(ctx, topic, strconv.FormatInt(cursor+1, 10), 0, pageSize)
		if err != nil {
			return err
		}
		posts := page.Posts
		for len(posts) > 0 && posts[0].ID <= cursor {
			posts = posts[1:]
		}
		if len(posts) == 0 {
			return nil
		}
		if err := take(posts); err != nil || page.FoundNewest {
			return err
		}
		cursor = posts[len(posts)-1].ID
	}
}

func (c *client) send(ctx context.Context, topic Topic, content string) (int64, error) {
	var reply struct{ ID int64 }
	err := c.postForm(ctx, "messages", url.Values{
		"type":    {"stream"},
		"to":      {strconv.FormatInt(topic.StreamID, 10)},
		"topic":   {topic.Name},
		"content": {content},
	}, &reply)
	return reply.ID, err
}

// upload stores a file on the server and returns the address to link to.
func (c *client) upload(ctx context.Context, name string, data []byte) (string, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition("file", name)},
		// Zulip previews an image only if it is told the type.
		"Content-Type": {cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream")},
	})
	if err != nil {
		return "", err
	}
	if _, err := part.Write(data); err != nil {
		return "", err
	}
	if err := form.Close(); err != nil {
		return "", err
	}
	var reply struct{ URL, URI string }
	err = c.call(ctx, transferTimeout, "user_uploads", form.FormDataContentType(), body.Bytes(), &reply)
	return cmp.Or(reply.URL, reply.URI), err
}

var errTooLarge = errors.New("it is larger than 25 MiB")

// download fetches the upload at a path such as /user_uploads/2/ab/plan.pdf.
func (c *client) download(ctx context.Context, upload string, limit int64) ([]byte, error) {
	var reply struct{ URL string }
	if err := c.get(ctx, (&url.URL{Path: upload[1:]}).EscapedPath(), nil, &reply); err != nil {
		return nil, err
	}
	site, err := url.Parse(c.account.Site + "/")
	if err != nil {
		return nil, err
	}
	address, err := site.Parse(reply.URL)
	if err != nil || reply.URL == "" {
		return nil, errors.New("the server gave no address for it")
	}

	// This address needs no credentials, and may lead to another host.
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Transport: c.transport}).Do(request)
	if err != nil {
		// The outer error quotes the address, which opens the file to anyone.
		return nil, fmt.Errorf("cannot fetch a file: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, &apiError{status: response.StatusCode}
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, errTooLarge
	}
	return data, err
}
