import type { ComponentChildren } from "preact";
import { createStore } from "./store";

export const route = createStore(location.pathname);
addEventListener("popstate", () => route.set(location.pathname));

export function navigate(path: string) {
  if (path !== location.pathname) history.pushState(null, "", path);
  route.set(location.pathname);
}

export function chamberPage(id: string, ...rest: string[]): string {
  return `/c/${[id, ...rest].map(encodeURIComponent).join("/")}`;
}

interface LinkProps {
  to: string;
  class?: string;
  label?: string;
  current?: boolean;
  children: ComponentChildren;
}

export function Link({ to, label, current, children, ...rest }: LinkProps) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return (
    <a href={to} onClick={follow} aria-label={label} aria-current={current ? "page" : undefined} {...rest}>
      {children}
    </a>
  );
}
