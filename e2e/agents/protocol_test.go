package agents_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"cryochamber/templates"
)

// taught returns each whole command that the protocol shows, in its order, with
// text that permission rules are known to trip over.
func taught(t *testing.T) []string {
	t.Helper()
	heredoc := regexp.MustCompile(`(?m)^ +(cryo-agent .*<<'EOF')$`).FindStringSubmatch(templates.Protocol)
	if heredoc == nil {
		t.Fatal("the protocol shows no heredoc")
	}
	commands := []string{
		heredoc[1] + "\n# It's $5; run `make` or $(make) > out && \"see\" {a,b}\n\n- café\nEOF",
		"cryo-agent todo add 'First'",
		"cryo-agent todo add 'Daily' --every '0 9 * * mon-fri' --urgent",
		"cryo-agent todo add 'Later' --at 'monday 9am Asia/Tokyo'",
		"cryo-agent todo remove 2 && cryo-agent todo remove 3",
	}
	fill := strings.NewReplacer("TEXT", `Costs $5; see #41 & "a > b" | (c*)`, " ID", " 1")
	for _, form := range regexp.MustCompile("(?m)^\\|.*?`(cryo-agent [^`]+)`").FindAllStringSubmatch(templates.Protocol, -1) {
		commands = append(commands, fill.Replace(form[1]))
	}
	if last := commands[len(commands)-1]; len(commands) < 15 || !strings.Contains(last, "--complete") {
		t.Fatalf("the protocol's tables were misread: %q", commands)
	}
	return commands
}

func TestEveryFormThatTheProtocolTeachesIsLetThrough(t *testing.T) {
	commands := taught(t)
	each(t, all, func(t *testing.T, c *chamber) {
		// A wrapper counts the calls that reach cryo-agent and succeed.
		helper, err := os.Readlink(c.Bin + "/cryo-agent")
		c.check(err)
		c.check(os.Remove(c.Bin + "/cryo-agent"))
		c.Write(c.Bin+"/cryo-agent", "#!/bin/sh\n'"+helper+"' \"$@\" && echo \"$1\" >>\"$CRYO_CHAMBER_DIR/calls\"\n")

		c.turn(commands...)
		c.cryo("start")
		c.settle("completed")
		want := strings.Count(strings.Join(commands, "\n"), "cryo-agent ")
		if calls := strings.Fields(c.Read(dir + "/calls")); len(calls) != want {
			t.Errorf("%d of %d calls got through: %q", len(calls), want, calls)
		}
		c.wants("the mail", c.cryo("receive"), "# It's $5; run `make` or $(make) > out", "Costs $5; see #41")
	})
}
