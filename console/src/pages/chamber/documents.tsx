import { NotebookPen, Pencil } from "lucide-preact";
import { call, chamberPath, get } from "../../api/client";
import type { Chamber, Doc } from "../../api/types";
import { changeTo, useAction, useResource } from "../../lib/hooks";
import { useDraft } from "../../lib/storage";
import { Submit } from "../../ui/controls";
import { Markdown } from "../../ui/markdown";
import { Empty, Failure, Loaded } from "../../ui/states";

function useDoc(id: string, name: "plan" | "notes") {
  const path = chamberPath(id, name);
  return useResource(path, () => get<Doc>(path), { on: changeTo(id, name) });
}

export function Notes({ chamber: { id } }: { chamber: Chamber }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <section class="scroll" tabIndex={0} aria-label="Notes">
      <div class="page medium">
        <Loaded of={useDoc(id, "notes")}>
          {({ text }) =>
            text.trim() ? (
              <div class="panel document">
                <Markdown text={text} chamber={id} />
              </div>
            ) : (
              <Empty icon={NotebookPen} title="No notes yet">
                <p>The agent writes here what it wants to remember between sessions.</p>
              </Empty>
            )
          }
        </Loaded>
      </div>
    </section>
  );
}

export function Plan({ chamber: { id } }: { chamber: Chamber }) {
  const plan = useDoc(id, "plan");
  // The draft carries the revision that it began from, so a save cannot undo a change made since.
  const [draft, setDraft] = useDraft<Doc>(`plan.${id}`);
  const action = useAction();
  const save = (edited: Doc) => async () => {
    try {
      plan.data = await call<Doc>("PUT", chamberPath(id, "plan"), edited);
      setDraft(null);
    } finally {
      plan.reload();
    }
  };

  const editor = (edited: Doc, current: Doc) => (
    <form class="stack" onSubmit={action.submit(save(edited))}>
      <textarea
        class="editor"
        aria-label="Plan"
        value={edited.text}
        onInput={(event) => setDraft({ ...edited, text: event.currentTarget.value })}
      />
      <Failure error={action.error} />
      <div class="row">
        <Submit busy={action.busy}>Save plan</Submit>
        <button type="button" class="button" onClick={() => setDraft(null)}>
          Discard changes
        </button>
      </div>
      {edited.revision !== current.revision && (
        <div class="panel stack">
          <h2>The plan changed while you were editing</h2>
          <p class="muted">This is what it says now. Copy what you want to keep into your version above.</p>
          <pre>{current.text}</pre>
          <div>
            <button
              type="button"
              class="button danger"
              onClick={() => action.run(save({ ...edited, revision: current.revision }))}
            >
              Replace it with my version
            </button>
          </div>
        </div>
      )}
    </form>
  );
  const reader = ({ text, revision, read_only }: Doc) => (
    <>
      <div class="row">
        <p class="grow muted">{read_only ?? "The agent reads this at every wake."}</p>
        <button type="button" class="button" disabled={Boolean(read_only)} onClick={() => setDraft({ text, revision })}>
          <Pencil size={15} /> Edit
        </button>
      </div>
      <div class="panel document">
        <Markdown text={text || "*There is no plan yet.*"} chamber={id} />
      </div>
    </>
  );
  return (
    <div class="scroll">
      <div class="page medium">
        <Loaded of={plan}>{(current) => (draft ? editor(draft, current) : reader(current))}</Loaded>
      </div>
    </div>
  );
}
