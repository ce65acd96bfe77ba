package zulip

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"cryochamber/internal/chamber"
	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

// renderer turns one message into Zulip's Markdown.
type renderer struct {
	*pass
	redact func(string) string
	// uploaded holds the server's address for each file, by its path in the chamber.
	uploaded map[string]string
	// stopped is an error after which the message must be tried again.
	stopped error
}

// render uploads m's attachments and the chamber's files that it links to, and
// returns the text to post.
func (p *pass) render(ctx context.Context, m chamber.Message) (string, error) {
	secrets, key := p.keeper.Redactor(), text.NewRedactor(p.link.Account.Key)
	r := renderer{pass: p, redact: func(s string) string { return key.Redact(secrets.Redact(s)) }, uploaded: map[string]string{}}
	content := rewriteLinks(m.Body, func(whole, label, target string) string {
		file, ok := r.localFile(target)
		if !ok {
			return whole
		}
		return r.linkTo(ctx, file, label)
	})
	for _, file := range m.Attachments {
		if r.uploaded[file] == "" {
			content += "\n\n" + r.linkTo(ctx, file, "")
		}
	}
	if start := strings.TrimSuffix(m.Subject, "…"); start != "Reply" && start != m.Name && !strings.HasPrefix(text.Line(m.Body, 1000), start) {
		content = "**" + m.Subject + "**\n\n" + content
	}
	return defuse(r.redact(content)), r.stopped
}

// localFile returns the path from the chamber's root of the file that a link names.
// ok is false for a link to the web, to a page of Zulip, or to nothing.
func (r *renderer) localFile(target string) (file string, ok bool) {
	target = strings.TrimPrefix(target, "file://")
	bare, _, _ := strings.Cut(target, "#")
	unescaped, _ := url.PathUnescape(bare)
	for _, file := range []string{target, unescaped} {
		if filepath.IsAbs(file) {
			file, _ = filepath.Rel(r.chamber.Dir, file)
		}
		if info, err := os.Lstat(r.chamber.Path(file)); err == nil && !info.IsDir() {
			return filepath.Clean(file), true
		}
	}
	return "", false
}

// linkTo uploads a file and returns a link to it, or else its name and why there is none.
func (r *renderer) linkTo(ctx context.Context, file, label string) string {
	label = cmp.Or(label, strings.NewReplacer("[", "(", "]", ")").Replace(path.Base(file)))
	if err := r.upload(ctx, file); err != nil {
		return fmt.Sprintf("%s (not attached: %v)", label, err)
	}
	return fmt.Sprintf("[%s](%s)", label, strings.NewReplacer(" ", "%20", "(", "%28", ")", "%29").Replace(r.uploaded[file]))
}

func (r *renderer) upload(ctx context.Context, file string) error {
	if r.stopped != nil || r.uploaded[file] != "" {
		return r.stopped
	}
	if len(r.uploaded) == maxFiles {
		return fmt.Errorf("a message takes %d files at most", maxFiles)
	}
	data, err := readShareable(r.chamber, file)
	if err != nil {
		return err
	}
	if clean := r.redact(string(data)); clean != string(data) {
		if !utf8.Valid(data) {
			return errors.New("it holds a secret")
		}
		data = []byte(clean)
	}
	address, err := r.client.upload(ctx, path.Base(file), data)
	if err == nil {
		r.uploaded[file] = address
	} else if classify(err) != refused {
		r.stopped = err
	}
	return err
}

var (
	errOutside = errors.New("it is outside the chamber")
	errPrivate = errors.New("it is private")
)

// readShareable reads a file that may leave the host. The agent can plant links
// and swap them at any moment, so what counts is the file that was really opened.
func readShareable(c chamber.Chamber, file string) ([]byte, error) {
	resolved, err := filepath.Rel(c.Dir, c.Resolve(c.Path(file)))
	if err != nil || !filepath.IsLocal(resolved) {
		return nil, errOutside
	}
	if isPrivate(file) || isPrivate(resolved) {
		return nil, errPrivate
	}
	opened, err := openWithoutLinks(c.Dir, resolved)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(opened, chamber.MaxAttachment+1))
	if len(data) > chamber.MaxAttachment {
		return nil, errTooLarge
	}
	// A hard link, or the copy that --attach makes.
	if config, _ := disk.Read(c.Path(chamber.ConfigFile), chamber.MaxAttachment); len(config) > 0 && bytes.Equal(data, config) {
		return nil, errPrivate
	}
	return data, err
}

// isPrivate covers .cryo/, .git/, .env and their like, and cryo.toml with its backups.
func isPrivate(file string) bool {
	return strings.Contains("/"+file, "/.") || strings.Contains(strings.ToLower(path.Base(file)), chamber.ConfigFile)
}

// openWithoutLinks opens a file below dir, and follows no symlink on the way. An
// os.Root would follow one that leads to a private file inside it.
func openWithoutLinks(dir, file string) (*os.File, error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(file, "/") {
		// O_NONBLOCK: a FIFO must not hold the pass.
		next, err := unix.Openat(fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		_ = unix.Close(fd)
		if fd = next; err != nil {
			return nil, err
		}
	}
	return os.NewFile(uintptr(fd), file), nil
}
