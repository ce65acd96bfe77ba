package notify

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"cryochamber/internal/text"
)

const (
	cutMark = "…\n(cut short: `cryo receive --all` has the rest)"
	// pushLimit leaves room for a title under the 4096 bytes of ntfy, Telegram and others.
	pushLimit = 3500
	// mailLine is under the 998 bytes that SMTP allows in a line.
	mailLine = 900
)

// limits holds the services whose limit on a message, in bytes, is not pushLimit.
var limits = map[string]int{"pushover": 1000, "pagerduty": 1000, "smtp": 2 << 20, "generic": 2 << 20}

// titled lists the services that show a title. The others refuse or drop one.
var titled = []string{
	"bark", "discord", "gotify", "join", "lark", "ntfy", "opsgenie",
	"pushbullet", "pushover", "slack", "smtp", "teams", "telegram",
}

// chats lists the services in which a text can call on a whole room, and
// broadcast matches the ways to do it.
var (
	chats     = []string{"discord", "googlechat", "hangouts", "matrix", "mattermost", "rocketchat", "slack", "zulip"}
	broadcast = regexp.MustCompile(`(?i)(@)((?:everyone|here|channel|all|room)\b|\*)|(<)(!|users/all)`)
)

// Service names the kind of a notify URL, such as "ntfy". It holds no secret.
func Service(rawURL string) string {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(rawURL)), "://")
	name, _, _ := strings.Cut(scheme, "+")
	if !slices.Contains(services(), name) {
		return "unknown service"
	}
	return name
}

var services = sync.OnceValue(func() []string {
	names := new(router.ServiceRouter).ListServices()
	slices.Sort(names)
	// The logger service would report success and reach nobody.
	return slices.DeleteFunc(names, func(name string) bool { return name == "logger" })
})

// Check says what is wrong with a notify URL, without touching the network.
func Check(rawURL string) error {
	u, err := parseService(rawURL)
	// Setting up a Matrix client logs in.
	if err != nil || Service(rawURL) == "matrix" {
		return err
	}
	return conceal(guarded(func() error {
		_, err := open(u)
		return err
	}), rawURL)
}

// Send delivers m through a shoutrrr URL.
func Send(ctx context.Context, rawURL string, m Message) error {
	u, err := parseService(rawURL)
	if err != nil {
		return err
	}
	body, params := shape(Service(rawURL), u.Query(), m)

	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// shoutrrr takes no context, so a call that hangs is left behind.
	done := make(chan error, 1)
	go func() {
		done <- guarded(func() error {
			service, err := open(u)
			if err != nil {
				return err
			}
			return service.Send(body, &params)
		})
	}()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return conceal(err, rawURL)
}

func parseService(rawURL string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	switch {
	case err != nil:
		return nil, errors.New("it is not a URL; in a password, write characters such as / # % and spaces as %2F %23 %25 and %20")
	case u.Scheme == "http" || u.Scheme == "https":
		return nil, errors.New("it names no service; write ntfy://HOST/TOPIC for ntfy, or generic+https://HOST/PATH for a plain webhook")
	case !slices.Contains(services(), Service(rawURL)):
		return nil, fmt.Errorf("it must start with SERVICE://, where SERVICE is one of %s", strings.Join(services(), ", "))
	}
	return u, nil
}

// open sets a service up. The router could do it, but it drops the cause of an error.
func open(u *url.URL) (types.Service, error) {
	name, _, custom := strings.Cut(u.Scheme, "+")
	service, err := new(router.ServiceRouter).NewService(name)
	if err != nil {
		return nil, err
	}
	if custom {
		converter, ok := service.(types.CustomURLService)
		if !ok {
			return nil, fmt.Errorf("it must start with %s://", name)
		}
		if u, err = converter.GetConfigURLFromCustom(u); err != nil {
			return nil, err
		}
	}
	return service, service.Initialize(u, nil)
}

// guarded turns a panic into an error: some services index into a URL's parts
// without counting them.
func guarded(call func() error) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("a part that the service needs is missing from the URL")
		}
	}()
	return call()
}

// shape fits m to a service. What the owner set in the URL's query stands.
func shape(service string, query url.Values, m Message) (string, types.Params) {
	set := map[string]bool{}
	for key := range query {
		set[strings.ToLower(key)] = true
	}
	title, body, params := m.title(), m.body(), types.Params{}
	if slices.Contains(chats, service) {
		const apart = "$1$3\u200b$2$4"
		title, body = broadcast.ReplaceAllString(title, apart), broadcast.ReplaceAllString(body, apart)
	}

	hasTitle := slices.Contains(titled, service) || service == "generic" && set["template"]
	switch {
	case !hasTitle || set["title"] || set["subject"]:
		body = title + "\n\n" + body
	case service == "smtp":
		params.SetTitle(mime.QEncoding.Encode("utf-8", title))
	default:
		params.SetTitle(title)
	}
	if service == "ntfy" && m.Kind == KindAlert && !set["priority"] {
		params["priority"] = "high"
	}
	if service == "smtp" {
		body = foldLines(body)
	}
	limit, ok := limits[service]
	if !ok {
		limit = pushLimit
	}
	return text.ClipWith(body, limit, cutMark), params
}

// foldLines breaks the lines that a mail server would refuse, at a space if there is one.
func foldLines(s string) string {
	var out strings.Builder
	for line := range strings.Lines(s) {
		for len(line) > mailLine {
			head := text.ClipWith(line, mailLine, "")
			if space := strings.LastIndexByte(head, ' '); space > 0 {
				head = head[:space+1]
			}
			out.WriteString(head + "\n")
			line = line[len(head):]
		}
		out.WriteString(line)
	}
	return out.String()
}
