package hub

import (
	"net/http"
	"strconv"

	"cryochamber/internal/chamber"
)

func (o *opened) redactTodo(todo chamber.Todo) chamber.Todo {
	todo.Text = o.redact(todo.Text)
	return todo
}

func (*server) todos(c *call) (any, error) {
	todos, err := c.chamber.Chamber.Todos()
	for i, todo := range todos {
		todos[i] = c.chamber.redactTodo(todo)
	}
	return todos, err
}

func (*server) addTodo(c *call) (any, error) {
	var item chamber.NewTodo
	if err := c.decode(&item); err != nil {
		return nil, err
	}
	todo, _, err := c.chamber.AddTodo(c.lasting(), item)
	c.status = http.StatusCreated
	return c.chamber.redactTodo(todo), err
}

// todoID is 0, which no TODO has, for what is not a number.
func (c *call) todoID() int {
	id, _ := strconv.Atoi(c.PathValue("todo"))
	return id
}

func (*server) closeTodo(c *call) (any, error) {
	todo, err := c.chamber.CloseTodo(c.lasting(), c.todoID())
	return c.chamber.redactTodo(todo), err
}

func (*server) removeTodo(c *call) (any, error) {
	return done{}, c.chamber.RemoveTodo(c.lasting(), c.todoID())
}
