import { createStore } from "../lib/store";
import { request } from "./client";
import type { Change } from "./types";

/** The latest change; "all" when anything may have changed, as after a gap in the stream. */
export const changes = createStore<Change | "all">("all");
export const connected = createStore(true);

/** The hub sends a line every 20 s, so a longer silence is a dead connection. */
const silenceLimit = 50_000;

// EventSource cannot send an Authorization header, and a token must stay out of URLs.
async function stream(stop: AbortSignal, onOpen: () => void) {
  const attempt = new AbortController();
  const abort = () => attempt.abort();
  stop.addEventListener("abort", abort);
  let watchdog = setTimeout(abort, silenceLimit);
  try {
    const response = await request("/events", { signal: attempt.signal });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    onOpen();
    let partial = "";
    for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, silenceLimit);
      const lines = (partial + chunk.value).split("\n");
      partial = lines.pop() ?? "";
      for (const line of lines.filter((line) => line.startsWith("data: "))) {
        const change: Partial<Change> = JSON.parse(line.slice("data: ".length));
        changes.set(change.chamber ? (change as Change) : "all");
      }
    }
  } finally {
    clearTimeout(watchdog);
    stop.removeEventListener("abort", abort);
  }
}

async function streamUntil(stop: AbortSignal) {
  let failures = 0;
  while (!stop.aborted) {
    await stream(stop, () => {
      failures = 0;
      connected.set(true);
      changes.set("all");
    }).catch(() => connected.set(stop.aborted));
    await new Promise((resume) => setTimeout(resume, Math.min(100 * 3 ** failures++, 8000)));
  }
}

/** Follows changes while the page is in view: a forgotten tab must not keep the hub awake. */
export function followChanges(): () => void {
  let current = new AbortController();
  const reconnect = () => {
    current.abort();
    current = new AbortController();
    if (!document.hidden) void streamUntil(current.signal);
  };
  reconnect();
  document.addEventListener("visibilitychange", reconnect);
  addEventListener("online", reconnect);
  return () => {
    current.abort();
    document.removeEventListener("visibilitychange", reconnect);
    removeEventListener("online", reconnect);
  };
}
