package session

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os/exec"
	"strings"
	"time"

	"cryochamber/internal/chamber"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// maxCheckOutput is how much of a check's output is kept. All of it is compared.
const maxCheckOutput = 8 << 10

// CheckSpec is one run of a check.
type CheckSpec struct {
	Check   chamber.Check
	Workdir string
	Env     []string
	Token   string
	Redact  text.Redactor
}

// RunCheck runs a check's command in the shell. A check that cannot start or does
// not end has a reading too, so that the agent hears of it once.
func RunCheck(ctx context.Context, spec CheckSpec) (chamber.Reading, error) {
	const couldNotRun, timedOut = 127, 124 // as sh and timeout(1) have them
	stated := func(exit int, output string) chamber.Reading {
		return chamber.Reading{Exit: exit, Output: output, Digest: chamber.Fingerprint(output)}
	}
	if err := CheckWorkdir(spec.Workdir); err != nil {
		return stated(couldNotRun, "("+err.Error()+")"), nil
	}
	var head []byte
	digest := sha256.New()
	command := &exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", spec.Check.Run}, Dir: spec.Workdir, Env: spec.Env}
	check, err := startChild(command, spec.Token, "", func(source io.Reader) {
		// Twice what is kept, so that a secret across the cut is still whole.
		head, _ = io.ReadAll(io.LimitReader(io.TeeReader(source, digest), 2*maxCheckOutput))
		_, _ = io.Copy(digest, source)
	})
	if err != nil {
		return stated(couldNotRun, "(the check could not start: "+err.Error()+")"), nil
	}
	var timeout <-chan time.Time
	if limit := spec.Check.Limit(); limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-check.exited:
	case <-ctx.Done():
		_ = check.end()
		return chamber.Reading{}, ctx.Err()
	case <-timeout:
		return stated(timedOut, "(the check timed out after "+when.Length(spec.Check.Limit())+")"), check.end()
	}
	err = check.end()
	exit, _ := check.status()
	output := text.Clip(spec.Redact.Redact(strings.ToValidUTF8(string(head), "\uFFFD")), maxCheckOutput)
	return chamber.Reading{Exit: exit, Output: output, Digest: hex.EncodeToString(digest.Sum(nil)[:16])}, err
}
