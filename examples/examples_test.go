package examples

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"cryochamber/internal/chamber"
)

func TestEachExampleLoads(t *testing.T) {
	all := All()
	if plans, _ := filepath.Glob("*/plan.md"); len(plans) != len(all) {
		t.Errorf("All lists %d examples, and there are %d", len(all), len(plans))
	}
	for _, example := range all {
		t.Run(example.Name, func(t *testing.T) {
			if !strings.HasPrefix(example.Plan, "# "+example.Title+"\n") {
				t.Errorf("the title is %q", example.Title)
			}
			// The settings that are offered in comments must load too.
			uncommented := regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(example.Config, "$1")
			for _, source := range []string{example.Config, uncommented} {
				config, err := chamber.ParseConfig(source)
				if err != nil || len(config.Warnings) > 0 || !config.Ongoing {
					t.Fatalf("got %+v, %v", config, err)
				}
				for name, check := range config.Checks {
					if _, err := syntax.NewParser().Parse(strings.NewReader(check.Run), name); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
}
