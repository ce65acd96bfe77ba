import { FolderX } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { Chamber, Me } from "../../api/types";
import { useTitle } from "../../lib/hooks";
import { chamberPage, Link } from "../../lib/router";
import { Empty } from "../../ui/states";
import { Unread } from "../../ui/status";
import { Activity } from "./activity";
import { Conversation } from "./conversation";
import { Notes, Plan } from "./documents";
import { Files } from "./files";
import { Header } from "./header";
import { Sessions } from "./sessions";
import { Todos } from "./todos";

const tabs = [
  { slug: "", label: "Chat" },
  { slug: "activity", label: "Activity", View: Activity },
  { slug: "sessions", label: "Sessions", View: Sessions },
  { slug: "todos", label: "TODOs", View: Todos },
  { slug: "plan", label: "Plan", View: Plan },
  { slug: "notes", label: "Notes", View: Notes },
  { slug: "files", label: "Files", View: Files },
];

export function ChamberPage({ chamber, me, tab, path }: { chamber: Chamber; me: Me; tab: string; path: string }) {
  useTitle(chamber.name);
  const owner = me.role === "owner";
  const View = owner ? tabs.find(({ slug }) => slug === tab)?.View : undefined;
  return (
    <>
      <Header chamber={chamber} owner={owner}>
        {owner && <Tabs chamber={chamber} current={View ? tab : ""} />}
      </Header>
      {chamber.state === "missing" ? (
        <Empty icon={FolderX} title="Its folder is missing">
          <p>The chamber carries on when the folder is back, as after its disk is mounted.</p>
        </Empty>
      ) : View ? (
        <View chamber={chamber} path={path} />
      ) : (
        <Conversation chamber={chamber} me={me} />
      )}
    </>
  );
}

function Tabs({ chamber, current }: { chamber: Chamber; current: string }) {
  const bar = useRef<HTMLElement>(null);
  useEffect(() => {
    bar.current?.querySelector("[aria-current]")?.scrollIntoView({ inline: "center", block: "nearest" });
  }, [current]);
  return (
    <nav class="tabs" aria-label="Chamber" ref={bar}>
      {tabs.map(({ slug, label }) => (
        <Link key={slug} to={slug ? chamberPage(chamber.id, slug) : chamberPage(chamber.id)} current={slug === current}>
          {label}
          {slug === "" && current !== "" && <Unread count={chamber.unread} />}
          {slug === "activity" && chamber.state === "running" && <span class="dot good live" />}
          {slug === "todos" && chamber.open_todos ? <small>{chamber.open_todos}</small> : null}
        </Link>
      ))}
    </nav>
  );
}
