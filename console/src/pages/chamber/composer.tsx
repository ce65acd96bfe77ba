import { ArrowUp, Paperclip, X } from "lucide-preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { call, chamberPath, request } from "../../api/client";
import type { Chamber } from "../../api/types";
import { baseName } from "../../lib/format";
import { useAction } from "../../lib/hooks";
import { useDraft } from "../../lib/storage";
import { IconButton } from "../../ui/controls";
import { Failure, WithCode } from "../../ui/states";

interface Draft {
  body: string;
  attachments: string[];
  /** The idempotency key: sending the same draft again after a lost answer stores it once. */
  key: string;
}

const blank: Draft = { body: "", attachments: [], key: "" };
const largestAttachment = 25 << 20;

async function upload(chamber: string, file: File): Promise<string> {
  if (file.size > largestAttachment) throw new Error(`${file.name} is over the limit of 25 MiB for an attachment.`);
  const path = chamberPath(chamber, `files?name=${encodeURIComponent(file.name)}`);
  const stored: { path: string } = await (await request(path, { method: "POST", body: file })).json();
  return stored.path;
}

export function Composer({ chamber, onSent }: { chamber: Chamber; onSent(): void }) {
  const [saved, setSaved] = useDraft<Draft>(`message.${chamber.id}`);
  const draft = saved ?? blank;
  // Uploads and sends finish later, and must build on what has been typed since.
  const latest = useRef(draft);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const [delay, setDelay] = useState<string>();
  const action = useAction();

  const edit = (change: Partial<Draft>) => {
    const next = { ...latest.current, ...change, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    latest.current = next;
    setSaved(next.body || next.attachments.length ? next : null);
  };
  const attach = (files: FileList | null | undefined) => {
    const chosen = [...(files ?? [])];
    if (chosen.length === 0) return;
    void action.run(async () => {
      for (const file of chosen) {
        const path = await upload(chamber.id, file);
        edit({ attachments: [...new Set([...latest.current.attachments, path])] });
      }
    });
  };
  const send = action.submit(async () => {
    const { body, attachments, key } = latest.current;
    if (!body.trim() && attachments.length === 0) return;
    const path = chamberPath(chamber.id, "send");
    const receipt = await call<{ delay?: string }>("POST", path, { body, attachments }, { "Idempotency-Key": key });
    setDelay(receipt.delay);
    const now = latest.current;
    edit({
      body: now.body.startsWith(body) ? now.body.slice(body.length) : now.body,
      attachments: now.attachments.filter((path) => !attachments.includes(path)),
    });
    onSent();
  });
  const onKeyDown = (event: KeyboardEvent) => {
    // A phone's keyboard has no Shift+Enter, so there Enter stays a line break.
    const sends = event.ctrlKey || event.metaKey || !(event.shiftKey || matchMedia("(pointer: coarse)").matches);
    if (event.key === "Enter" && sends && !event.isComposing) send(event);
  };
  const onDrop = (event: DragEvent) => {
    if (event.dataTransfer?.files.length) event.preventDefault();
    attach(event.dataTransfer?.files);
  };
  useLayoutEffect(() => {
    if (!field.current) return;
    field.current.style.height = "auto";
    field.current.style.height = `${field.current.scrollHeight}px`;
  }, [draft.body]);

  const idle = chamber.state !== "running" && chamber.state !== "sleeping";
  return (
    <form class="composer" onSubmit={send} onDragOver={(event) => event.preventDefault()} onDrop={onDrop}>
      <Failure error={action.error} />
      {idle && <small>Messages wait until the chamber is started.</small>}
      {!idle && delay && chamber.waiting ? (
        <small role="status">
          Sent, but <WithCode text={delay} />.
        </small>
      ) : null}
      {draft.attachments.length > 0 && (
        <div class="chips">
          {draft.attachments.map((path) => (
            <button
              key={path}
              type="button"
              aria-label={`Remove ${baseName(path)}`}
              onClick={() => edit({ attachments: draft.attachments.filter((other) => other !== path) })}
            >
              <span class="clip">{baseName(path)}</span> <X size={14} />
            </button>
          ))}
        </div>
      )}
      <div class="composer-box">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            attach(currentTarget.files);
            currentTarget.value = "";
          }}
        />
        <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          placeholder={chamber.question ? "Answer the question" : "Message the agent"}
          value={draft.body}
          onInput={(event) => edit({ body: event.currentTarget.value })}
          onKeyDown={onKeyDown}
          onPaste={(event) => attach(event.clipboardData?.files)}
        />
        <button
          type="submit"
          class="icon-button primary"
          aria-label="Send"
          disabled={action.busy || !(draft.body.trim() || draft.attachments.length)}
        >
          {action.busy ? <span class="spinner" /> : <ArrowUp size={19} />}
        </button>
      </div>
    </form>
  );
}
