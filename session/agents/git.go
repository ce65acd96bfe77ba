package agents

import (
	"os"
	"path/filepath"
	"strings"
)

// gitDirs returns the directories in which git keeps the state of the repository
// that holds dir: none outside a repository, two for a linked work tree.
func gitDirs(dir string) []string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dotGit := filepath.Join(dir, ".git")
		if isGitDir(dotGit) {
			return []string{dotGit}
		}
		// The agent could write this pointer, so it is followed only to a
		// repository that points back.
		own := pointer(dotGit, "gitdir: ")
		if filepath.Base(filepath.Dir(own)) == "worktrees" && isGitDir(filepath.Dir(filepath.Dir(own))) &&
			sameFile(pointer(filepath.Join(own, "gitdir"), ""), dotGit) {
			return []string{own, filepath.Dir(filepath.Dir(own))}
		}
	}
	return nil
}

func isGitDir(dir string) bool {
	info, err := os.Lstat(dir)
	_, headErr := os.Stat(filepath.Join(dir, "HEAD"))
	return err == nil && info.IsDir() && headErr == nil
}

// pointer reads one of git's files that hold a path.
func pointer(file, prefix string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	data, _ := os.ReadFile(file) // an unreadable one points nowhere
	path, ok := strings.CutPrefix(strings.TrimSpace(string(data)), prefix)
	if !ok || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return path
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
