import { forgetDrafts, load, save } from "../lib/storage";
import { createStore } from "../lib/store";

/** The bearer token; `refused` is set when the hub turned the last one away. */
export const auth = createStore<{ token: string | null; refused?: boolean }>({ token: load("token") });

/** Takes a bare token or a whole sign-in link. */
export function signIn(text: string) {
  const token = text.trim().replace(/^.*#token=/, "");
  if (!/^[\w-]+$/.test(token)) return signOut(true);
  save("token", token);
  auth.set({ token });
}

export function signOut(refused = false) {
  save("token", null);
  if (!refused) forgetDrafts();
  auth.set({ token: null, refused });
}

/** Signs in from the address, and takes the token out of the browser's history entry. */
export function signInFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  const fragment = location.hash;
  history.replaceState(null, "", location.pathname);
  signIn(fragment);
}

export function signInLink(origin: string, token: string): string {
  return `${origin}/#token=${token}`;
}
