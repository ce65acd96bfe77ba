package launchd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"cryochamber/units"
)

// KeepAwake holds off idle sleep until release is called or this process ends.
// A session is worth running without it, so a failure is ignored.
func (*Backend) KeepAwake() (release func()) {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, "caffeinate", "-i", "-w", strconv.Itoa(os.Getpid()))
	if cmd.Start() != nil {
		return cancel
	}
	return func() {
		cancel()
		_ = cmd.Wait()
	}
}

// Examine checks the login and, by running a job, that privacy protection lets
// launchd's jobs into dirs. There is nothing that it may mend without the user.
func (b *Backend) Examine(ctx context.Context, _ bool, dirs ...string) []units.Finding {
	domain, err := loginDomain(ctx)
	if err != nil {
		return []units.Finding{{
			Name: "manager", Fatal: true,
			Problem: fmt.Sprintf("launchd cannot be reached: %v", err),
			Remedy:  "run this as the Mac's own user, not through sudo or su, with /bin on PATH",
		}}
	}
	login := units.Finding{Name: "login"}
	if domain == userDomain {
		login.Problem = "nobody is logged in at this Mac's screen, so nothing will run after a reboot until someone logs in there, and the login keychain is locked"
		login.Remedy = "turn on automatic login under System Settings > Users & Groups, or run `cryo start` after each reboot"
	}
	findings := []units.Finding{{Name: "manager"}, login}
	if dirs = slices.DeleteFunc(slices.Clone(dirs), unguarded); len(dirs) > 0 {
		findings = append(findings, b.examinePrivacy(ctx, domain, dirs))
	}
	return findings
}

// unguarded is false for a directory that a terminal may enter and a job may not.
func unguarded(dir string) bool {
	// A Mac's disk ignores letter case.
	canonical := func(path string) string {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		return strings.ToLower(path) + "/"
	}
	guarded := []string{"/Volumes"}
	for _, name := range []string{"Desktop", "Documents", "Downloads", "Library/CloudStorage", "Library/Mobile Documents"} {
		guarded = append(guarded, filepath.Join(os.Getenv("HOME"), name))
	}
	return !slices.ContainsFunc(guarded, func(root string) bool { return strings.HasPrefix(canonical(dir), canonical(root)) })
}

func (b *Backend) examinePrivacy(ctx context.Context, domain string, dirs []string) units.Finding {
	finding := units.Finding{Name: "privacy"}
	binary, err := os.Executable()
	var answers []answer
	if err == nil {
		answers, err = b.askOnce(ctx, domain, binary, "read", dirs, 30*time.Second)
	}
	switch {
	case err != nil:
		finding.Problem = fmt.Sprintf("could not find out whether macOS lets background jobs into %s: %v", dirs[0], err)
		finding.Remedy = "try again"
		return finding
	case len(answers) == 0:
		finding.Problem = fmt.Sprintf("a background job got no answer when it opened %s; macOS may be asking for your consent on its screen", dirs[0])
	case answers[0].Error != "":
		finding.Problem = "macOS privacy protection keeps background jobs out: " + answers[0].Error
	default:
		return finding
	}
	finding.Fatal = true
	finding.Remedy = fmt.Sprintf("move the folder out of Desktop, Documents, Downloads, cloud storage and external disks, for example to ~/chambers, "+
		"or give %s Full Disk Access under System Settings > Privacy & Security", binary)
	return finding
}
