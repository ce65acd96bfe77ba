import { CircleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Resource } from "../lib/hooks";

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <span class="empty-icon">
        <props.icon size={26} />
      </span>
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

export function Loading() {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

/** The hub's messages put commands between backticks. */
export function WithCode({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Failure({ error }: { error: string | undefined }) {
  if (!error) return null;
  return (
    <div class="callout bad" role="alert">
      <CircleAlert size={18} />
      <p>
        <WithCode text={error} />
      </p>
    </div>
  );
}

/** Shows children once there is data, and until then that it is loading or why it failed. */
export function Loaded<T>({ of, children }: { of: Resource<T>; children: (data: T) => ComponentChildren }) {
  if (of.data !== undefined) return <>{children(of.data)}</>;
  if (!of.error) return <Loading />;
  return (
    <Empty icon={CircleAlert} title="That did not load">
      <p role="alert">{of.error}</p>
      <button type="button" class="button" onClick={of.reload}>
        Try again
      </button>
    </Empty>
  );
}
