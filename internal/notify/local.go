package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/mail"
	"net/url"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/text"
)

const desktopLimit = 1000

// ErrNoDesktop means that this machine lacks the program that shows notifications.
var ErrNoDesktop = errors.New("on a host without a desktop, set `notify` in cryo.toml")

// Desktop shows m as a notification on this machine's desktop.
func Desktop(ctx context.Context, m Message) error {
	command := desktopCommand(runtime.GOOS, m)
	if _, err := exec.LookPath(command[0]); err != nil {
		return fmt.Errorf("%s is not installed; %w", command[0], ErrNoDesktop)
	}
	return run(ctx, nil, command...)
}

// desktopCommand passes the text as arguments, never as part of a script.
func desktopCommand(goos string, m Message) []string {
	body := text.Clip(strings.ReplaceAll(m.body(), "\x00", ""), desktopLimit)
	if goos == "darwin" {
		return []string{
			"osascript", "-e", "on run argv",
			"-e", "display notification (item 2 of argv) with title (item 1 of argv)",
			"-e", "end run", "--", m.title(), body,
		}
	}
	// notify-send reads backslash escapes in a body, and the desktop reads markup.
	body = html.EscapeString(strings.ReplaceAll(body, `\`, `\\`))
	return []string{"notify-send", "--app-name=Cryochamber", "--urgency=critical", "--", m.title(), body}
}

// CheckEmail says what is wrong with an email address.
func CheckEmail(address string) error {
	_, err := parseEmail(address)
	return err
}

func parseEmail(address string) (*mail.Address, error) {
	to, err := mail.ParseAddress(address)
	if err != nil {
		return nil, errors.New("it is not an email address")
	}
	return to, nil
}

// Email sends m to one address: through the first smtp:// URL in notifyURLs, or
// else through this machine's sendmail.
func Email(ctx context.Context, notifyURLs []string, address string, m Message) error {
	to, err := parseEmail(address)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(notifyURLs, func(u string) bool { return Service(u) == "smtp" }); i >= 0 {
		u, err := parseService(notifyURLs[i])
		if err != nil {
			return err
		}
		query := u.Query()
		for key := range query {
			if isRecipientKey(key) {
				query.Del(key)
			}
		}
		query.Set("to", to.Address)
		u.RawQuery = query.Encode()
		return Send(ctx, u.String(), m)
	}
	for _, name := range []string{"sendmail", "/usr/sbin/sendmail"} {
		if path, err := exec.LookPath(name); err == nil {
			return run(ctx, letter(to, m), path, "-i", "--", to.Address)
		}
	}
	return errors.New("there is no way to send email; add an smtp:// URL to `notify` in cryo.toml, or install sendmail")
}

// Mails reports whether a notify URL already sends email to the address.
func Mails(notifyURL, address string) bool {
	u, err := url.Parse(strings.TrimSpace(notifyURL))
	if err != nil || u.Scheme != "smtp" {
		return false
	}
	for key, values := range u.Query() {
		for to := range strings.SplitSeq(values[0], ",") {
			// A plus sign in a query reads as a space.
			if isRecipientKey(key) && strings.EqualFold(strings.ReplaceAll(to, " ", "+"), address) {
				return true
			}
		}
	}
	return false
}

func isRecipientKey(key string) bool {
	return strings.EqualFold(key, "to") || strings.EqualFold(key, "toaddresses")
}

func letter(to *mail.Address, m Message) io.Reader {
	var letter bytes.Buffer
	fmt.Fprintf(&letter, "To: %s\r\nSubject: %s\r\n", to, mime.QEncoding.Encode("utf-8", m.title()))
	letter.WriteString("Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n" +
		"Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n")
	body := quotedprintable.NewWriter(&letter)
	_, _ = io.WriteString(body, m.body()+"\n") // a bytes.Buffer takes all
	_ = body.Close()
	// sendmail reads the line ends of the host.
	return strings.NewReader(strings.ReplaceAll(letter.String(), "\r\n", "\n"))
}

func run(ctx context.Context, stdin io.Reader, command ...string) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = stdin
	// sendmail may leave a child behind that holds the output open.
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return conceal(fmt.Errorf("%s: %w: %s", command[0], err, output), "")
}
