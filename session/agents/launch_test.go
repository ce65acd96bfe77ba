package agents

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func launch(command string, o Options) Launch {
	o.Command, o.Chamber, o.Private, o.PromptFile = strings.Fields(command), "/c", "/p", "/c/prompt.md"
	return For(o.Command).Launch(o)
}

func TestLaunch(t *testing.T) {
	const (
		claudeOff = " --disallowedTools " + claudeSchedulers
		codexOff  = " -c features.goals=false -c features.sleep_tool=false"
	)
	resume := Options{Resume: "ID"}
	apart := Options{Resume: "ID", Workdir: "/w", Allow: []string{"gh", " npm  test ", ""}, Network: true, Env: []string{"HOME=/h"}}
	for _, c := range []struct {
		command string
		options Options
		want    string
	}{
		{"./agent.sh -v", resume, "./agent.sh -v Read the file /c/prompt.md and do what it says."},
		{"/opt/bin/pi", apart, "/opt/bin/pi -p --mode json --session-id ID"},
		{"pi --print --mode=text", resume, "pi --print --mode=text"},
		{"pi --no-session -- --mode", resume, "pi --no-session -p --mode json -- --mode"},
		{"claude", apart, "claude -p --output-format stream-json --verbose --permission-mode acceptEdits " +
			"--allowedTools Bash(cryo-agent *) Bash(gh *) Bash(npm test *) WebFetch WebSearch" + claudeOff + " --add-dir /c --resume ID"},
		{"claude -c --permission-mode dontAsk --allowedTools Read", resume, "claude -c --permission-mode dontAsk --allowedTools Read " +
			"-p --output-format stream-json --verbose --allowedTools Bash(cryo-agent *)" + claudeOff},
		{"codex", apart, `codex exec --json --skip-git-repo-check -s workspace-write -c allow_login_shell=false -c approval_policy="never"` +
			codexOff + " -c sandbox_workspace_write.network_access=true --add-dir /c resume ID -"},
		{"codex exec -s danger-full-access -c approval_policy=x -", Options{}, "codex exec -s danger-full-access -c approval_policy=x " +
			"--json --skip-git-repo-check -c allow_login_shell=false" + codexOff + " -c sandbox_workspace_write.network_access=false"},
		{"opencode", resume, "opencode run --format json --title cryochamber --print-logs --log-level ERROR --session ID"},
		{"opencode run -m a/b --title t", Options{}, "opencode run -m a/b --title t --format json --print-logs --log-level ERROR"},
		{"kimi", apart, "kimi --output-format stream-json -p --stdin --add-dir /c --session ID"},
		{"gemini -y", apart, "gemini -y --skip-trust --output-format stream-json --policy /h/.gemini/policies " +
			"--policy /p/gemini-policy.toml --include-directories /c --resume ID"},
	} {
		if got := strings.Join(launch(c.command, c.options).Args, " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.command, got, c.want)
		}
	}
}

func TestLaunchLeavesTheCommandAlone(t *testing.T) {
	for _, cli := range append(Names(), "other") {
		backing := []string{cli, "-", "x", "spare", "spare", "spare"}
		before := slices.Clone(backing)
		For(backing[:3]).Launch(Options{Command: backing[:3]})
		if !slices.Equal(backing, before) {
			t.Errorf("got %q", backing)
		}
	}
}

func TestOwnersFlagsChangeTheTraits(t *testing.T) {
	for command, want := range map[string]Traits{
		"pi":                       {Name: "pi", Resumes: true, ReportsCost: true},
		"pi --mode text":           {Name: "pi"},
		"opencode run --continue":  {Name: "opencode", ReportsCost: true},
		"codex exec --ephemeral":   {Name: "codex", TokensAccumulate: true},
		"npx @anthropic-ai/claude": {},
		"":                         {},
	} {
		if got := For(strings.Fields(command)).Traits(); got != want {
			t.Errorf("%q: got %+v, want %+v", command, got, want)
		}
	}
}

func TestOpencodeKeepsTheOwnersRulesInOrder(t *testing.T) {
	env := launch("opencode", Options{Env: []string{`OPENCODE_PERMISSION={"edit":"ask","bash":"deny"} `}}).Env
	if want := `OPENCODE_PERMISSION={"edit":"ask","bash":"deny","bash*":{"cryo-agent *":"allow"}}`; !slices.Contains(env, want) {
		t.Errorf("got %q", env)
	}
}

func TestPermits(t *testing.T) {
	for command, want := range map[string]string{
		"pi":                                    unrestricted,
		"claude":                                "may edit files in the workdir and the chamber and run cryo-agent, gh; may not fetch or search the web",
		"claude --dangerously-skip-permissions": unrestricted,
		"codex":                                 "may run any command in a sandbox that writes only in the workdir and the chamber (not in .git) and /tmp, with no network",
		"codex --yolo":                          unrestricted,
		"gemini --approval-mode yolo":           unrestricted,
	} {
		o := Options{Command: strings.Fields(command), Chamber: "/c", Workdir: "/w", Allow: []string{"gh"}}
		if got := For(o.Command).Permits(o); got != want {
			t.Errorf("%s: got %q", command, got)
		}
	}
}

func TestGitDirs(t *testing.T) {
	root := t.TempDir()
	for path, text := range map[string]string{
		"main/.git/HEAD":                    "",
		"main/sub/file":                     "",
		"main/.git/worktrees/linked/gitdir": root + "/linked/.git\n",
		"linked/.git":                       "gitdir: ../main/.git/worktrees/linked\n",
		"forged/.git":                       "gitdir: ../main/.git/worktrees/linked\n",
		"empty/.git/file":                   "",
	} {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	git := root + "/main/.git"
	for dir, want := range map[string][]string{
		"main": {git}, "main/sub": {git}, "linked": {git + "/worktrees/linked", git}, "forged": gitDirs(root), "empty": gitDirs(root),
	} {
		if got := gitDirs(filepath.Join(root, dir)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", dir, got, want)
		}
	}
}
