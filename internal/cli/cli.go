// Package cli is what the four commands share: parsing, exit codes and printing.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/alecthomas/kong"

	"cryochamber/internal/text"
)

// Version is set when a release is built.
var Version = "dev"

// Exit is an error that only sets the exit code: all has been said already.
type Exit int

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// New builds the parser for a program's grammar, as far as args need it.
func New(name, description string, grammar any, args []string, options ...kong.Option) *kong.Kong {
	return kong.Must(grammar, append([]kong.Option{
		onlyCommand(reflect.TypeOf(grammar).Elem(), args),
		kong.Name(name), kong.Description(description),
		kong.Vars{"version": name + " " + Version},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true, WrapUpperBound: 100}),
		kong.WithHyphenPrefixedParameters(true),
	}, options...)...)
}

// onlyCommand leaves out the other commands if args start with one. Building them
// all would take half a millisecond of every call.
func onlyCommand(grammar reflect.Type, args []string) kong.Option {
	var others []string
	named := false
	for field := range grammar.Fields() {
		if _, isCommand := field.Tag.Lookup("cmd"); !isCommand {
			continue
		}
		if len(args) > 0 && args[0] == strings.ToLower(field.Name) {
			named = true
		} else {
			others = append(others, field.Name)
		}
	}
	if !named {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields("^" + grammar.Name() + `\.(` + strings.Join(others, "|") + ")$")
}

// Run parses args, runs the chosen command with the bindings, and returns the
// exit code. An error goes to standard error.
func Run(parser *kong.Kong, args []string, bindings ...any) int {
	if len(args) == 0 {
		args = []string{"help"}
	}
	if args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	command, err := parser.Parse(textLast(args))
	if bad, ok := errors.AsType[*kong.ParseError](err); ok {
		path := parser.Model.Name
		if bad.Context != nil && bad.Context.Selected() != nil {
			path = bad.Context.Selected().FullPath()
		}
		err = fmt.Errorf("%w\nRun `%s --help` for the forms that it takes", err, path)
	}
	if err == nil {
		err = command.Run(bindings...)
	}
	if code, ok := errors.AsType[Exit](err); ok {
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		return 130 // as a shell reports Ctrl-C
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", parser.Model.Name, text.Plain(err.Error()))
		return 1
	}
	return 0
}

// textLast keeps a text that starts like a Markdown list ("- milk") from being
// read as a flag, by moving it behind "--".
func textLast(args []string) []string {
	i := slices.IndexFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return strings.HasPrefix(arg, "-") && strings.ContainsAny(name, " \n")
	})
	takesValue := []string{"--summary", "--subject", "--from", "--wake", "--at", "--every"}
	if i < 1 || slices.Contains(args, "--") || slices.Contains(takesValue, args[i-1]) {
		return args
	}
	return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
}

// Printf prints to standard output, without anything that a terminal would obey.
func Printf(format string, args ...any) {
	fmt.Print(text.Plain(fmt.Sprintf(format, args...)))
}

// Warn prints one line to standard error.
func Warn(warning string) {
	fmt.Fprintln(os.Stderr, "warning: "+text.Plain(warning))
}

// Examples ends a command's help.
func Examples(commands ...string) string {
	return "Example:\n\n    " + strings.Join(commands, "\n    ")
}

// PrintTable prints rows in aligned columns.
func PrintTable(rows [][]string) {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = io.WriteString(table, strings.Join(row, "\t")+"\n")
	}
	_ = table.Flush()
	Printf("%s", out.String())
}

// PrintJSONLine prints one value of a stream.
func PrintJSONLine(v any) error { return json.NewEncoder(os.Stdout).Encode(v) }

// PrintJSON prints v as the answer to --json.
func PrintJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// MaxText is the most that a command takes as one text.
const MaxText = 1 << 20

// Text is a command's text: its arguments, or standard input.
type Text struct {
	Words []string `arg:"" optional:"" name:"text" help:"The text."`
	Stdin bool     `help:"Read the text from standard input."`
}

// Read returns the text, which must not be empty.
func (t Text) Read() (string, error) {
	s, err := t.ReadOptional()
	if err == nil && strings.TrimSpace(s) == "" {
		err = errors.New("there is no text; give it in quotes, or on standard input with --stdin")
	}
	return s, err
}

// ReadOptional returns the text, if there is any.
func (t Text) ReadOptional() (string, error) {
	data := []byte(strings.Join(t.Words, " "))
	if t.Stdin {
		if len(data) > 0 {
			return "", errors.New("the text was given twice; drop either the argument or --stdin")
		}
		var err error
		if data, err = io.ReadAll(io.LimitReader(os.Stdin, MaxText+1)); err != nil {
			return "", err
		}
	}
	if len(data) > MaxText {
		return "", fmt.Errorf("the text is over the limit of %s; put it in a file and give the path", text.Size(MaxText))
	}
	s, ok := text.Decode(data)
	if !ok {
		return "", errors.New("that is not UTF-8 or UTF-16 text; convert it, or put it in a file and give the path")
	}
	return strings.TrimRight(s, "\n"), nil
}
