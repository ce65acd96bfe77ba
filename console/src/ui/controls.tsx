import { ChevronLeft, type LucideIcon, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Link } from "../lib/router";

export function IconButton(props: { icon: LucideIcon; label: string; onClick(): void; disabled?: boolean }) {
  const { icon: Icon, label, ...rest } = props;
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} {...rest}>
      <Icon size={19} />
    </button>
  );
}

export function Submit(props: { busy: boolean; disabled?: boolean; children: ComponentChildren }) {
  return (
    <button type="submit" class="button primary" disabled={props.busy || props.disabled}>
      {props.busy && <span class="spinner" />}
      {props.children}
    </button>
  );
}

interface FieldProps {
  label: string;
  name: string;
  value: string;
  onChange(value: string): void;
  hint?: ComponentChildren;
  placeholder?: string;
  required?: boolean;
  secret?: boolean;
  /** Makes it a text area. */
  rows?: number;
  suggestions?: string[];
}

export function Field({ label, hint, onChange, secret, rows, suggestions, ...rest }: FieldProps) {
  const id = useId();
  const shared = {
    ...rest,
    id,
    "aria-describedby": hint ? `${id}-hint` : undefined,
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  };
  const literal = { autocomplete: "off", autocapitalize: "off", spellcheck: false } as const;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {rows ? (
        <textarea rows={rows} {...shared} />
      ) : secret ? (
        <input type="password" {...literal} {...shared} />
      ) : (
        <input type="text" {...literal} {...shared} />
      )}
      {suggestions?.length ? <Chips options={suggestions} value={rest.value} onChange={onChange} /> : null}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface ChoiceProps<T> {
  options: readonly T[];
  value: string;
  onChange(value: NoInfer<T>): void;
  class?: "chips" | "segments";
}

export function Chips<T extends string>({ options, value, onChange, ...rest }: ChoiceProps<T>) {
  return (
    <div class={rest.class ?? "chips"}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </div>
  );
}

export function Dialog(props: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: a click on the backdrop does what Escape does natively
    <dialog
      ref={dialog}
      aria-label={props.title}
      onClose={props.onClose}
      onClick={(event) => event.target === dialog.current && dialog.current?.close()}
    >
      <div class="stack">
        <div class="row">
          <h2 class="grow">{props.title}</h2>
          <IconButton icon={X} label="Close" onClick={() => dialog.current?.close()} />
        </div>
        {props.children}
      </div>
    </dialog>
  );
}

export function BackLink() {
  return (
    <Link to="/" class="icon-button phone-only" label="Back to the overview">
      <ChevronLeft size={22} />
    </Link>
  );
}

export function FormPage({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="scroll">
      <div class="page narrow">
        <header class="row">
          <BackLink />
          <h1>{title}</h1>
        </header>
        {children}
      </div>
    </div>
  );
}
