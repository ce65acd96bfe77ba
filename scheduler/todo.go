package scheduler

import (
	"context"

	"cryochamber/internal/chamber"
	"cryochamber/scheduler/policy"
)

// AddTodo adds an item for the owner, and says when it will wake the agent.
func (k *Keeper) AddTodo(ctx context.Context, item chamber.NewTodo) (todo chamber.Todo, forecast string, err error) {
	if err := k.Require(); err != nil {
		return todo, "", err
	}
	v, err := k.view()
	if err != nil {
		return todo, "", err
	}
	if todo, err = k.Chamber.AddTodo(item, v.now()); err != nil || !todo.Pending() {
		return todo, "", err
	}
	forecast = policy.ForecastTodo(v.Facts, todo, v.now())
	// The item is stored, so an error here would only have it added twice.
	if err := v.requireActive(); err != nil {
		forecast = "Nothing will wake for it yet: " + err.Error() + "."
	} else if err := k.Ring(ctx); err != nil {
		forecast = "The timer may not follow: " + err.Error() + "."
	}
	return todo, forecast, nil
}

// CloseTodo marks an item, or one turn of a series, done.
func (k *Keeper) CloseTodo(ctx context.Context, id int) (chamber.Todo, error) {
	todo, err := k.Chamber.CloseTodo(id, k.Now())
	if err == nil {
		_ = k.Ring(ctx) // a timer that rings for nothing is harmless
	}
	return todo, err
}

// RemoveTodo deletes an item or a series.
func (k *Keeper) RemoveTodo(ctx context.Context, id int) error {
	err := k.Chamber.RemoveTodo(id)
	if err == nil {
		_ = k.Ring(ctx)
	}
	return err
}
