package agents

import (
	"slices"
	"time"
)

// generic is any command that we do not know.
type generic struct{}

const unrestricted = "may run any command and use the network, with your rights"

func (generic) Traits() Traits { return Traits{} }

func (generic) Launch(o Options) Launch {
	instruction := "Read the file " + o.PromptFile + " and do what it says."
	return Launch{Args: append(slices.Clone(o.Command), instruction)}
}

func (generic) Permits(Options) string { return unrestricted }

func (generic) NewReader(Options, func() time.Time) Reader { return plainReader{} }

// plainReader is for output with no structure that we know. It draws no
// conclusion, since the CLI's words cannot be told from the model's.
type plainReader struct{}

func (plainReader) Line(line []byte, _ bool) string { return verbatim(line) }

func (plainReader) Report() Report { return Report{} }
