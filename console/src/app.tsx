import { Compass, LayoutGrid, Plus, Settings as SettingsIcon } from "lucide-preact";
import { useLayoutEffect } from "preact/hooks";
import { auth } from "./api/auth";
import { chambers, followChambers, refreshChambers } from "./api/chambers";
import { get } from "./api/client";
import { connected, followChanges } from "./api/events";
import type { Chamber, Me } from "./api/types";
import { useResource } from "./lib/hooks";
import { chamberPage, Link, route } from "./lib/router";
import { useStore } from "./lib/store";
import { ChamberPage } from "./pages/chamber/page";
import { NewChamber } from "./pages/new-chamber";
import { Overview } from "./pages/overview";
import { Settings } from "./pages/settings";
import { SignIn } from "./pages/sign-in";
import { Empty, Loaded } from "./ui/states";
import { look, Unread } from "./ui/status";

export function App() {
  const { token, refused } = useStore(auth);
  return token ? <SignedIn key={token} /> : <SignIn refused={refused} />;
}

function SignedIn() {
  const me = useResource("me", () => get<Me>("/me"));
  const { list, error } = useStore(chambers);
  const live = useStore(connected);
  const path = useStore(route);
  useLayoutEffect(followChanges, []);
  useLayoutEffect(followChambers, []);
  const all = { data: list, error, reload: () => refreshChambers() };
  return (
    <div class="shell">
      <Sidebar owner={me.data?.role === "owner"} list={list ?? []} path={path} />
      <main>
        {!live && (
          <div class="reconnecting" role="status">
            <span class="spinner" /> Reconnecting. What you see may be out of date.
          </div>
        )}
        <Loaded of={me}>
          {(me) => <Loaded of={all}>{(list) => <Page me={me} list={list} path={path} />}</Loaded>}
        </Loaded>
      </main>
    </div>
  );
}

function Page({ me, list, path }: { me: Me; list: Chamber[]; path: string }) {
  const [section, id, tab = "", ...rest] = path.slice(1).split("/").map(decodeURIComponent);
  const owner = me.role === "owner";
  const chamber = list.find((chamber) => chamber.id === id);
  if (!section) return <Overview list={list} owner={owner} />;
  if (section === "settings") return <Settings me={me} list={list} />;
  if (section === "new" && owner) return <NewChamber />;
  if (section === "c" && chamber) {
    return <ChamberPage key={chamber.id} chamber={chamber} me={me} tab={tab} path={rest.join("/")} />;
  }
  return (
    <Empty icon={Compass} title="Nothing here">
      <p>This page does not exist, or its chamber is gone.</p>
      <Link to="/" class="button">
        Go to the overview
      </Link>
    </Empty>
  );
}

const sidebarRows = 50;

function Sidebar({ owner, list, path }: { owner: boolean; list: Chamber[]; path: string }) {
  const listed = list.slice(0, sidebarRows).sort((a, b) => a.name.localeCompare(b.name));
  return (
    <nav class="sidebar" aria-label="Main">
      <p class="brand">
        <img src="/icon.svg" alt="" /> Cryochamber
      </p>
      <Link to="/" current={path === "/"}>
        <LayoutGrid size={17} /> Overview
      </Link>
      {owner && (
        <Link to="/new" current={path === "/new"}>
          <Plus size={17} /> New chamber
        </Link>
      )}
      <div class="sidebar-list">
        {listed.length > 0 && <p class="eyebrow">Chambers</p>}
        {listed.map((chamber) => (
          <Link
            key={chamber.id}
            to={chamberPage(chamber.id)}
            current={`${path}/`.startsWith(chamberPage(chamber.id, ""))}
          >
            <span class={`dot ${look(chamber).tone}`} />
            <span class="clip grow">{chamber.name}</span>
            <Unread count={chamber.unread} />
          </Link>
        ))}
        {list.length > sidebarRows && <Link to="/">{list.length - sidebarRows} more…</Link>}
      </div>
      <Link to="/settings" current={path === "/settings"}>
        <SettingsIcon size={17} /> Settings
      </Link>
    </nav>
  );
}
