import { Check, ListChecks, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, chamberPath, get } from "../../api/client";
import type { Chamber, Todo } from "../../api/types";
import { moment } from "../../lib/format";
import { changeTo, useAction, useResource } from "../../lib/hooks";
import { Field, IconButton, Submit } from "../../ui/controls";
import { Empty, Failure, Loaded } from "../../ui/states";

const doneShown = 20;

export function Todos({ chamber }: { chamber: Chamber }) {
  const path = chamberPath(chamber.id, "todos");
  const todos = useResource(path, () => get<Todo[]>(path), { on: changeTo(chamber.id, "todos") });
  const action = useAction();
  const change = (method: string, rest: string) => action.run(() => call(method, `${path}/${rest}`).then(todos.reload));
  const row = (todo: Todo) => (
    <li key={todo.id} class={todo.done ? "row todo done" : "row todo"}>
      <button
        type="button"
        class="tick"
        aria-label={`Mark as done: ${todo.text}`}
        disabled={todo.done || Boolean(todo.every && !todo.turn) || action.busy}
        onClick={() => change("POST", `${todo.id}/done`)}
      >
        <Check size={15} />
      </button>
      <div class="grow">
        <p>{todo.text}</p>
        <small>{schedule(todo)}</small>
      </div>
      <IconButton
        icon={Trash2}
        label={`Remove: ${todo.text}`}
        onClick={() => (todo.done || confirm(`Remove "${todo.text}"?`)) && change("DELETE", `${todo.id}`)}
      />
    </li>
  );
  return (
    <div class="scroll">
      <div class="page medium">
        <AddTodo path={path} timezone={chamber.timezone} onAdded={todos.reload} />
        <Failure error={action.error} />
        <Loaded of={todos}>
          {(all) =>
            all.length === 0 ? (
              <Empty icon={ListChecks} title="Nothing to do">
                <p>The agent sees open TODOs in every session. One with a time wakes it.</p>
              </Empty>
            ) : (
              <ul class="panel list">
                {all.filter((todo) => !todo.done).map(row)}
                {all
                  .filter((todo) => todo.done)
                  .slice(-doneShown)
                  .reverse()
                  .map(row)}
              </ul>
            )
          }
        </Loaded>
      </div>
    </div>
  );
}

function schedule({ at, every, urgent, turn }: Todo): string {
  return [turn && "due", at && moment(at), every && `repeats: ${every}`, urgent && "urgent"]
    .filter(Boolean)
    .join(" · ");
}

function AddTodo({ path, timezone, onAdded }: { path: string; timezone: string | undefined; onAdded(): void }) {
  const blank = { text: "", at: "", every: "", urgent: false };
  const [todo, setTodo] = useState(blank);
  const action = useAction();
  const add = async () => {
    await call("POST", path, todo);
    setTodo(blank);
    onAdded();
  };
  return (
    <form class="panel stack" onSubmit={action.submit(add)}>
      <div class="row">
        <input
          type="text"
          class="grow"
          aria-label="New TODO"
          placeholder="Add a TODO"
          required
          value={todo.text}
          onInput={(event) => setTodo({ ...todo, text: event.currentTarget.value })}
        />
        <Submit busy={action.busy}>Add</Submit>
      </div>
      <details>
        <summary>Wake the agent for it</summary>
        <div class="stack">
          <div class="columns">
            <Field
              label="At"
              name="at"
              placeholder="tomorrow 09:00"
              value={todo.at}
              onChange={(at) => setTodo({ ...todo, at })}
              hint={`Or "in 2 hours", "monday 9am". In ${timezone}.`}
            />
            <Field
              label="Every"
              name="every"
              placeholder="1 day"
              value={todo.every}
              onChange={(every) => setTodo({ ...todo, every })}
              hint="An interval or a cron line."
            />
          </div>
          <label class="row">
            <input
              type="checkbox"
              checked={todo.urgent}
              onChange={(event) => setTodo({ ...todo, urgent: event.currentTarget.checked })}
            />
            Urgent: also in quiet hours
          </label>
        </div>
      </details>
      <Failure error={action.error} />
    </form>
  );
}
