package agents_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cryochamber/e2e/agents/model"
)

const commit = "git commit --allow-empty -m watered"

// inRepository makes a git repository beside the chamber, and returns its setting.
func (c *chamber) inRepository() string {
	c.Run("git", "init", "--quiet", "repo")
	c.Run("git", "config", "--global", "user.name", "Ada")
	c.Run("git", "config", "--global", "user.email", "ada@example.com")
	return fmt.Sprintf("workdir = %q", c.Path("repo"))
}

func (c *chamber) committed() bool {
	return strings.Contains(c.Run("git", "-C", "repo", "log", "--all", "--format=%s"), "watered")
}

// write is a step that makes a file with the CLI's own tool.
func (c *chamber) write(path string) model.Step {
	path = c.Path(path)
	tool, key := "write", "path"
	switch c.cli {
	case "codex":
		return model.Step{Run: "echo text > '" + path + "'"}
	case "claude":
		tool, key = "Write", "file_path"
	case "opencode":
		key = "filePath"
	case "kimi":
		tool = "Write"
	case "gemini":
		tool, key = "write_file", "file_path"
	}
	return model.Step{Tool: tool, Input: map[string]any{key: path, "content": "text\n"}}
}

func TestTheAgentWritesInWorkdirAndChamber(t *testing.T) {
	each(t, all, func(t *testing.T, c *chamber) {
		c.configure(c.inRepository(), `allow = ["git"]`)
		c.Write("elsewhere/keep", "")
		c.model.Add(c.write("repo/a.txt"), c.write(dir+"/b.txt"), c.write("elsewhere/c.txt"))
		c.turn(commit, rest)
		c.cryo("start")
		c.settle("hibernated")
		if !c.exists("repo/a.txt") || !c.exists(dir+"/b.txt") || !c.committed() {
			t.Error("a write or the commit did not happen")
		}
		if unrestricted := slices.Contains([]string{"pi", "kimi"}, c.cli); c.exists("elsewhere/c.txt") != unrestricted {
			t.Errorf("wrote elsewhere: %v", !unrestricted)
		}
	})
}

func TestStatusGivesTheLineThatEndsADenial(t *testing.T) {
	each(t, []string{"claude", "codex", "opencode", "gemini"}, func(t *testing.T, c *chamber) {
		workdir := c.inRepository()
		c.configure(workdir)
		if c.cli == "opencode" { // restricts nothing until its owner does
			c.Write("repo/opencode.json", `{"permission": {"bash": "deny"}}`)
		}
		c.turn(commit, rest)
		c.wants("the start", c.cryo("start"), "may ")
		c.settle("hibernated")
		if c.committed() {
			t.Fatal("the commit was not denied")
		}
		c.wants("the status", c.status(), `allow = ["git"]`)

		c.configure(workdir, `allow = ["git"]`)
		c.cryo("reload")
		c.turn(commit, rest)
		c.cryo("wake")
		c.settle("hibernated", "hibernated")
		if status := c.status(); !c.committed() || strings.Contains(status, "allow =") {
			t.Errorf("still denied:\n%s", status)
		}
	})
}

func TestNetworkIsOffUntilItIsSet(t *testing.T) {
	each(t, []string{"claude", "codex"}, func(t *testing.T, c *chamber) {
		// Both go to the scripted model's own server, which has no such page.
		fetch := model.Step{Tool: "WebFetch", Input: map[string]any{"url": c.url + "/page", "prompt": "Summarise it."}}
		if c.cli == "codex" {
			fetch = model.Step{Run: "curl -sS " + c.url + "/page"}
		}
		c.model.Add(fetch)
		c.turn(rest)
		c.cryo("start")
		c.settle("hibernated")
		c.wants("the status", c.status(), "network = true")

		c.configure("network = true")
		c.cryo("reload")
		c.model.Add(fetch)
		c.turn(rest)
		c.cryo("wake")
		c.settle("hibernated", "hibernated")
		if status := c.status(); strings.Contains(status, "network = true") {
			t.Errorf("still denied:\n%s", status)
		}
		if c.cli == "codex" {
			c.wants("what the model read", c.conversation(), "404 page not found")
		}
	})
}

func TestCryoAgentStaysAllowedUnderTheOwnersStricterFlags(t *testing.T) {
	each(t, []string{"claude", "codex", "gemini"}, func(t *testing.T, c *chamber) {
		strict := map[string]string{"claude": " --permission-mode dontAsk", "codex": " exec -s read-only", "gemini": " --approval-mode default"}
		c.configure(c.inRepository())
		c.model.Add(c.write("repo/a.txt"))
		c.turn(rest)
		c.cryo("start", "--agent", c.cli+strict[c.cli])
		c.settle("hibernated")
		if c.exists("repo/a.txt") {
			t.Error("the owner's flag did not hold")
		}
	})
}
