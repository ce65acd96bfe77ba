package chamber

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/text"
	"cryochamber/internal/when"
)

// Limits of todo.json.
const (
	MaxOpenTodos = 10_000
	maxTodoText  = 4 << 10
	// Older done items move to a file that is only appended to.
	maxDoneTodos = 100
)

// Todo is an item of todo.json.
type Todo struct {
	ID   int    `json:"id"`
	Text string `json:"text"`
	Done bool   `json:"done"`
	// At is when it wakes the chamber; for a series, the next turn.
	At      Instant `json:"at,omitzero"`
	Created Instant `json:"created,omitzero"`
	Urgent  bool    `json:"urgent,omitzero"`
	// Woke is true once At has had its session.
	Woke bool `json:"woke,omitzero"`
	// Every makes it a series, whose intervals count from Anchor.
	Every  string  `json:"every,omitzero"`
	Anchor Instant `json:"anchor,omitzero"`
	// Turn is a turn of the series that has had its session and is not done.
	Turn Instant `json:"turn,omitzero"`
}

// Pending reports whether the item will still wake the chamber.
func (t Todo) Pending() bool { return !t.Done && !t.Woke && !t.At.IsZero() }

// Due reports whether the item's time has come and it is not done.
func (t Todo) Due(now time.Time) bool {
	return !t.Done && (!t.Turn.IsZero() || !t.At.IsZero() && !t.At.After(now))
}

// Line describes the item in one line, with at most limit bytes of its text.
func (t Todo) Line(now time.Time, limit int) string {
	var notes []string
	box, label := " ", "at "
	if t.Every != "" {
		notes, label = []string{"every " + text.Line(t.Every, 80)}, "next "
	}
	switch {
	case t.Done:
		box = "x"
	case !t.Turn.IsZero() && t.At.After(now):
		notes = append(notes, "DUE since "+when.Show(t.Turn.Time, now), label+when.Show(t.At.Time, now))
	case t.Due(now):
		notes = append(notes, "DUE since "+when.Show(t.At.Time, now))
	case !t.At.IsZero():
		notes = append(notes, label+when.Show(t.At.Time, now))
	}
	if t.Urgent {
		notes = append(notes, "urgent")
	}
	line := fmt.Sprintf("%d. [%s] %s", t.ID, box, text.Line(t.Text, limit))
	if len(notes) > 0 {
		line += " | " + strings.Join(notes, "; ")
	}
	return line
}

// Closed says what closing the item has done.
func (t Todo) Closed(now time.Time) string {
	if t.Done {
		return fmt.Sprintf("TODO %d is done.", t.ID)
	}
	return fmt.Sprintf("TODO %d has no open turn now. The next is %s; `todo remove %[1]d` ends the series.", t.ID, when.Show(t.At.Time, now))
}

// ListTodos describes each of todos on a line.
func ListTodos(todos []Todo, now time.Time) string {
	if len(todos) == 0 {
		return "No TODOs.\n"
	}
	var list strings.Builder
	for _, todo := range todos {
		list.WriteString(todo.Line(now, maxTodoText) + "\n")
	}
	return list.String()
}

// Serve notes that a session at now has seen to the item's time. Turns that were
// missed count as this one.
func (t *Todo) Serve(now time.Time) {
	repeat, err := when.ParseRepeat(t.Every)
	if t.Every == "" || err != nil {
		t.Woke = true
		return
	}
	if t.Anchor.IsZero() {
		t.Anchor = t.At
	}
	t.Turn, t.At = t.At, Instant{repeat.Next(t.Anchor.Time, now)}
}

// Todos reads todo.json.
func (c Chamber) Todos() ([]Todo, error) {
	todos := []Todo{}
	_, err := disk.ReadJSON(c.Path(TodoFile), &todos)
	return todos, err
}

func (c Chamber) saveTodos(todos []Todo) error { return disk.WriteJSON(c.Path(TodoFile), todos) }

// HighestTodo is the highest id among todos.
func HighestTodo(todos []Todo) (id int) {
	for _, todo := range todos {
		id = max(id, todo.ID)
	}
	return id
}

// OpenTodos returns the items that are not done.
func OpenTodos(todos []Todo) []Todo {
	return slices.DeleteFunc(slices.Clone(todos), func(t Todo) bool { return t.Done })
}

// NewTodo is an item as a person or an agent writes it.
type NewTodo struct {
	Text   string `json:"text"`
	At     string `json:"at"`
	Every  string `json:"every"`
	Urgent bool   `json:"urgent"`
}

// Parse checks the item. Its times are read in now's zone.
func (n NewTodo) Parse(now time.Time) (Todo, error) {
	todo := Todo{Text: strings.TrimSpace(n.Text), Created: Instant{now.Truncate(time.Second)}, Every: strings.TrimSpace(n.Every), Urgent: n.Urgent}
	switch {
	case todo.Text == "":
		return todo, errors.New("the TODO has no text; say what is to be done")
	case len(todo.Text) > maxTodoText:
		return todo, fmt.Errorf("the TODO is over the limit of %s; put the details in a file and name it", text.Size(maxTodoText))
	case n.Urgent && n.At == "" && n.Every == "":
		return todo, errors.New("--urgent lets a timed TODO wake the chamber in quiet hours; add --at or --every")
	}
	if n.At != "" {
		at, err := when.Parse(n.At, now)
		if err != nil {
			return todo, err
		}
		todo.At.Time = wakeInstant(at, now)
	}
	if todo.Every != "" {
		repeat, err := when.ParseRepeat(todo.Every)
		if err != nil {
			return todo, err
		}
		if todo.Anchor = todo.At; n.At == "" {
			todo.Anchor.Time = when.Ceil(now)
			todo.At.Time = repeat.Next(todo.Anchor.Time, todo.Anchor.Time)
		}
	}
	return todo, nil
}

// wakeInstant puts a wake on a whole second, never early, and one that is due in the past.
func wakeInstant(at, now time.Time) time.Time {
	if at.After(now) {
		return when.Ceil(at)
	}
	return at.Truncate(time.Second)
}

// AddTodo stores a new item.
func (c Chamber) AddTodo(item NewTodo, now time.Time) (Todo, error) {
	todo, err := item.Parse(now)
	if err != nil {
		return todo, err
	}
	err = c.Update(func(tx *Tx) error {
		todos, err := c.Todos()
		if err != nil {
			return err
		}
		if len(todos) >= MaxOpenTodos && len(OpenTodos(todos)) >= MaxOpenTodos {
			return fmt.Errorf("there are %d open TODOs, which is the limit; close some with `todo done ID` or `todo remove ID`", MaxOpenTodos)
		}
		todo.ID = max(HighestTodo(todos), tx.LastTodo) + 1
		return c.saveTodos(append(todos, todo))
	})
	return todo, err
}

// ErrNoTodo means that no item has the id.
var ErrNoTodo = errors.New("there is no TODO")

// editTodo applies edit to one item. What it drops from the list keeps its id taken.
func (c Chamber) editTodo(id int, edit func(todos []Todo, i int) ([]Todo, error)) error {
	return c.locked(func() error {
		todos, err := c.Todos()
		if err != nil {
			return err
		}
		i, highest := slices.IndexFunc(todos, func(t Todo) bool { return t.ID == id }), HighestTodo(todos)
		if i < 0 {
			return fmt.Errorf("%w %d; `todo list` shows the ids", ErrNoTodo, id)
		}
		if todos, err = edit(todos, i); err != nil {
			return err
		}
		if HighestTodo(todos) < highest {
			state, err := c.State()
			if err != nil {
				return err
			}
			state.LastTodo = max(state.LastTodo, highest)
			if err := c.saveState(&state); err != nil {
				return err
			}
		}
		return c.saveTodos(todos)
	})
}

// CloseTodo marks an item done. Of a series it closes the turn that is due, if any.
func (c Chamber) CloseTodo(id int, now time.Time) (todo Todo, err error) {
	err = c.editTodo(id, func(todos []Todo, i int) ([]Todo, error) {
		item := &todos[i]
		if item.Done = item.Done || item.Every == ""; !item.Done && !item.At.After(now) {
			item.Serve(now)
		}
		item.Turn = Instant{}
		todo = *item
		return c.shelveDone(todos)
	})
	return todo, err
}

func (c Chamber) shelveDone(todos []Todo) ([]Todo, error) {
	done := len(todos) - len(OpenTodos(todos))
	if done <= 2*maxDoneTodos {
		return todos, nil
	}
	var shelved []Todo
	todos = slices.DeleteFunc(todos, func(t Todo) bool {
		if !t.Done || done-len(shelved) <= maxDoneTodos {
			return false
		}
		shelved = append(shelved, t)
		return true
	})
	return todos, disk.AppendJSON(c.Path(PrivateDir, "todos-done.jsonl"), shelved...)
}

// RemoveTodo deletes an item, or a whole series.
func (c Chamber) RemoveTodo(id int) error {
	return c.editTodo(id, func(todos []Todo, i int) ([]Todo, error) { return slices.Delete(todos, i, i+1), nil })
}

// ServeTodos notes that run has seen to the items that were due when it began, and
// reports whether there were any. zone is the chamber's.
func ServeTodos(todos []Todo, run *Run, zone *time.Location) (served bool) {
	for i := range todos {
		if todo := &todos[i]; todo.Pending() && run.Serves(todo.Urgent) && todo.ID <= run.KnownTodo && !todo.At.After(run.Started) {
			todo.Serve(run.Started.In(zone))
			served = true
		}
	}
	return served
}

// Adopt rewrites the original's files in today's format. Their times have no
// offset, and a session would read them in another zone than the host does.
func (tx *Tx) Adopt() error {
	todos, err := tx.c.Todos()
	if err != nil || tx.Format == Format {
		return err
	}
	if tx.Format = Format; len(todos) == 0 {
		return nil
	}
	return tx.c.saveTodos(todos)
}
