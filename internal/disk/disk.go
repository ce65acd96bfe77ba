// Package disk keeps files whole across a power cut. A write that has returned
// is on disk, with its directory entry, and is private to the user.
package disk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"cryochamber/internal/text"
)

// Modes of what we create.
const (
	FileMode fs.FileMode = 0o600
	DirMode  fs.FileMode = 0o700
)

// Write replaces the file at path in one step, making its directory if need be.
func Write(path string, data []byte) error {
	return WriteFrom(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteFrom is Write for content that fill produces.
func WriteFrom(path string, fill func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := MakeDir(dir); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(FileMode))
	if err != nil {
		return cannotWrite(path, err)
	}
	defer file.Cleanup() //nolint:errcheck // only a temporary file is at stake
	if err := fill(file); err != nil {
		return cannotWrite(path, err)
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return cannotWrite(path, err)
	}
	return SyncDir(dir)
}

// cannotWrite names the real file, where the cause names a temporary one.
func cannotWrite(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// Probe says why nothing can be stored in dir, by trying it.
func Probe(dir string) error {
	file, err := os.CreateTemp(dir, ".probe")
	if err == nil {
		_, err = file.WriteString("\n")
		err = cmp.Or(err, file.Sync(), file.Close(), os.Remove(file.Name()))
	}
	if err != nil {
		return cannotWrite("in "+dir, err)
	}
	return nil
}

// MakeDir makes dir and its parents, durably.
func MakeDir(dir string) error {
	if Exists(dir) {
		return nil
	}
	if err := MakeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, DirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

// SyncDir makes the renames and removals in dir durable.
func SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Exists reports whether there is anything at path.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Identity tells a directory from another at the same path, as after a mount. A
// watch stays with the one that it was put on. It is empty if there is none.
func Identity(dir string) string {
	var stat syscall.Stat_t
	if syscall.Stat(dir, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}

// Remove deletes a file if it is there.
func Remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Open opens a regular file. It does not hang on a FIFO put in the file's place.
func Open(path string, flag int) (*os.File, fs.FileInfo, error) {
	return regular(os.OpenFile(path, flag|syscall.O_NONBLOCK, FileMode))
}

func regular(file *os.File, err error) (*os.File, fs.FileInfo, error) {
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", file.Name())
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// ErrTooLarge is what Read returns for a file past its limit.
var ErrTooLarge = errors.New("too large")

// Read returns the content of a regular file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	file, info, err := Open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return readWhole(file, info, limit)
}

// ReadBelow is Read for a path below dir, which no symlink may lead out of.
func ReadBelow(dir, path string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, info, err := regular(root.OpenFile(strings.TrimPrefix(path, dir+"/"), os.O_RDONLY|syscall.O_NONBLOCK, 0))
	if err != nil {
		return nil, err
	}
	return readWhole(file, info, limit)
}

func readWhole(file *os.File, info fs.FileInfo, limit int64) ([]byte, error) {
	defer file.Close()
	if info.Size() > limit {
		return nil, fmt.Errorf("%s is %w: the limit is %s", file.Name(), ErrTooLarge, text.Size(limit))
	}
	data := make([]byte, info.Size())
	n, err := io.ReadFull(file, data)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		err = nil // it shrank meanwhile
	}
	return data[:n], err
}

const maxJSON = 64 << 20

// ReadJSON fills v from the file at path and reports whether there is one. A
// damaged file is an error, never an empty value.
func ReadJSON(path string, v any) (bool, error) {
	data, err := Read(path, maxJSON)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	data = text.UTF8(data)
	if string(bytes.TrimSpace(data)) == "null" {
		err = errors.New("it holds only null")
	} else {
		err = json.Unmarshal(data, v)
	}
	if err != nil {
		return false, fmt.Errorf("%s is damaged (%w); repair it, or move it aside to go on without it", path, err)
	}
	return true, nil
}

// WriteJSON stores v at path, laid out for people to read.
func WriteJSON(path string, v any) error {
	return WriteFrom(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(v)
	})
}
