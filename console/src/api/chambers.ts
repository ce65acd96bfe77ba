import { coalesce } from "../lib/hooks";
import { createStore } from "../lib/store";
import { ApiError, chamberPath, describe, get } from "./client";
import { changes } from "./events";
import type { Chamber } from "./types";

/** Every chamber that this token may see, those that need the owner first. */
export const chambers = createStore<{ list?: Chamber[]; error?: string }>({});

export function needsOwner(chamber: Chamber): boolean {
  return Boolean(chamber.problems?.length || chamber.question || chamber.state === "missing");
}

function rank(chamber: Chamber): number {
  if (needsOwner(chamber)) return 0;
  if (chamber.unread) return 1;
  return chamber.state === "running" || chamber.state === "sleeping" ? 2 : 3;
}

function publish(list: Chamber[]) {
  chambers.set({ list: list.toSorted((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name)) });
}

function others(id: string): Chamber[] {
  return (chambers.get().list ?? []).filter((chamber) => chamber.id !== id);
}

export function putChamber(chamber: Chamber) {
  publish([...others(chamber.id), chamber]);
}

async function refreshOne(id: string) {
  try {
    putChamber(await get<Chamber>(chamberPath(id, "status")));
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
