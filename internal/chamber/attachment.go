package chamber

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
)

// MaxAttachment is the largest file that can be attached.
const MaxAttachment = 25 << 20

// ErrAttachmentTooLarge is what Attach returns past MaxAttachment.
var ErrAttachmentTooLarge = fmt.Errorf("an attachment can be %s at most", text.Size(MaxAttachment))

// Attach stores content under a safe form of name, and returns its path from the
// chamber's root. The same name and key give the same path; no key, a new one.
func (c Chamber) Attach(name, key string, content io.Reader) (string, error) {
	if err := cmp.Or(c.Present(), c.Sealed()); err != nil {
		return "", err
	}
	file := attachmentPath(name, cmp.Or(key, randomWord()))
	return file, disk.WriteFrom(c.Path(file), func(w io.Writer) error {
		n, err := io.Copy(w, io.LimitReader(content, MaxAttachment+1))
		if n > MaxAttachment {
			return ErrAttachmentTooLarge
		}
		return err
	})
}

// AttachFiles is Attach for files that are named on a command line.
func (c Chamber) AttachFiles(paths []string) (attachments []string, err error) {
	for _, path := range paths {
		content, err := disk.Read(path, MaxAttachment)
		if err != nil {
			return nil, fmt.Errorf("cannot attach the file: %w", err)
		}
		attachment, err := c.Attach(path, "", bytes.NewReader(content))
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, attachment)
	}
	return attachments, nil
}

// AttachFiles takes only the agent's own files. Its CLI lets it run our verbs
// freely, so they must not fetch what the CLI would not let it read.
func (a *Agent) AttachFiles(paths []string) ([]string, error) {
	for _, path := range paths {
		file, err := filepath.Abs(path)
		file = realPath(file)
		below := func(dir string) bool { return dir != "" && strings.HasPrefix(file, dir+"/") }
		if err != nil || !below(a.Dir) && !below(a.Terms.Workdir) || below(a.Path(PrivateDir)) || strings.EqualFold(filepath.Base(file), ConfigFile) {
			return nil, fmt.Errorf("%q cannot be attached; attach a file of your own from the chamber or your working directory", path)
		}
	}
	return a.Chamber.AttachFiles(paths)
}

func attachmentPath(name, key string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, path.Base(strings.ReplaceAll(name, `\`, "/")))
	return AttachmentsDir + "/" + shortName(cmp.Or(strings.TrimLeft(name, "."), "file"), Fingerprint(key)[:10])
}

// attachInPlace gives a message's file a second name, which does not change when
// the message is archived. Without hard links it can only give the present one.
func (c Chamber) attachInPlace(file Entry) string {
	attachment := attachmentPath(file.Name, file.Stamp())
	err := cmp.Or(c.Sealed(), disk.MakeDir(c.Path(AttachmentsDir)))
	if err == nil {
		err = os.Link(file.Path, c.Path(attachment))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		attachment, _ = filepath.Rel(c.Dir, file.Path)
	}
	return attachment
}
