// Package templates is the text that is built into the binaries: the protocol
// that an agent is taught, the files of a new chamber, and the demo's agent.
package templates

import _ "embed"

// Protocol opens every prompt. It is the same for all sessions, so a provider can cache it.
//
//go:embed protocol.md
var Protocol string

// FollowUp opens the prompt of a later round, whose conversation knows the protocol.
//
//go:embed follow-up.md
var FollowUp string

// Config is a new chamber's cryo.toml.
//
//go:embed cryo.toml
var Config string

// Plan is a new chamber's plan.md.
//
//go:embed plan.md
var Plan string

// Notes is a new chamber's NOTES.md.
//
//go:embed NOTES.md
var Notes string

// DemoAgent is a shell script that plays the agent in `cryo demo`.
//
//go:embed demo-agent.sh
var DemoAgent string
