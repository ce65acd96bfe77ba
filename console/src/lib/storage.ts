import { useState } from "preact/hooks";

const prefix = "cryo.";

export function load(key: string): string | null {
  return localStorage.getItem(prefix + key);
}

export function save(key: string, value: string | null) {
  if (value === null) localStorage.removeItem(prefix + key);
  else localStorage.setItem(prefix + key, value);
}

export function forgetDrafts() {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(`${prefix}draft.`)) localStorage.removeItem(key);
  }
}

/** State that survives a reload. Setting null discards it. */
export function useDraft<T>(name: string): [T | null, (value: T | null) => void] {
  const key = `draft.${name}`;
  const [draft, setDraft] = useState<T | null>(() => JSON.parse(load(key) ?? "null"));
  return [
    draft,
    (value) => {
      setDraft(value);
      save(key, value === null ? null : JSON.stringify(value));
    },
  ];
}
