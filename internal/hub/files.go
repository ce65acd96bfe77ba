package hub

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
)

const maxEntries = 1000

var errNoFile = refuse(http.StatusNotFound, "there is no such file; settings, dot-files and symbolic links are not served")

// isPrivate covers the settings, editors' copies of them, .cryo/, .git/ and .env.
func isPrivate(name string) bool {
	return strings.HasPrefix(name, ".") || strings.Contains(strings.ToLower(name), chamber.ConfigFile)
}

// openFile opens a regular file or a directory of the chamber. The agent can put
// a link anywhere there, so none is followed, and the root holds even in a race.
func openFile(c chamber.Chamber, name string) (*os.File, fs.FileInfo, error) {
	if !fs.ValidPath(name) || name != "." && slices.ContainsFunc(strings.Split(name, "/"), isPrivate) {
		return nil, nil, errNoFile
	}
	if resolved, err := filepath.EvalSymlinks(c.Path(name)); err != nil || resolved != c.Path(name) {
		return nil, nil, errNoFile
	}
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, errNoFile
	}
	info, err := file.Stat()
	config, _ := os.Stat(c.Path(chamber.ConfigFile))
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() || os.SameFile(info, config) {
		_ = file.Close()
		return nil, nil, errNoFile
	}
	return file, info, nil
}

type fileInfo struct {
	Name     string    `json:"name"`
	Dir      bool      `json:"dir"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	// Entries is set on the directory that was asked for.
	Entries   []fileInfo `json:"entries,omitzero"`
	Truncated bool       `json:"truncated,omitzero"`
}

func (*server) describeFile(c *call) (any, error) {
	file, info, err := openFile(c.chamber.Chamber, cmp.Or(c.URL.Query().Get("path"), "."))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	describe := func(info fs.FileInfo) fileInfo {
		return fileInfo{Name: c.chamber.redact(info.Name()), Dir: info.IsDir(), Size: info.Size(), Modified: info.ModTime()}
	}
	answer := describe(info)
	if !info.IsDir() {
		return answer, nil
	}
	entries, err := file.Readdir(maxEntries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	answer.Entries, answer.Truncated = []fileInfo{}, len(entries) > maxEntries
	for _, entry := range entries {
		if !isPrivate(entry.Name()) && (entry.IsDir() || entry.Mode().IsRegular()) {
			answer.Entries = append(answer.Entries, describe(entry))
		}
	}
	slices.SortFunc(answer.Entries, func(a, b fileInfo) int {
		if a.Dir != b.Dir {
			return map[bool]int{true: -1, false: 1}[a.Dir]
		}
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return answer, nil
}

func (*server) download(c *call) (any, error) {
	name := c.PathValue("path")
	if !c.isOwner() && !strings.HasPrefix(name, chamber.AttachmentsDir+"/") {
		return nil, errNoFile
	}
	file, info, err := openFile(c.chamber.Chamber, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.IsDir() {
		return nil, errNoFile
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	if err := copyRedacted(c.w, file, c.chamber.redactor()); err != nil {
		panic(http.ErrAbortHandler) // so that part of a file is not taken for the whole
	}
	return nil, nil
}

func copyRedacted(w io.Writer, r io.Reader, redactor text.Redactor) error {
	var pending bytes.Buffer
	for {
		_, readErr := io.CopyN(&pending, r, 64<<10)
		cut := pending.Len()
		if readErr == nil {
			cut = redactor.SafeCut(pending.Bytes())
		}
		if _, err := io.WriteString(w, redactor.Redact(string(pending.Next(cut)))); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

func (s *server) upload(c *call) (any, error) {
	tooLarge := refuse(http.StatusRequestEntityTooLarge, "%v", chamber.ErrAttachmentTooLarge)
	name, size := c.URL.Query().Get("name"), c.ContentLength
	switch {
	case name == "":
		return nil, refuse(http.StatusBadRequest, "give the file's name as ?name=, and its content as the body")
	case size > chamber.MaxAttachment:
		return nil, tooLarge
	case size < 0:
		size = chamber.MaxAttachment
	}
	if err := s.limits.allowUpload(c.grant, size); err != nil {
		return nil, err
	}
	stored, err := c.chamber.Chamber.Attach(name, "", c.Body)
	if errors.Is(err, chamber.ErrAttachmentTooLarge) {
		return nil, tooLarge
	}
	c.status = http.StatusCreated
	return map[string]string{"path": stored}, err
}
