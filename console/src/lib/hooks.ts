import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { describe } from "../api/client";
import { changes } from "../api/events";
import type { Change, Topic } from "../api/types";

/** Runs work at once; calls made meanwhile, or in the pause after it, become one more run. */
export function coalesce(work: () => Promise<void>, pause: number): () => Promise<void> {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await work();
      if (pause) await new Promise((resume) => setTimeout(resume, pause));
    }
    running = false;
  };
}

export interface Resource<T> {
  data: T | undefined;
  error: string | undefined;
  reload(): void;
}

interface Refresh {
  on?: (change: Change) => boolean;
  /** The least time between two loads, in milliseconds. */
  pause?: number;
}

export function changeTo(chamber: string, topic: Topic): (change: Change) => boolean {
  return (change) => change.chamber === chamber && change.topics.includes(topic);
}

/** Loads a value, and again whenever key changes or the hub reports a change that matters. */
export function useResource<T>(key: string, load: (last?: T) => Promise<T>, refresh: Refresh = {}): Resource<T> {
  const [, rerender] = useState({});
  const resource = useMemo(() => {
    const state: Resource<T> = {
      data: undefined,
      error: undefined,
      reload: coalesce(async () => {
        try {
          state.data = await load(state.data);
          state.error = undefined;
        } catch (error) {
          state.error = describe(error);
        }
        rerender({});
      }, refresh.pause ?? 0),
    };
    return state;
  }, [key]);
  useLayoutEffect(() => {
    resource.reload();
    return changes.subscribe((change) => {
      if (change === "all" || refresh.on?.(change)) resource.reload();
    });
  }, [resource]);
  return resource;
}

export interface Action {
  busy: boolean;
  error: string | undefined;
  run(work: () => Promise<unknown>): Promise<void>;
  /** A form's submit handler that runs work. */
  submit(work: () => Promise<unknown>): (event: Event) => void;
}

export function useAction(): Action {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  const run: Action["run"] = async (work) => {
    setBusy(true);
    setError(undefined);
    await work().catch((error) => setError(describe(error)));
    setBusy(false);
  };
  const submit: Action["submit"] = (work) => (event) => {
    event.preventDefault();
    if (!busy) void run(work);
  };
  return { busy, error, run, submit };
}

export function useNow(interval: number): number {
  const [, rerender] = useState({});
  useEffect(() => {
    const timer = setInterval(() => rerender({}), interval);
    return () => clearInterval(timer);
  }, [interval]);
  return Date.now();
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Cryochamber`;
  }, [title]);
}

/** Keeps a scroller at its end while its one child grows, unless the reader has scrolled up. */
export function usePinnedScroll() {
  const scroller = useRef<HTMLElement>(null);
  const pinned = useRef(true);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    let lastTop = 0;
    const onScroll = () => {
      if (element.scrollHeight - element.scrollTop - element.clientHeight < 60) pinned.current = true;
      else if (element.scrollTop < lastTop) pinned.current = false;
      lastTop = element.scrollTop;
    };
    const observer = new ResizeObserver(() => {
      if (pinned.current) element.scrollTop = element.scrollHeight;
    });
    observer.observe(element);
    observer.observe(element.firstElementChild);
    element.addEventListener("scroll", onScroll);
    return () => observer.disconnect();
  }, []);
  return { scroller, pinned };
}
