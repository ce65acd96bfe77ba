import { AlarmClock, Plus, Settings, Snowflake } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { needOf } from "../api/chambers";
import type { Chamber } from "../api/types";
import { money, plural, sum } from "../lib/format";
import { useTitle } from "../lib/hooks";
import { chamberPage, Link } from "../lib/router";
import { Empty, WithCode } from "../ui/states";
import { Countdown, Emblem, StateLine, Unread } from "../ui/status";
import { LatestLine } from "./chamber/activity";
import { Timeline } from "./timeline";

const cardsPerPage = 24;

export function Overview({ list, owner }: { list: Chamber[]; owner: boolean }) {
  useTitle("Overview");
  return (
    <div class="scroll">
      <div class="page">
        <header class="row">
          <img class="logo phone-only" src="/icon.svg" alt="" />
          <h1 class="grow">{owner ? headline(list) : "Your chambers"}</h1>
          <Link to="/settings" class="icon-button phone-only" label="Settings">
            <Settings size={20} />
          </Link>
          {owner && list.length > 0 && (
            <Link to="/new" class="button primary compact" label="New chamber">
              <Plus size={18} /> <span class="desk-only">New chamber</span>
            </Link>
          )}
        </header>
        {list.length === 0 && <NoChambers owner={owner} />}
        {list.length > 0 && owner && <Figures list={list} />}
        {list.length > 0 && <Cards list={list} />}
        {list.length > 0 && owner && <Timeline list={list} />}
      </div>
    </div>
  );
}

function headline(list: Chamber[]): string {
  const needy = list.filter(needOf).length;
  if (needy) return `${plural(needy, "chamber")} ${needy === 1 ? "needs" : "need"} you`;
  return list.length ? "Nothing needs you" : "Welcome";
}

function NoChambers({ owner }: { owner: boolean }) {
  if (!owner) return <Empty icon={Snowflake} title="No chamber is shared with you" />;
  return (
    <Empty icon={Snowflake} title="No chambers yet">
      <p>A chamber is an agent with a plan. It works, picks its next wake, and costs nothing while it sleeps.</p>
      <Link to="/new" class="button primary">
        <Plus size={18} /> Create your first chamber
      </Link>
    </Empty>
  );
}

export function Figure({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>{children}</dd>
    </div>
  );
}

function Figures({ list }: { list: Chamber[] }) {
  const wakes = list.flatMap(({ state, next_wake }) => (state === "sleeping" && next_wake ? [next_wake] : []));
  const costs = list.flatMap((chamber) => chamber.cost_today_usd ?? []);
  const [next] = wakes.sort((a, b) => Date.parse(a) - Date.parse(b));
  return (
    <dl class="figures">
      <Figure label="Working">
        {list.filter((chamber) => chamber.state === "running").length} <small>of {list.length}</small>
      </Figure>
      <Figure label="Next wake">{next ? <Countdown to={next} /> : "None"}</Figure>
      <Figure label="Unread">{sum(list.map((chamber) => chamber.unread))}</Figure>
      <Figure label="Cost today">{costs.length ? money(sum(costs)) : <small>Not known</small>}</Figure>
    </dl>
  );
}

function Cards({ list }: { list: Chamber[] }) {
  const [query, setQuery] = useState("");
  const [shown, setShown] = useState(cardsPerPage);
  const found = list.filter((chamber) => chamber.name.toLowerCase().includes(query.trim().toLowerCase()));
  return (
    <section class="stack" aria-label="Chambers">
      {(list.length > 9 || query) && (
        <input
          type="search"
          aria-label="Find a chamber"
          placeholder="Find a chamber"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
      )}
      <div class="cards">
        {found.slice(0, shown).map((chamber) => (
          <Card key={chamber.id} chamber={chamber} />
        ))}
      </div>
      {found.length === 0 && <p class="muted">No chamber has that in its name.</p>}
      {found.length > shown && (
        <button type="button" class="button" onClick={() => setShown(shown * 2)}>
          Show more of {found.length}
        </button>
      )}
    </section>
  );
}

function Card({ chamber }: { chamber: Chamber }) {
  const need = needOf(chamber);
  const reason = chamber.state === "sleeping" && chamber.next_wake && chamber.reason;
  return (
    <Link to={chamberPage(chamber.id)} class="card">
      <div class="row">
        <Emblem chamber={chamber} />
        <div class="grow">
          <h2 class="clip">{chamber.name}</h2>
          <StateLine chamber={chamber} />
        </div>
        <Unread count={chamber.unread} />
      </div>
      {need ? (
        <div class={`callout ${need.fault ? "bad" : "warn"}`}>
          <p class="clamp">
            <WithCode text={need.text} />
          </p>
        </div>
      ) : chamber.state === "running" && chamber.agent ? (
        <LatestLine chamber={chamber} />
      ) : (
        chamber.summary && <p class="clamp muted">{chamber.summary}</p>
      )}
      {chamber.agent && (
        <div class="card-foot">
          {reason && <AlarmClock size={14} />}
          <span class="clip grow">{reason || chamber.agent}</span>
          {chamber.cost_today_usd ? <span>{money(chamber.cost_today_usd)} today</span> : null}
        </div>
      )}
    </Link>
  );
}
