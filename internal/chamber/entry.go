package chamber

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"cryochamber/internal/proc"
)

// Entry is a direct entry of a directory, as it was when listed.
type Entry struct {
	Path, Name string
	Size       int64
	Modified   time.Time
	Mode       fs.FileMode
}

func entryAt(path string) (Entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return Entry{}, err
	}
	return Entry{path, info.Name(), info.Size(), info.ModTime(), info.Mode()}, nil
}

// Stamp changes when the entry's content does. What happens inside a
// subdirectory is no change.
func (e Entry) Stamp() string {
	if e.Mode.IsDir() {
		return "dir"
	}
	return strconv.FormatInt(e.Size, 36) + "." + strconv.FormatInt(e.Modified.UnixNano(), 36)
}

// unfinished reports whether the file's writer seems to be still at it. Showing
// half a message would cost a session.
func (e Entry) unfinished() bool {
	age := time.Since(e.Modified).Abs()
	return e.Mode.IsRegular() && (e.Size == 0 && age < time.Second || age < 30*time.Second && proc.BeingWritten(e.Path))
}

// isScratch knows the names of dot-files, and of editors' and downloads' temporary files.
func isScratch(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") || strings.HasSuffix(name, "~") ||
		strings.HasPrefix(name, "#") && strings.HasSuffix(name, "#") || strings.Contains(name, "___jb_") ||
		slices.Contains([]string{".swp", ".swo", ".swx", ".tmp", ".part", ".crdownload", ".kate-swp"}, filepath.Ext(name)) ||
		slices.Contains([]string{"4913", "thumbs.db", "desktop.ini"}, name)
}

// names lists dir without scratch files, in no order. A missing one is empty.
func names(dir string) ([]string, error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	all, err := file.Readdirnames(0)
	return slices.DeleteFunc(all, isScratch), err
}

// Listing is the entries of a directory, oldest first.
type Listing struct {
	Entries []Entry
	// Unfinished is true if one was left out because it is still being written.
	Unfinished bool
}

func list(dir string, wanted func(Entry) bool) (Listing, error) {
	var listing Listing
	all, err := names(dir)
	for _, name := range all {
		entry, err := entryAt(filepath.Join(dir, name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return Listing{}, err
		case !wanted(entry):
		case entry.unfinished():
			listing.Unfinished = true
		default:
			listing.Entries = append(listing.Entries, entry)
		}
	}
	slices.SortFunc(listing.Entries, func(a, b Entry) int {
		return cmp.Or(a.Modified.Compare(b.Modified), cmp.Compare(a.Name, b.Name))
	})
	return listing, err
}

// Digest tells one set of entries from another. It is empty for none.
func (l Listing) Digest() string {
	if len(l.Entries) == 0 {
		return ""
	}
	var all strings.Builder
	for _, entry := range l.Entries {
		all.WriteString(entry.Name + "/" + entry.Stamp() + "/")
	}
	return Fingerprint(all.String())
}

// Fingerprint stands for s without giving it away.
func Fingerprint(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:8])
}
