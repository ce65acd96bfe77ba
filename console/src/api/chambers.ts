import { coalesce } from "../lib/hooks";
import { createStore } from "../lib/store";
import { ApiError, chamberPath, describe, get } from "./client";
import { changes } from "./events";
import type { Chamber } from "./types";

/** Every chamber that this token may see, those that need the owner first. */
export const chambers = createStore<{ list?: Chamber[]; error?: string }>({});

/** What the chamber wants of its owner, if anything. */
export function needOf({ problems, question, state, last_session }: Chamber): { text: string; fault: boolean } | null {
  if (problems?.[0]) return { text: problems[0], fault: true };
  if (question) return { text: question.body, fault: false };
  if (state !== "sleeping" || last_session?.outcome !== "blocked") return null;
  return { text: `Blocked: ${last_session.summary || "the agent did not say why."}`, fault: false };
}

function rank(chamber: Chamber): number {
  if (needOf(chamber)) return 0;
  if (chamber.unread) return 1;
  return chamber.state === "running" || chamber.state === "sleeping" ? 2 : 3;
}

function publish(list: Chamber[]) {
  chambers.set({ list: list.toSorted((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name)) });
}

function others(id: string): Chamber[] {
  return (chambers.get().list ?? []).filter((chamber) => chamber.id !== id);
}

function put(chamber: Chamber) {
  publish([...others(chamber.id), chamber]);
}

/** Shows the status that a change answered with. A newer one may have overtaken it, so it is loaded again. */
export function putChamber(chamber: Chamber) {
  put(chamber);
  refreshChambers(chamber.id);
}

async function refreshOne(id: string) {
  try {
    put(await get<Chamber>(chamberPath(id, "status")));
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
    publish(others(id));
  }
}

const stale = new Set<string>();
let allStale = false;

const refresh = coalesce(async () => {
  const ids = [...stale];
  const all = allStale || ids.length > 5 || !chambers.get().list;
  stale.clear();
  allStale = false;
  try {
    if (all) publish(await get<Chamber[]>("/chambers"));
    else await Promise.all(ids.map(refreshOne));
  } catch (error) {
    chambers.set({ ...chambers.get(), error: describe(error) });
  }
}, 120);

export function refreshChambers(id?: string) {
  if (id) stale.add(id);
  else allStale = true;
  void refresh();
}

export function followChambers(): () => void {
  refreshChambers();
  const unsubscribe = changes.subscribe((change) => {
    if (change === "all") refreshChambers();
    else if (change.topics.includes("status")) refreshChambers(change.chamber);
  });
  // Time alone changes a status too: the day's cost, a wake that is overdue.
  const timer = setInterval(() => document.hidden || refreshChambers(), 60_000);
  return () => {
    unsubscribe();
    clearInterval(timer);
    chambers.set({});
  };
}
