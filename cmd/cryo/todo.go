package main

import (
	"context"

	"cryochamber/internal/chamber"
	"cryochamber/internal/cli"
	"cryochamber/scheduler"
)

type todoCommand struct {
	Add    todoAdd    `cmd:"" help:"Add a TODO."`
	List   todoList   `cmd:"" default:"withargs" help:"List the TODOs."`
	Done   todoDone   `cmd:"" help:"Close a TODO, or one turn of a repeating one."`
	Remove todoRemove `cmd:"" help:"Delete a TODO, or a whole series."`
}

func (todoCommand) Help() string { return todoAdd{}.Help() }

type todoAdd struct{ cli.TodoFlags }

func (todoAdd) Help() string { return cli.TodoExamples("cryo") }

func (c todoAdd) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	body, err := c.Read()
	if err != nil {
		return err
	}
	todo, forecast, err := k.AddTodo(ctx, chamber.NewTodo{Text: body, At: c.At, Every: c.Every, Urgent: c.Urgent})
	if err != nil {
		return err
	}
	return g.report(todo, func() {
		if cli.Printf("Added TODO %d.\n", todo.ID); forecast != "" {
			cli.Printf("%s\n", forecast)
		}
	})
}

type todoList struct{}

func (todoList) Help() string { return cli.Examples("cryo todo list --json") }

func (todoList) Run(g *grammar, k *scheduler.Keeper) error {
	if err := k.Require(); err != nil {
		return err
	}
	todos, err := k.Chamber.Todos()
	if err != nil {
		return err
	}
	return g.report(todos, func() { cli.Printf("%s", chamber.ListTodos(todos, k.Now())) })
}

type todoDone struct {
	ID int `arg:"" help:"The TODO's id."`
}

func (todoDone) Help() string { return cli.Examples("cryo todo done 3") }

func (c todoDone) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	todo, err := k.CloseTodo(ctx, c.ID)
	if err != nil {
		return err
	}
	return g.report(todo, func() { cli.Printf("%s\n", todo.Closed(k.Now())) })
}

type todoRemove struct {
	ID int `arg:"" help:"The TODO's id."`
}

func (todoRemove) Help() string { return cli.Examples("cryo todo remove 3") }

func (c todoRemove) Run(ctx context.Context, g *grammar, k *scheduler.Keeper) error {
	if err := k.RemoveTodo(ctx, c.ID); err != nil {
		return err
	}
	return g.report(map[string]int{"removed": c.ID}, func() { cli.Printf("Removed TODO %d.\n", c.ID) })
}
