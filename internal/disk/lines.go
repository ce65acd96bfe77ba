package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Append adds lines to a file, durably. They start on a line of their own, even
// after a write that was cut short. The caller keeps other writers out.
func Append(path string, lines []byte) error {
	if err := MakeDir(filepath.Dir(path)); err != nil {
		return err
	}
	file, info, err := Open(path, os.O_RDWR|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW)
	if err != nil {
		return err
	}
	defer file.Close()
	var last [1]byte
	if n, _ := file.ReadAt(last[:], max(info.Size()-1, 0)); n == 1 && last[0] != '\n' {
		lines = append([]byte{'\n'}, lines...)
	}
	if _, err := file.Write(lines); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || info.Size() > 0 {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// AppendJSON adds one line per value.
func AppendJSON[T any](path string, values ...T) error {
	var lines bytes.Buffer
	for _, value := range values {
		if err := json.NewEncoder(&lines).Encode(value); err != nil {
			return err
		}
	}
	return Append(path, lines.Bytes())
}

// Backward visits the lines of a JSON-lines file that start before the offset
// end (0 is the end of the file), last first, until visit returns false. Its cost
// does not depend on the file's size. A line that a power cut tore is skipped.
func Backward[T any](path string, end int64, visit func(value T, offset int64) bool) error {
	file, info, err := Open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if end <= 0 || end > info.Size() {
		end = info.Size()
	}
	var rest []byte
	for size := int64(4 << 10); end > 0; size = min(2*size, 1<<20) {
		block := make([]byte, min(size, end))
		end -= int64(len(block))
		if _, err := file.ReadAt(block, end); err != nil {
			return err
		}
		rest = append(block, rest...)
		for len(rest) > 0 {
			start := bytes.LastIndexByte(rest, '\n') + 1
			if start == 0 && end > 0 {
				break
			}
			var value T
			if line := rest[start:]; len(line) > 0 && json.Unmarshal(line, &value) == nil && !visit(value, end+int64(start)) {
				return nil
			}
			rest = rest[:max(start-1, 0)]
		}
	}
	return nil
}
