package agents

import (
	"cmp"
	"fmt"
	"strings"
)

// A transcript shows the model's words as they are, "$ " before a command, "> "
// before another tool, "  | " before a result and "! " before an error.
const (
	shownLines = 12
	shownWidth = 240
)

// toolInput holds the arguments worth showing, in every CLI's spelling.
type toolInput struct {
	Command, Path, FilePath, URL, Query, Pattern, Prompt, Description string

	SnakeFilePath string `json:"file_path"`
	DirPath       string `json:"dir_path"`
}

func (in toolInput) subject() string {
	return cmp.Or(in.SnakeFilePath, in.FilePath, in.URL, in.Query, in.Pattern, in.Path, in.DirPath, in.Description, in.Prompt)
}

// call names a tool call as Report.Denied does: a command as it is, another tool
// as "[name] subject".
func (in toolInput) call(tool string) string {
	if in.Command != "" {
		return in.Command
	}
	return strings.TrimSpace("[" + tool + "] " + in.subject())
}

func verbatim(line []byte) string { return string(line) + "\n" }

func said(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return text + "\n"
}

func called(tool string, in toolInput) string {
	if in.Command != "" {
		return excerpt("$ ", "  ", in.Command)
	}
	return "> " + oneLine(tool+" "+in.subject()) + "\n"
}

func returned(output string) string { return excerpt("  | ", "  | ", output) }

func problem(message string) string { return "! " + oneLine(message) + "\n" }

// excerpt shows the first lines of text, each behind a prefix.
func excerpt(prefix, nextPrefix, text string) string {
	text = strings.TrimRight(strings.TrimLeft(text, "\r\n"), " \t\r\n")
	var out strings.Builder
	shown := 0
	for line := range strings.Lines(text) {
		if shown == shownLines {
			fmt.Fprintf(&out, "%s… %d lines in all\n", prefix, strings.Count(text, "\n")+1)
			break
		}
		out.WriteString(prefix + clip(strings.TrimRight(line, "\r\n")) + "\n")
		prefix = nextPrefix
		shown++
	}
	return out.String()
}

func oneLine(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > 8*shownWidth {
		text = cutAtWord(text, 8*shownWidth)
	}
	return clip(strings.Join(strings.Fields(text), " "))
}

func clip(line string) string {
	if len(line) <= shownWidth {
		return line
	}
	return cutAtWord(line, shownWidth)
}

// cutAtWord never cuts inside a word: half a key would get past redaction.
func cutAtWord(text string, limit int) string {
	return text[:strings.LastIndexAny(text[:limit], " \t\n\",")+1] + "…"
}
