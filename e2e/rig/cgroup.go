package rig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroup is the directory of a cgroup2 group.
type cgroup string

// destroy kills every process in the group at one stroke, and removes it.
func (c cgroup) destroy() error {
	return Poll(Patience, func() error {
		if _, err := os.Stat(string(c)); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		killErr := os.WriteFile(filepath.Join(string(c), "cgroup.kill"), []byte("1"), 0o200)
		var dirs []string
		_ = filepath.WalkDir(string(c), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, dir := range slices.Backward(dirs) {
			if err := os.Remove(dir); err != nil {
				return errors.Join(err, killErr)
			}
		}
		return nil
	})
}
