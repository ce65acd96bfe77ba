// Package manual holds the reference pages against the programs.
package manual

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cryochamber/e2e/rig"
	"cryochamber/internal/chamber"
	"cryochamber/internal/host"
	"cryochamber/scheduler"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent", "cryohub", "cryo-zulip") }

func page(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("..", "..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// grammar returns the flags of each command, from the program's help.
func grammar(m *rig.Machine, words ...string) map[string][]string {
	help, path := m.Run(words[0], append(slices.Clone(words[1:]), "--help")...), strings.Join(words, " ")
	all := map[string][]string{path: captures(`(?m)^  (?:-., |    )(--[a-z-]+)`, help)}
	if _, commands, _ := strings.Cut(help, "\nFlags:\n"); strings.Contains(help, "<command>") {
		prefix := strings.Join(append(slices.Clone(words[1:]), ""), " ")
		for _, name := range captures(`(?m)^  (?:`+prefix+`)?([a-z]+)\b`, commands) {
			for command, flags := range grammar(m, append(slices.Clone(words), name)...) {
				all[command] = flags
			}
		}
	}
	return all
}

func TestCommands(t *testing.T) {
	m := rig.New(t, rig.Portable)
	for program, name := range map[string]string{"cryo": "commands", "cryo-agent": "commands", "cryohub": "hub", "cryo-zulip": "chat-and-alerts"} {
		manual, commands := page(t, "docs/"+name+".md"), grammar(m, program)
		if len(commands) < 5 {
			t.Fatalf("%s's help gives only %v", program, commands)
		}
		for command, flags := range commands {
			if short := strings.TrimPrefix(command, program+" "); !strings.Contains(manual, command) && !strings.Contains(manual, "`"+short) {
				t.Errorf("%s.md lacks %q", name, command)
			}
			for _, flag := range flags {
				if !strings.Contains(manual, flag) && !slices.Contains(commands[program], flag) {
					t.Errorf("%s.md lacks %s of %q", name, flag, command)
				}
			}
		}
		pages, _ := filepath.Glob("../../docs/*.md")
		for _, file := range append(pages, "../../README.md", "../../templates/protocol.md") {
			for _, use := range captures("`("+program+" [a-z][^`|]*)`", page(t, strings.TrimPrefix(file, "../../"))) {
				words := strings.Fields(use)
				flags, known := commands[program+" "+words[1]]
				if deeper, ok := commands[strings.Join(words[:min(3, len(words))], " ")]; ok {
					flags = deeper
				}
				if !known && words[1] != "deliver" {
					t.Errorf("%s shows `%s`, which is no command", file, use)
				}
				for _, flag := range captures(`[ \[](--[a-z-]+)`, use) {
					if known && !slices.Contains(flags, flag) {
						t.Errorf("%s shows `%s`, which has no %s", file, use, flag)
					}
				}
			}
		}
	}
}

func keys(t reflect.Type, tag, prefix string) (all []string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get(tag), ",")
		switch field.Type {
		case reflect.TypeFor[chamber.Provider]():
			all = append(all, keys(field.Type, tag, name+".")...)
		case reflect.TypeFor[map[string]chamber.Check]():
			all = append(all, keys(field.Type.Elem(), tag, name+".NAME.")...)
		default:
			if name != "" && name != "-" {
				all = append(all, prefix+name)
			}
		}
	}
	return all
}

func TestKeys(t *testing.T) {
	documented := captures("(?m)^\\| `([a-z][a-zA-Z_.]*)` \\|", page(t, "docs/configuration.md"))
	real := keys(reflect.TypeFor[chamber.Config](), "toml", "")
	slices.Sort(documented)
	if slices.Sort(real); !slices.Equal(documented, real) {
		t.Errorf("configuration.md has %q, and cryo.toml %q", documented, real)
	}
	for name, wanted := range map[string][]string{
		"docs/hub.md":      keys(reflect.TypeFor[host.Settings](), "toml", ""),
		"docs/commands.md": append(keys(reflect.TypeFor[scheduler.Status](), "json", ""), keys(reflect.TypeFor[chamber.Session](), "json", "")...),
	} {
		for _, key := range wanted {
			if !strings.Contains(page(t, name), "`"+key+"`") {
				t.Errorf("%s lacks %s", name, key)
			}
		}
	}
}

func TestLinks(t *testing.T) {
	code := regexp.MustCompile("`[^`]*`")
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, file := range append(pages, "../../README.md") {
		for _, target := range captures(`\]\(([^):#]+)(?:#[^)]*)?\)`, code.ReplaceAllString(page(t, strings.TrimPrefix(file, "../../")), "")) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(file), target)); err != nil {
				t.Errorf("%s links to %s, which is not there", file, target)
			}
		}
	}
}
