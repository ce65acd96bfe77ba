package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"cryochamber/internal/notify/notifytest"
)

var sample = Message{ID: "m1", Chamber: "café", Kind: KindAlert, Subject: "Overdue\r\nBcc: x@evil.test", Body: "The ferns are dry."}

const sampleTitle = "café: Overdue Bcc: x@evil.test"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheck(t *testing.T) {
	for rawURL, want := range map[string]string{
		"ntfy://ntfy.example/s3cretTopic":                        "",
		" NTFY://ntfy.example/s3cretTopic ":                      "",
		"generic+https://hooks.example/s3cret":                   "",
		"matrix://bot:s3cret@matrix.invalid/?rooms=a":            "",
		"smtp://u:s3cret@mail.example:587/?from=a@b.c&to=d@e.fg": "",
		"https://ntfy.example/s3cret":                            "generic+https://",
		"s3cret":                                                 "telegram",
		"s3cret://x":                                             "telegram",
		"logger://":                                              "must start with",
		"smtp://u:s3cret/x@mail.example":                         "%2F",
		"smtp://u:s3cret@mail.example/?from=a@b.c":               "toAddress",
		"ntfy://ntfy.example/topic?colour=s3cret":                "colour",
		"telegram://s3cret@telegram?chats=1":                     "token",
		"ntfy+https://ntfy.example/s3cret":                       "ntfy://",
	} {
		err := Check(rawURL)
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("Check(%q) = %v, want %q and no secret", rawURL, err, want)
		}
	}
}

func TestNoServiceLeaksFromAMalformedURL(t *testing.T) {
	for _, service := range services() {
		for _, rest := range []string{"", "s3cretA", "s3cretA@s3cretB", "s3cretA:s3cretB@s3cretC/s3cretD/s3cretE?x=s3cretF", "h/?s3cretA"} {
			if err := Check(service + "://" + rest); err != nil && strings.Contains(strings.ToLower(err.Error()), "s3cret") {
				t.Errorf("%s://%s: %v", service, rest, err)
			}
		}
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		said := fmt.Sprint("denied ", r.RequestURI, " ", r.Header.Get("Authorization"))
		_ = json.NewEncoder(w).Encode(map[string]any{"error": said, "message": said, "errorDescription": said})
	}))
	defer echo.Close()
	closed := httptest.NewServer(nil)
	closed.Close()

	for _, server := range []*httptest.Server{echo, closed} {
		host := server.Listener.Addr().String()
		errs := []error{
			Webhook(t.Context(), "http://me:s3cret@"+host+"/s3cret?k=s3cret", sample),
			Ping(t.Context(), "http://"+host+"/s3cret", BeatFail),
		}
		for _, form := range []string{
			"ntfy://me:s3cret%2Fpw@%s/s3cret-topic?scheme=http",
			"generic+http://%s/hook/s3cret?token=s3cret%20two&@Authorization=s3cretThree",
			"gotify://%s/As3cret.4567890?disabletls=yes",
			"bark://:s3cretKey@%s/?scheme=http",
			"matrix://bot:s3cret@%s/?disabletls=yes",
			"mattermost://%s/s3cretToken?disabletls=yes",
		} {
			errs = append(errs, Send(t.Context(), strings.Replace(form, "%s", host, 1), sample))
		}
		for i, err := range errs {
			if err == nil || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "bWU6") {
				t.Errorf("delivery %d: error is %v", i, err)
			}
		}
	}
}

func TestAServiceThatHangsIsLeftBehind(t *testing.T) {
	web := notifytest.NewWeb(t)
	web.Stalled.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := Send(ctx, "generic+"+web.URL, sample); err == nil || err.Error() != "no answer in time" {
		t.Fatalf("got %v", err)
	}
}

func TestShape(t *testing.T) {
	long := Message{Chamber: "c", Body: strings.Repeat("é", 5000)}
	for _, service := range []string{"telegram", "ntfy", "pushover"} {
		if body, _ := shape(service, nil, long); len(body) > pushLimit || !utf8.ValidString(body) || !strings.HasSuffix(body, cutMark) {
			t.Errorf("%s: %d bytes, ending %q", service, len(body), body[len(body)-20:])
		}
	}
	if body, params := shape("ntfy", url.Values{"Title": {"mine"}, "priority": {"min"}}, sample); len(params) > 0 || !strings.HasPrefix(body, sampleTitle) {
		t.Errorf("the owner's title and priority must stand: %q, %v", body, params)
	}
	body, _ := shape("slack", nil, Message{Body: "<!channel> @everyone a@allen.test"})
	if want := "<\u200b!channel> @\u200beveryone a@allen.test"; body != want {
		t.Errorf("got %q, want %q", body, want)
	}
}

func TestEmailThroughTheOwnersServer(t *testing.T) {
	server := notifytest.NewSMTP(t)
	m := sample
	m.Body = "one\n.\n" + strings.Repeat("é", 3000)
	must(t, Email(t.Context(), []string{"ntfy://ntfy.invalid/x", server.URL("owner@host.test")}, "on+call@host.test", m))

	letters := server.Received()
	if len(letters) != 1 || letters[0].To != "on+call@host.test" || letters[0].Subject != sampleTitle || letters[0].Header.Get("Bcc") != "" {
		t.Fatalf("got %+v", letters)
	}
	if got := strings.ReplaceAll(letters[0].Body, "\r\n", ""); got != strings.ReplaceAll(m.Body, "\n", "") {
		t.Errorf("body is %q", got)
	}
	if !Mails(server.URL("a@b.test,on+call@host.test"), "On+Call@host.test") || Mails(server.URL("a@b.test"), "c@b.test") {
		t.Error("Mails is wrong")
	}
}

// program puts a script on PATH that records its arguments and its input.
func program(t *testing.T, name string) (recorded func(what string) string) {
	dir := t.TempDir()
	script := "#!/bin/sh\nprintf '%s\\n' \"$@\" >\"$0.args\"\ncat >\"$0.input\"\n"
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return func(what string) string {
		data, err := os.ReadFile(filepath.Join(dir, name+"."+what))
		must(t, err)
		return string(data)
	}
}

func TestEmailThroughSendmail(t *testing.T) {
	recorded := program(t, "sendmail")
	must(t, Email(t.Context(), nil, "-oQ@host.test", sample))
	if args := recorded("args"); args != "-i\n--\n-oQ@host.test\n" {
		t.Errorf("arguments are %q", args)
	}
	letter, err := mail.ReadMessage(strings.NewReader(recorded("input")))
	must(t, err)
	body, err := io.ReadAll(quotedprintable.NewReader(letter.Body))
	must(t, err)
	if string(body) != sample.Body+"\n" || letter.Header.Get("Bcc") != "" {
		t.Errorf("got %v, %q", letter.Header, body)
	}
}

func TestDesktopTextStaysText(t *testing.T) {
	m := Message{Chamber: "-c", Body: `<b>"\n`}
	for goos, want := range map[string][]string{
		"linux":  {"--", "-c", `&lt;b&gt;&#34;\\n`},
		"darwin": {"--", "-c", `<b>"\n`},
	} {
		if got := desktopCommand(goos, m); !slices.Equal(got[len(got)-3:], want) {
			t.Errorf("%s: %q", goos, got)
		}
	}
	program(t, "osascript")
	program(t, "notify-send")
	must(t, Desktop(t.Context(), m))
	t.Setenv("PATH", t.TempDir())
	if err := Desktop(t.Context(), m); err == nil || !strings.Contains(err.Error(), "not installed") {
		t.Errorf("got %v", err)
	}
}

func TestWebhook(t *testing.T) {
	web := notifytest.NewWeb(t)
	must(t, Webhook(t.Context(), web.URL+"/hook", sample))
	var got Message
	must(t, json.Unmarshal([]byte(web.Received()[0].Body), &got))
	if got != sample {
		t.Errorf("got %+v", got)
	}

	moved := httptest.NewServer(http.RedirectHandler(web.URL+"/elsewhere", http.StatusTemporaryRedirect))
	defer moved.Close()
	if err := Webhook(t.Context(), moved.URL, sample); err == nil || len(web.Received()) != 1 {
		t.Errorf("a redirect was followed: %v", err)
	}
}

func TestPing(t *testing.T) {
	web := notifytest.NewWeb(t)
	base := web.URL + "/key/slug?create=1"
	must(t, errors.Join(Ping(t.Context(), base, BeatStart), Ping(t.Context(), base, BeatSuccess), Ping(t.Context(), base, BeatFail)))
	var got []string
	for _, request := range web.Received() {
		got = append(got, request.URI)
	}
	if want := []string{"/key/slug/start?create=1", "/key/slug?create=1", "/key/slug/fail?create=1"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
