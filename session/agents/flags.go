package agents

import (
	"cmp"
	"slices"
	"strings"
)

// helper is the command that every agent must be able to run.
const helper = "cryo-agent"

// flags are the words of the owner's command after the program.
type flags []string

// options returns the words before any "--".
func (f flags) options() flags {
	if i := slices.Index(f, "--"); i >= 0 {
		return f[:i]
	}
	return f
}

// values returns what follows each use of any of the names, as "--name value"
// or "--name=value".
func (f flags) values(names ...string) []string {
	var found []string
	words := f.options()
	for i, word := range words {
		name, value, joined := strings.Cut(word, "=")
		if !slices.Contains(names, name) {
			continue
		}
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		found = append(found, value)
	}
	return found
}

func (f flags) has(names ...string) bool { return len(f.values(names...)) > 0 }

// value returns the last value given for any of the names, or else fallback.
func (f flags) value(fallback string, names ...string) string {
	if found := f.values(names...); len(found) > 0 {
		return found[len(found)-1]
	}
	return fallback
}

// commandLine is the owner's command with our flags being added.
type commandLine struct {
	own        flags
	head, tail []string
}

func extend(command []string) *commandLine {
	own := flags(command[1:])
	end := 1 + len(own.options())
	return &commandLine{own: own, head: slices.Clone(command[:end]), tail: command[end:]}
}

func (c *commandLine) add(words ...string) { c.head = append(c.head, words...) }

// fallback adds a flag unless the owner gave it. names are its spellings,
// separated by spaces; the first is used.
func (c *commandLine) fallback(names string, value ...string) {
	if spellings := strings.Fields(names); !c.own.has(spellings...) {
		c.add(spellings[0])
		c.add(value...)
	}
}

// subcommand puts name after the program, unless the owner wrote it or an alias.
func (c *commandLine) subcommand(name string, aliases ...string) {
	if !c.own.has(append(aliases, name)...) {
		c.head = slices.Insert(c.head, 1, name)
	}
}

func (c *commandLine) words() []string { return slices.Concat(c.head, c.tail) }

// chamberIsApart is true when the agent works somewhere other than the chamber,
// and so must be let into it.
func (o Options) chamberIsApart() bool { return o.Workdir != "" && o.Workdir != o.Chamber }

// commands returns what a restricting CLI must let through.
func (o Options) commands() []string {
	commands := []string{helper}
	for _, command := range o.Allow {
		command = strings.Join(strings.Fields(command), " ")
		if command != "" && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

func (o Options) getenv(name string) string {
	for _, entry := range slices.Backward(o.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// envDefaults returns those of the NAME=value entries that the owner has not set.
func (o Options) envDefaults(entries ...string) []string {
	return slices.DeleteFunc(entries, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return o.getenv(name) != ""
	})
}

// places names where a restricted agent may write.
func (o Options) places() string {
	if o.chamberIsApart() {
		return "the workdir and the chamber"
	}
	return "the chamber"
}

// allowListPermits describes a CLI that runs only listed commands.
func allowListPermits(o Options) string {
	web := "may not fetch or search the web"
	if o.Network {
		web = "may fetch and search the web"
	}
	return "may edit files in " + o.places() + " and run " + strings.Join(o.commands(), ", ") + "; " + web
}

func (o Options) workdir() string { return cmp.Or(o.Workdir, o.Chamber) }

// withoutValue removes each use of a flag with that value.
func withoutValue(words []string, value string, names ...string) []string {
	var kept []string
	for i := 0; i < len(words); i++ {
		name, given, _ := strings.Cut(words[i], "=")
		switch {
		case slices.Contains(names, name) && given == value:
		case slices.Contains(names, words[i]) && i+1 < len(words) && words[i+1] == value:
			i++
		default:
			kept = append(kept, words[i])
		}
	}
	return kept
}
