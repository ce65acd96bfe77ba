package chamber

import (
	"slices"
	"strings"
	"testing"
	"time"

	"cryochamber/templates"
)

func TestStarterConfigSaysTheDefaults(t *testing.T) {
	starter, err := ParseConfig(templates.Config)
	empty, _ := ParseConfig("")
	if err != nil || starter.Agent != empty.Agent || starter.MaxSessionDuration != empty.MaxSessionDuration || !slices.Equal(starter.WatchDirs, empty.WatchDirs) {
		t.Fatalf("%+v, %v", starter, err)
	}
	// What is commented out there must load too.
	var uncommented strings.Builder
	for line := range strings.Lines(templates.Config) {
		if rest, ok := strings.CutPrefix(line, "# "); ok && (strings.Contains(rest, " = ") || rest[0] == '[') {
			line = rest
		}
		uncommented.WriteString(line)
	}
	if all, err := ParseConfig(uncommented.String()); err != nil || all.Checks["upstream"].Every.Duration != 10*time.Minute || all.MaxCostPerDay != 5 {
		t.Fatalf("%+v, %v", all, err)
	}
}

func TestOlderConfigs(t *testing.T) {
	config, err := ParseConfig("max_retries = 5\nwatch_inbox = false\nmax_session_duration = 0\nmax_cost_per_day = 2\n[[providers]]\nname = 'a'\nenv = { K = 'v' }\n[[providers]]\nname = 'b'\n")
	if err != nil || len(config.WatchDirs) != 0 || config.Provider.Env["K"] != "v" || len(config.Warnings) != 3 || config.MaxSessionDuration.Duration != 0 {
		t.Fatalf("%+v, %v", config, err)
	}
	if config, _ := ParseConfig("watch_dirs = []"); len(config.WatchDirs) != 0 {
		t.Fatalf("an empty list watches %q", config.WatchDirs)
	}
}

func TestConfigErrors(t *testing.T) {
	for source, want := range map[string]string{
		"\nagnet = 'pi'":                          `line 2: unknown key "agnet"; did you mean "agent"?`,
		"[checks.a]\nrun = 'x'\nevry = 5":         `line 3: unknown key "checks.a.evry"; did you mean "every"?`,
		"[provider]\nname = 'x'\nongoing = true":  "move it above the first [table]",
		"[provder]\nname = 'x'":                   `did you mean "provider"?`,
		"ongoing = 'yes'":                         "line 1: ongoing must be true or false",
		"watch_dirs = 'inbox'":                    "watch_dirs must be a list",
		"\nmax_session_duration = 'long'":         `line 2: "long" is not a duration`,
		"\nmax_session_duration = -5":             `"-5" is not a duration`,
		"quiet_hours = 'nights'":                  "not a part of the day",
		"timezone = 'Berlin'":                     "unknown time zone",
		"[checks.a]\nrun = 'x'":                   "needs a command and an interval",
		"[provider]\nenv = { K = sk-top-secret }": "line 2",
	} {
		if _, err := ParseConfig(source); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestEditKeepsComments(t *testing.T) {
	for source, want := range map[string]string{
		"# top\nagent = 'pi'  # which\n\n# end\n": "# top\nagent = \"claude -x\"  # which\n\n# end\n",
		"ongoing = true # why\n[provider]\n":      "ongoing = true # why\nagent = \"claude -x\"\n[provider]\n",
		"agent = '''\npi'''\nwatch_dirs = [\n]\n": "agent = \"claude -x\"\nwatch_dirs = [\n]\n",
		"[checks.agent]\nrun = 'x'\nevery = 1\n":  "agent = \"claude -x\"\n[checks.agent]\nrun = 'x'\nevery = 1\n",
		"agent = 'pi'\n[[providers]] # a\nname = 'a'\n[providers.env]\nK = 'v'\n[[providers]]\nname = 'b' # spare\n": "agent = \"claude -x\"\n[provider] # a\nname = 'a'\n[provider.env]\nK = 'v'\n# [[providers]]\n# name = 'b' # spare\n",
	} {
		if got, err := EditConfig(source, "agent", "claude -x"); err != nil || got != want {
			t.Errorf("%q became %q, %v", source, got, err)
		}
	}
	const awkward = "sh -c 'echo \"a\\b\"'\n[x]"
	edited, _ := EditConfig("", "agent", awkward)
	if config, err := ParseConfig(edited); err != nil || config.Agent != awkward {
		t.Errorf("%q reads back as %q, %v", edited, config.Agent, err)
	}
}
