package agents

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// deniedGitWrite stands for a command that a sandbox stopped without naming it.
const deniedGitWrite = "[sandbox] a write in .git, or outside the workdir"

// outside marks a command that was denied for the path it names, which no entry
// in allow would change.
func outside(call string) string {
	if strings.HasPrefix(call, "[") {
		return call
	}
	return "[outside the workdir] " + call
}

// Remedy returns the lines for cryo.toml that would let denied calls through,
// given the present allow list. It is empty when no setting would help.
func Remedy(denied, allow []string) []string {
	wanted := slices.Clone(allow)
	network := false
	for _, call := range denied {
		if tool, ok := strings.CutPrefix(call, "["); ok && !strings.HasPrefix(tool, " ") && !strings.HasPrefix(tool, "[") {
			tool, _, _ = strings.Cut(strings.ToLower(tool), "]")
			network = network || tool == "network" || strings.Contains(tool, "web")
			if call != deniedGitWrite {
				continue
			}
			call = "git"
		}
		for _, program := range programs(call) {
			if program != helper && !slices.Contains(wanted, program) {
				wanted = append(wanted, program)
			}
		}
	}
	var lines []string
	if len(wanted) > len(allow) {
		for i, command := range wanted {
			wanted[i] = strconv.Quote(command)
		}
		lines = append(lines, "allow = ["+strings.Join(wanted, ", ")+"]")
	}
	if network {
		lines = append(lines, "network = true")
	}
	return lines
}

// programs lists what a shell command runs. A denied command may have been cut
// short, so it reads as far as it can.
func programs(command string) []string {
	var found []string
	script, err := syntax.NewParser(syntax.RecoverErrors(8)).Parse(strings.NewReader(command), "")
	if err != nil {
		first, _, _ := strings.Cut(command, " ")
		found = append(found, first)
	} else {
		syntax.Walk(script, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				found = append(found, call.Args[0].Lit())
			}
			return true
		})
	}
	return slices.DeleteFunc(found, func(program string) bool {
		return !programName().MatchString(program) || slices.Contains([]string{"cd", "echo", "true"}, program)
	})
}

var programName = pattern(`^[\w./][\w./+-]*$`)
