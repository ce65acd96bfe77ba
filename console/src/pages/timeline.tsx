import { useState } from "preact/hooks";
import { get } from "../api/client";
import type { Chamber, Lane } from "../api/types";
import { duration, moment, plural } from "../lib/format";
import { useNow, useResource } from "../lib/hooks";
import { chamberPage, Link } from "../lib/router";
import { Chips } from "../ui/controls";
import { Loaded } from "../ui/states";
import { outcomeTones } from "../ui/status";

const hour = 3_600_000;
const hoursBack = { "3 hours": 3, Day: 24, Week: 168 };
type Range = keyof typeof hoursBack;
const laneCount = 12;

/** Sessions behind now and wakes ahead of it. Now stands at two thirds of the width. */
export function Timeline({ list }: { list: Chamber[] }) {
  const [range, setRange] = useState<Range>("Day");
  const now = useNow(30_000);
  const shown = list.slice(0, laneCount);
  const ids = shown.map((chamber) => chamber.id).sort();
  const query = new URLSearchParams([["hours", `${hoursBack[range]}`], ...ids.map((id) => ["chamber", id])]);
  const lanes = useResource(`${query}`, () => get<Lane[]>(`/timeline?${query}`), {
    on: (change) => ids.includes(change.chamber) && change.topics.includes("status"),
    pause: 1000,
  });
  const span = hoursBack[range] * hour * 1.5;
  const start = now - hoursBack[range] * hour;
  const place = (time: number) => (100 * (time - start)) / span;
  return (
    <section class="panel stack timeline">
      <div class="row">
        <h2 class="grow">Timeline</h2>
        <Chips class="segments" options={Object.keys(hoursBack) as Range[]} value={range} onChange={setRange} />
      </div>
      <Loaded of={lanes}>
        {(lanes) => (
          <div class="lanes">
            {shown.map((chamber) => (
              <Track
                key={chamber.id}
                chamber={chamber}
                lane={lanes.find(({ id }) => id === chamber.id)}
                place={place}
              />
            ))}
            <div class="axis">
              <span>{duration(now - start)} ago</span>
              <span>{duration(span / 3)} ago</span>
              <b>Now</b>
              <span>in {duration(span / 3)}</span>
            </div>
          </div>
        )}
      </Loaded>
      <p class="legend">
        <span class="ice">Session</span>
        <span class="warn">Held up</span>
        <span class="bad">Failed</span>
        <span class="ice ring">Next wake</span>
        {list.length > laneCount && `The first ${laneCount} of ${list.length} chambers`}
      </p>
    </section>
  );
}

function Track({ chamber, lane, place }: { chamber: Chamber; lane: Lane | undefined; place(time: number): number }) {
  const sessions = lane?.sessions ?? [];
  const wake = chamber.state === "sleeping" ? chamber.next_wake : null;
  const description = `${plural(sessions.length, "session")}${wake ? `, next wake ${moment(wake)}` : ""}`;
  return (
    <Link to={chamberPage(chamber.id, "sessions")} class="lane">
      <span class="clip">{chamber.name}</span>
      <span class="track" role="img" aria-label={description}>
        {sessions.map(({ session, started, ended, outcome }) => {
          const left = Math.max(0, place(Date.parse(started)));
          return (
            <i
              key={session}
              class={`mark ${outcomeTones[outcome]}`}
              style={{ left: `${left}%`, width: `${place(Date.parse(ended)) - left}%` }}
              title={`Session ${session}: ${outcome}. ${moment(started)}`}
            />
          );
        })}
        {chamber.state === "running" && <i class="wake live good" style={{ left: `${place(Date.now())}%` }} />}
        {wake && place(Date.parse(wake)) <= 100 && (
          <i class="wake ice" style={{ left: `${Math.max(0, place(Date.parse(wake)))}%` }} title={moment(wake)} />
        )}
      </span>
    </Link>
  );
}
