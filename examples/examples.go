// Package examples holds ready-made chambers: a plan and the settings that go with it.
package examples

import (
	"embed"
	"strings"
)

//go:embed */plan.md */cryo.toml
var files embed.FS

// Example is the two files that an owner writes.
type Example struct {
	// Name is the example's directory.
	Name string
	// Title is the heading of its plan.
	Title string
	// Plan and Config are the text of plan.md and cryo.toml.
	Plan, Config string
}

// All returns the examples, the simplest first.
func All() []Example {
	var all []Example
	for _, name := range []string{"reminders", "deadlines", "pull-requests"} {
		plan := read(name + "/plan.md")
		heading, _, _ := strings.Cut(plan, "\n")
		all = append(all, Example{Name: name, Title: strings.TrimPrefix(heading, "# "), Plan: plan, Config: read(name + "/cryo.toml")})
	}
	return all
}

func read(path string) string {
	data, err := files.ReadFile(path)
	if err != nil {
		panic(err) // embedded at build time
	}
	return string(data)
}
