package zulip

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// crowdMention matches a mention of everyone, or of a group, which may be everyone.
var crowdMention = regexp.MustCompile(`(?i)@(\*\*(?:all|everyone|stream|channel|topic)(?:\|\d*)?\*\*|\*[^*\n]+\*)`)

// defuse keeps a text from notifying a crowd, by a zero-width space after the @.
// Code is not spared: where we and the server disagree on what is code, a
// mention would get through.
func defuse(s string) string {
	// The server drops some control codes, which could join a mention up.
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
	// One mention may start inside another.
	for crowdMention.MatchString(s) {
		s = crowdMention.ReplaceAllString(s, "@\u200b$1")
	}
	return s
}

// fence is an open fenced block.
type fence struct {
	// opening is its first line, and marks the indent and the run of ` or ~ in it.
	opening, marks string
	// prose is true for a quote or a spoiler, which may hold other blocks.
	prose bool
}

// fences are the blocks that are open at a line, outermost first.
type fences []fence

// The bounds here and in fenceLine keep the lines that close and reopen blocks a small share of a part.
const maxFenceDepth = 3

var fenceLine = regexp.MustCompile("^( {0,12}(?:`{3,20}|~{3,20})) ?([^`~]{0,60})$")

// after returns the blocks that are open after a line.
func (open fences) after(line string) fences {
	line = strings.TrimRight(line, " \t\n")
	match := fenceLine.FindStringSubmatch(line)
	if match == nil {
		return open
	}
	marks, info := match[1], match[2]
	for depth, block := range open {
		if strings.TrimSpace(marks) != strings.TrimSpace(block.marks) {
			continue
		}
		if info == "" {
			return open[:depth]
		}
		return open // a block inside needs other marks
	}
	if open.inCode() || len(open) == maxFenceDepth {
		return open
	}
	kind, _, _ := strings.Cut(strings.ToLower(info), " ")
	return append(slices.Clone(open), fence{line, marks, kind == "quote" || kind == "quoted" || kind == "spoiler"})
}

func (open fences) inCode() bool { return len(open) > 0 && !open[len(open)-1].prose }

func (open fences) reopening() string {
	var lines strings.Builder
	for _, block := range open {
		lines.WriteString(block.opening + "\n")
	}
	return lines.String()
}

func (open fences) closing() string {
	var lines strings.Builder
	for _, block := range slices.Backward(open) {
		lines.WriteString("\n" + block.marks)
	}
	return lines.String()
}

// minLength is the least limit under which split has room for text beside the fences.
const minLength = 1000

// split cuts a text into posts of at most limit code points. A fenced block
// that is cut is closed, and opened again in the next post. The posts are
// trimmed as the server trims them, and none is blank.
func split(s string, limit int) []string {
	var parts []string
	var open fences
	for s != "" {
		head := open.reopening()
		var at cut
		if at = nextCut(s, open, max(limit, minLength)-utf8.RuneCountInString(head)); at.offset == len(s) {
			at.open = nil // a block that the author left open stays so
		}
		body := s[:at.offset]
		if strings.TrimSpace(body) != "" {
			parts = append(parts, trimPost(head+strings.TrimSuffix(body, "\n")+at.open.closing()))
		}
		s, open = s[at.offset:], at.open
	}
	return parts
}

func trimPost(s string) string {
	return strings.TrimLeft(strings.TrimRightFunc(s, unicode.IsSpace), "\n")
}

// cut is a place to end a post, with the blocks that are open there.
type cut struct {
	offset int
	open   fences
}

// nextCut finds where the post that starts s ends. In the second half of the room
// it prefers the end of a paragraph or block, then of a line, then of a word.
func nextCut(s string, open fences, room int) cut {
	if len(s) <= room*utf8.UTFMax && utf8.RuneCountInString(s) <= room {
		return cut{offset: len(s)}
	}
	var paragraph, lineEnd cut
	offset, used := 0, 0
	for line := range strings.Lines(s) {
		next := open.after(line)
		length := utf8.RuneCountInString(strings.TrimSuffix(line, "\n"))
		if used+length+len(next.closing()) > room {
			switch {
			case paragraph.offset > 0:
				return paragraph
			case lineEnd.offset > 0 && (length < room/2 || lineEnd.offset == offset && used > room/2):
				return lineEnd
			}
			return cut{offset + wordsWithin(line, room-used-len(open.closing())), open}
		}
		offset, used = offset+len(line), used+length+1
		// A cut just after an opening line would leave an empty block.
		if len(next) <= len(open) {
			lineEnd = cut{offset, next}
			if len(next) == 0 && used > room/2 && (len(open) > 0 || strings.TrimSpace(line) == "") {
				paragraph = lineEnd
			}
		}
		open = next
	}
	return cut{offset: len(s)}
}

// wordsWithin returns the length in bytes of the start of line that fits in
// room code points, up to a space if one is near.
func wordsWithin(line string, room int) int {
	end := 0
	for ; room > 0 && end < len(line); room-- {
		_, size := utf8.DecodeRuneInString(line[end:])
		end += size
	}
	if space := strings.LastIndexByte(line[:end], ' '); space > end/2 {
		return space + 1
	}
	return end
}

// linkOrCode matches a code span, or else a Markdown link or image with its label
// and its target, which may stand in angle brackets.
var linkOrCode = regexp.MustCompile("``.+?``|`[^`]+`|" +
	`!?\[([^\[\]]*)\]\(\s*(?:<([^<>]+)>|((?:[^()"]|\([^()]*\))+?))(?:\s+"[^"]*")?\s*\)`)

// rewriteLinks replaces each link outside code with what rewrite returns for it.
func rewriteLinks(s string, rewrite func(whole, label, target string) string) string {
	var out strings.Builder
	var open fences
	for line := range strings.Lines(s) {
		if open = open.after(line); !open.inCode() {
			line = linkOrCode.ReplaceAllStringFunc(line, func(whole string) string {
				if whole[0] == '`' {
					return whole
				}
				match := linkOrCode.FindStringSubmatch(whole)
				return rewrite(whole, match[1], match[2]+match[3])
			})
		}
		out.WriteString(line)
	}
	return out.String()
}
