package main

import (
	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/scheduler/policy"
)

type todoCommand struct {
	Add    todoAdd    `cmd:"" help:"Add a TODO."`
	List   todoList   `cmd:"" default:"withargs" help:"List the TODOs."`
	Done   todoDone   `cmd:"" help:"Close a TODO, or one turn of a repeating one."`
	Remove todoRemove `cmd:"" help:"Delete a TODO, or a whole series."`
}

func (todoCommand) Help() string { return todoAdd{}.Help() }

type todoAdd struct{ cli.TodoFlags }

func (todoAdd) Help() string { return cli.TodoExamples("cryo-agent") }

func (c todoAdd) Run(a *chamber.Agent) error {
	body, err := c.Read()
	if err != nil {
		return err
	}
	todo, err := a.AddTodo(chamber.NewTodo{Text: body, At: c.At, Every: c.Every, Urgent: c.Urgent}, a.Now)
	if err != nil {
		return err
	}
	a.Event("agent added TODO %d: %s", todo.ID, todo.Text)
	if cli.Printf("Added TODO %d.\n", todo.ID); todo.Pending() {
		cli.Printf("%s\n", policy.ForecastTodo(policy.Foreseen(a.Terms, chamber.State{}, nil), todo, a.Now))
	}
	return nil
}

type todoList struct {
	JSON bool `help:"Print JSON."`
}

func (todoList) Help() string { return cli.Examples("cryo-agent todo list") }

func (c todoList) Run(a *chamber.Agent) error {
	todos, err := a.Todos()
	if err != nil {
		return err
	}
	if c.JSON {
		return cli.PrintJSON(todos)
	}
	cli.Printf("%s", chamber.ListTodos(todos, a.Now))
	return nil
}

type todoDone struct {
	ID int `arg:"" help:"The TODO's id."`
}

func (todoDone) Help() string { return cli.Examples("cryo-agent todo done 3") }

func (c todoDone) Run(a *chamber.Agent) error {
	todo, err := a.CloseTodo(c.ID, a.Now)
	if err == nil {
		a.Event("agent closed TODO %d", c.ID)
		cli.Printf("%s\n", todo.Closed(a.Now))
	}
	return err
}

type todoRemove struct {
	ID int `arg:"" help:"The TODO's id."`
}

func (todoRemove) Help() string { return cli.Examples("cryo-agent todo remove 3") }

func (c todoRemove) Run(a *chamber.Agent) error {
	err := a.RemoveTodo(c.ID)
	if err == nil {
		a.Event("agent removed TODO %d", c.ID)
		cli.Printf("Removed TODO %d.\n", c.ID)
	}
	return err
}
