import { auth, signOut } from "./auth";

export class ApiError extends Error {
  /** 0 when the hub was not reached. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const { token } = auth.get();
  const headers = { ...init.headers, Authorization: `Bearer ${token}` };
  const response = await fetch(`/api${path}`, { ...init, headers }).catch(() => {
    throw new ApiError(0, "The hub cannot be reached. Check your connection.");
  });
  if (response.ok) return response;
  if (response.status === 401 && auth.get().token === token) signOut(true);
  // A proxy in front of the hub answers with its own pages.
  const problem: { error?: string } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.error ?? `The hub answered ${response.status}.`);
}

export async function get<T>(path: string): Promise<T> {
  return (await request(path)).json();
}

export async function call<T>(method: string, path: string, body: unknown = {}, headers = {}): Promise<T> {
  const init = { method, body: JSON.stringify(body), headers: { ...headers, "Content-Type": "application/json" } };
  return (await request(path, init)).json();
}

export function chamberPath(id: string, rest: string): string {
  return `/chambers/${encodeURIComponent(id)}/${rest}`;
}

export function filePath(id: string, path: string): string {
  return chamberPath(id, `files/${path.split("/").map(encodeURIComponent).join("/")}`);
}

export function describe(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return text.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}
