package agents

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// recorded is about when the files in testdata were printed by the real CLIs.
var recorded = time.Date(2027, 1, 2, 16, 42, 0, 0, time.UTC)

// replay is a reader with a clock that the test moves.
type replay struct {
	Reader
	now        time.Time
	transcript strings.Builder
}

func newReplay(command ...string) *replay {
	r := &replay{now: recorded}
	r.Reader = For(command).NewReader(Options{Command: command}, func() time.Time { return r.now })
	return r
}

func (r *replay) feed(text string, stderr bool) {
	for line := range strings.Lines(text) {
		r.transcript.WriteString(r.Line([]byte(strings.TrimSuffix(line, "\n")), stderr))
	}
}

// sample returns what a recorded run printed. Most have only one of the streams.
func sample(t testing.TB, name string) (cli, stdout, stderr string) {
	t.Helper()
	out, outErr := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	errOut, errErr := os.ReadFile(filepath.Join("testdata", name+".stderr.txt"))
	if outErr != nil && errErr != nil {
		t.Fatal(outErr)
	}
	cli, _, _ = strings.Cut(name, "-")
	return cli, string(out), string(errOut)
}

func play(t *testing.T, name string) *replay {
	t.Helper()
	cli, stdout, stderr := sample(t, name)
	r := newReplay(cli)
	r.feed(stdout, false)
	r.feed(stderr, true)
	return r
}

func usage(r Report) string {
	tokens, cost := "no", "no cost"
	if r.Tokens != nil {
		tokens = fmt.Sprint(*r.Tokens)
	}
	if r.CostUSD != nil {
		cost = fmt.Sprintf("$%.4f", *r.CostUSD)
	}
	return tokens + " tokens, " + cost
}

func TestGoodRuns(t *testing.T) {
	for _, c := range []struct{ name, conversation, usage string }{
		{"pi-ok", "01a2d741-bedf-7390-8453-09127a60dd7b", "240 tokens, $0.0012"},
		{"claude-ok", "8a5b5e17-b706-4e85-aafc-ddc33f669d2e", "240 tokens, $0.0016"},
		{"claude-resumed", "8a5b5e17-b706-4e85-aafc-ddc33f669d2e", "480 tokens, $0.0032"},
		{"codex-ok", "01a2d741-c958-7682-ba51-90b477f13e71", "240 tokens, no cost"},
		{"opencode-ok", "ses_d28be0455ffezPjY7ZsLEIs8c8", "240 tokens, $0.0012"},
		{"kimi-ok", "session_cf1368d4-1e63-4597-91cc-d6a9d032e288", "no tokens, no cost"},
		{"gemini-ok", "d8ed266d-93b0-4383-b13e-94463f24fbff", "240 tokens, no cost"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := play(t, c.name)
			got := r.Report()
			if got.Conversation != c.conversation || usage(got) != c.usage || got.Failure != nil || got.Denied != nil {
				t.Errorf("got %+v, %s", got, usage(got))
			}
			const want = "$ cryo-agent hibernate --linger 0\n  | parked\n  | LINGER-DONE\nFINAL-ANSWER\n"
			if text := r.transcript.String(); !strings.HasSuffix(text, want) || strings.Contains(text, "{") {
				t.Errorf("transcript:\n%s", text)
			}
		})
	}
}

func TestFinalErrors(t *testing.T) {
	for _, c := range []struct {
		name    string
		kind    FailureKind
		message string
		reset   time.Time
		stalled bool
	}{
		{name: "pi-401", kind: LoginRefused, message: "401: invalid key (mock)"},
		{name: "pi-429", kind: UsageLimit, message: "429: rate limited (mock)"},
		{name: "claude-401", kind: LoginRefused, message: "Failed to authenticate"},
		{name: "claude-429", kind: UsageLimit, message: "Request rejected (429)"},
		{name: "claude-usage-limit", kind: UsageLimit, message: "5-hour limit", reset: time.Unix(1798915309, 0)},
		{name: "codex-401", kind: LoginRefused, message: "401 Unauthorized"},
		{name: "codex-429", kind: UsageLimit, message: "429 Too Many Requests"},
		{name: "codex-usage-limit", kind: UsageLimit, message: "usage limit", reset: time.Date(2027, 1, 2, 18, 41, 0, 0, time.UTC)},
		{name: "opencode-401", kind: LoginRefused, message: "invalid key"},
		{name: "opencode-429", kind: UsageLimit, message: "rate limited", reset: recorded.Add(time.Second)},
		{name: "kimi-401", kind: LoginRefused, message: "invalid key"},
		{name: "kimi-429", kind: UsageLimit, message: "rate limited", reset: recorded.Add(time.Hour), stalled: true},
		{name: "gemini-401", kind: LoginRefused, message: "invalid key"},
	} {
		t.Run(c.name, func(t *testing.T) {
			cli, stdout, stderr := sample(t, c.name)
			reversed := newReplay(cli)
			reversed.feed(stderr, true)
			reversed.feed(stdout, false)
			for _, r := range []*replay{play(t, c.name), reversed} {
				got := r.Report()
				if f := got.Failure; f == nil || f.Kind != c.kind || !strings.Contains(f.Message, c.message) ||
					!f.Reset.Equal(c.reset) || got.Stalled != c.stalled {
					t.Errorf("got %+v, stalled %v", f, got.Stalled)
				}
				if !strings.Contains(r.transcript.String(), c.message) {
					t.Errorf("the transcript lacks the error:\n%s", &r.transcript)
				}
			}
		})
	}
}

func TestAnErrorThatWasGotOverIsNotFinal(t *testing.T) {
	for _, name := range []string{"pi-429", "claude-usage-limit", "codex-429", "opencode-wait", "kimi-429", "gemini-401"} {
		r := play(t, name)
		cli, _, _ := strings.Cut(name, "-")
		_, good, _ := sample(t, cli+"-ok")
		r.feed(good, false)
		r.now = r.now.Add(time.Hour)
		if got := r.Report(); got.Failure != nil || got.Stalled {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestStalling(t *testing.T) {
	_, _, opencodeLog := sample(t, "opencode-wait")
	for _, c := range []struct {
		cli, line string
		stderr    bool
		after     time.Duration // 0 for never
	}{
		{"opencode", opencodeLog, true, 2 * time.Minute},
		// A subagent's events are not printed, so silence says nothing about it.
		{"opencode", strings.Replace(opencodeLog, "mode=primary", "mode=subagent", 1), true, 0},
		{"codex", `{"type":"error","message":"Reconnecting... 1/5 (exceeded retry limit, last status: 429 Too Many Requests)"}`, false, 10 * time.Minute},
		{"codex", `{"type":"error","message":"Reconnecting... 1/5 (stream disconnected)"}`, false, 0},
		// After a short wait that the CLI announced, silence is the model thinking.
		{"claude", `{"type":"system","subtype":"api_retry","error_status":429,"retry_delay_ms":2000}`, false, 0},
	} {
		r := newReplay(c.cli)
		r.feed(c.line, c.stderr)
		for _, elapsed := range []time.Duration{0, time.Minute, 2 * time.Minute, 10 * time.Minute, time.Hour} {
			r.now = recorded.Add(elapsed)
			got, want := r.Report(), c.after > 0 && elapsed >= c.after
			if got.Stalled != want || (got.Failure != nil) != want || want && got.Failure.Kind != UsageLimit {
				t.Errorf("%s after %v: got %+v", c.line, elapsed, got)
			}
		}
	}
}

// The agent reads, and repeats, a file that holds every CLI's errors word for word.
func TestWhatTheAgentReadsIsNoError(t *testing.T) {
	var file strings.Builder
	for _, name := range []string{"pi-429", "claude-usage-limit", "codex-usage-limit", "opencode-401", "opencode-wait", "kimi-429", "kimi-401", "gemini-401"} {
		_, stdout, stderr := sample(t, name)
		file.WriteString("\n" + stdout + stderr)
	}
	quoted, err := json.Marshal(file.String())
	if err != nil {
		t.Fatal(err)
	}
	inject := strings.NewReplacer("LINGER-DONE", string(quoted[1:len(quoted)-1]), "FINAL-ANSWER", "You've hit your usage limit. 429. Try again in 5 min.")
	for _, cli := range Names() {
		_, good, _ := sample(t, cli+"-ok")
		lines := slices.Collect(strings.Lines(inject.Replace(good)))
		// Also when the run is cut before its last line.
		for _, end := range []int{len(lines), len(lines) - 1} {
			r := newReplay(cli)
			if cli == "kimi" {
				r.feed(file.String(), true) // its echo
			}
			r.feed(strings.Join(lines[:end], ""), false)
			r.now = r.now.Add(time.Hour)
			if got := r.Report(); got.Failure != nil || got.Stalled {
				t.Errorf("%s, %d lines: got %+v", cli, end, got.Failure)
			}
		}
	}
}

func TestDenied(t *testing.T) {
	for name, want := range map[string][]string{
		"claude-denied":  {"cryo-agent probe", "[Write] /home/u/chamber/f.txt", "[Write] /home/u/outside/g.txt", "touch t.txt", `python3 -c "print(1)"`},
		"gemini-resumed": {"touch r.txt"},
		"codex-resumed":  nil,
	} {
		if got := play(t, name).Report().Denied; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	r := newReplay("codex")
	for i := range 100 {
		r.feed(fmt.Sprintf(`{"type":"item.completed","item":{"type":"command_execution","command":"c%d","status":"declined"}}`, i), false)
	}
	if got := r.Report().Denied; len(got) != maxDenied {
		t.Errorf("kept %d commands", len(got))
	}
}

func TestUnrecognisedLinesPassThrough(t *testing.T) {
	for _, cli := range append(Names(), "my-agent") {
		r := newReplay(cli)
		const text = "plain words\n\n{\"cut\": \n{\"other\":1}\n[1]\n"
		r.feed(text, false)
		r.feed(text, true)
		if got := r.transcript.String(); got != text+text || r.Report().Failure != nil {
			t.Errorf("%s: got %q, %+v", cli, got, r.Report())
		}
	}
}

// With text output the model's words are on standard output, and could pose as events.
func TestTextOutputIsNotInterpreted(t *testing.T) {
	_, limit, _ := sample(t, "claude-usage-limit")
	r := newReplay("claude", "--output-format=text")
	r.feed(limit, false)
	if got := r.Report(); got.Failure != nil || r.transcript.String() != limit {
		t.Errorf("got %+v", got)
	}
}

func TestGeminiPiecesBecomeLines(t *testing.T) {
	r := newReplay("gemini")
	for _, piece := range []string{"The key sk-", `123 is\nhe`, "re."} {
		r.feed(`{"type":"message","role":"assistant","delta":true,"content":"`+piece+`"}`, false)
	}
	r.feed(`{"type":"result","status":"success"}`, false)
	if got := r.transcript.String(); got != "The key sk-123 is\nhere.\n" {
		t.Errorf("got %q", got)
	}
}

func TestLongResultsAreTrimmedBetweenWords(t *testing.T) {
	key := "sk-" + strings.Repeat("k", 60)
	got := returned(strings.Repeat(strings.Repeat("é ", 70)+key+"\n", 500))
	if strings.Count(got, "\n") != shownLines+1 || !strings.HasSuffix(got, "… 500 lines in all\n") ||
		strings.Contains(got, "sk-") || !utf8.ValidString(got) {
		t.Errorf("got %q", got)
	}
}

func FuzzReaders(f *testing.F) {
	files, _ := filepath.Glob("testdata/*-*")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			f.Add(line, strings.HasSuffix(file, ".txt"))
		}
	}
	f.Fuzz(func(t *testing.T, output string, stderr bool) {
		for _, cli := range Names() {
			r := newReplay(cli)
			r.feed(output, stderr)
			got := r.Report()
			if text := r.transcript.String(); text != "" && !strings.HasSuffix(text, "\n") {
				t.Errorf("%s: half a line: %q", cli, text)
			}
			if strings.HasPrefix(got.Conversation, "-") || strings.ContainsAny(got.Conversation, " /\n\x00") {
				t.Errorf("%s: the id %q is unsafe as an argument", cli, got.Conversation)
			}
			if got.Tokens != nil && *got.Tokens < 0 || got.CostUSD != nil && *got.CostUSD < 0 || got.Stalled && got.Failure == nil {
				t.Errorf("%s: got %+v, %s", cli, got, usage(got))
			}
			if f := got.Failure; f != nil && (f.Message == "" || len(f.Message) > 300 || strings.Contains(f.Message, "\n") ||
				f.Reset.After(recorded.Add(longestLimit))) {
				t.Errorf("%s: got %+v", cli, f)
			}
			Remedy(got.Denied, nil)
		}
	})
}
