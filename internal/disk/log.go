package disk

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"
)

// A log is at most LogLimit bytes, and has LogsKept files with its older parts.
const (
	LogLimit = 10 << 20
	LogsKept = 3
)

// Log is a file for people to read. Several processes may write it, each whole
// lines. It never follows a symlink: an agent could aim one at any of the owner's files.
type Log string

// Parts lists the log's files, newest first.
func (l Log) Parts() []string {
	parts := []string{string(l)}
	for i := 1; i < LogsKept; i++ {
		parts = append(parts, string(l)+"."+strconv.Itoa(i))
	}
	return parts
}

func (l Log) Write(data []byte) (int, error) {
	file, info, err := Open(string(l), os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if info.Size() == 0 || info.Size()+int64(len(data)) <= LogLimit {
		return file.Write(data)
	}
	parts := l.Parts()
	for i := len(parts) - 1; i > 0; i-- {
		if err := os.Rename(parts[i-1], parts[i]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	return l.Write(data)
}

// ReadFrom returns up to limit bytes from offset, and the offset after them. A
// negative offset counts from the end. One past the end means that the log has
// rotated, and reads from the start.
func (l Log) ReadFrom(offset, limit int64) (data []byte, next int64, err error) {
	file, info, err := Open(string(l), os.O_RDONLY|syscall.O_NOFOLLOW)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, offset, err
	}
	defer file.Close()
	switch {
	case offset < 0:
		offset = max(info.Size()+offset, 0)
	case offset > info.Size():
		offset = 0
	}
	data = make([]byte, min(limit, info.Size()-offset))
	n, err := file.ReadAt(data, offset)
	return data[:n], offset + int64(n), err
}
