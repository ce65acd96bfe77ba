package rig

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var conditionSyntax = regexp.MustCompile(`(?s)^([^=!~<>]*)(=|!=|~|!~|<|>)(.*)$`)

// Match holds a JSON document against conditions of the form PATH OP VALUE,
// with no spaces between the three.
//
// A path has keys and indexes between dots; -1 is the last element, * is each
// one, and len is their number. OP is = or != for text, ~ or !~ for a regular
// expression, or < or > for a number. A list reads as its elements between commas:
//
//	state=sleeping  next_wake!=null  problems.len=0  *.outcome=crashed,hibernated
func Match(document string, conditions ...string) error {
	var root any
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("not JSON (%w): %q", err, document)
	}
	for _, condition := range conditions {
		parts := conditionSyntax.FindStringSubmatch(condition)
		if parts == nil {
			return fmt.Errorf("%q is not PATH OP VALUE", condition)
		}
		value, err := descend(root, strings.FieldsFunc(parts[1], func(r rune) bool { return r == '.' }))
		if err == nil {
			err = compare(render(value), parts[2], parts[3])
		}
		if err != nil {
			return fmt.Errorf("want %s: %w, in %.3000s", condition, err, document)
		}
	}
	return nil
}

// Expect runs a command and holds its output against [Match]'s conditions,
// whatever its exit code.
func (m *Machine) Expect(command []string, conditions ...string) error {
	var document json.RawMessage
	if err := m.JSON(&document, command[0], command[1:]...); err != nil {
		return err
	}
	return Match(string(document), conditions...)
}

// Status is [Machine.Expect] for `cryo status` of the chamber in dir.
func (m *Machine) Status(dir string, conditions ...string) error {
	return m.Expect([]string{"cryo", "--dir", m.Path(dir), "status", "--json"}, conditions...)
}

// History is [Machine.Expect] for `cryo history` of the chamber in dir.
func (m *Machine) History(dir string, conditions ...string) error {
	return m.Expect([]string{"cryo", "--dir", m.Path(dir), "history", "--json"}, conditions...)
}

func descend(value any, path []string) (any, error) {
	if len(path) == 0 {
		return value, nil
	}
	step, rest := path[0], path[1:]
	switch value := value.(type) {
	case map[string]any:
		if child, ok := value[step]; ok {
			return descend(child, rest)
		}
	case []any:
		return descendList(value, step, rest)
	}
	return nil, fmt.Errorf("there is no %q", step)
}

func descendList(list []any, step string, rest []string) (any, error) {
	switch step {
	case "len":
		return len(list), nil
	case "*":
		each := make([]any, len(list))
		for i, element := range list {
			var err error
			if each[i], err = descend(element, rest); err != nil {
				return nil, err
			}
		}
		return each, nil
	}
	index, err := strconv.Atoi(step)
	if index < 0 {
		index += len(list)
	}
	if err != nil || index < 0 || index >= len(list) {
		return nil, fmt.Errorf("there is no element %s among %d", step, len(list))
	}
	return descend(list[index], rest)
}

func render(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case []any:
		parts := make([]string, len(value))
		for i, element := range value {
			parts[i] = render(element)
		}
		return strings.Join(parts, ",")
	}
	return fmt.Sprint(value)
}

func compare(got, operator, want string) error {
	var holds bool
	switch operator {
	case "=", "!=":
		holds = (got == want) == (operator == "=")
	case "~", "!~":
		matched, err := regexp.MatchString(want, got)
		if err != nil {
			return err
		}
		holds = matched == (operator == "~")
	default:
		var left, right float64
		if _, err := fmt.Sscan(got+" "+want, &left, &right); err != nil {
			return fmt.Errorf("%q and %q are not both numbers", got, want)
		}
		holds = operator == "<" && left < right || operator == ">" && left > right
	}
	if !holds {
		return fmt.Errorf("got %q", got)
	}
	return nil
}
