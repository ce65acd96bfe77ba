import { load, save } from "./storage";
import { createStore } from "./store";

export const themes = ["auto", "light", "dark"] as const;
export const theme = createStore(load("theme") ?? "auto");

export function applyTheme(name = theme.get()) {
  document.documentElement.dataset.theme = name;
  save("theme", name);
  theme.set(name);
}
