import { History } from "lucide-preact";
import { useState } from "preact/hooks";
import { chamberPath, get } from "../../api/client";
import type { Chamber, Session } from "../../api/types";
import { compact, duration, moment, money, sum } from "../../lib/format";
import { changeTo, useResource } from "../../lib/hooks";
import { Empty, Loaded } from "../../ui/states";
import { outcomeTones } from "../../ui/status";
import { Figure } from "../overview";

const pageSize = 50;
const mostSessions = 1000;

const lengthOf = (session: Session) => Date.parse(session.ended) - Date.parse(session.started);

export function Sessions({ chamber: { id } }: { chamber: Chamber }) {
  const [wanted] = useState({ count: pageSize });
  const load = () => get<Session[]>(chamberPath(id, `history?limit=${wanted.count}`));
  const history = useResource(id, load, { on: changeTo(id, "status"), pause: 500 });
  const showMore = () => {
    wanted.count = Math.min(wanted.count * 2, mostSessions);
    history.reload();
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard
    <section class="scroll" tabIndex={0} aria-label="Sessions">
      <div class="page medium">
        <Loaded of={history}>
          {(sessions) =>
            sessions.length === 0 ? (
              <Empty icon={History} title="No sessions yet">
                <p>Each time the agent has worked, you will see here how it ended and what it cost.</p>
              </Empty>
            ) : (
              <>
                <Chart sessions={sessions.slice(-pageSize)} />
                <ul class="panel list">
                  {sessions.toReversed().map((session) => (
                    <Row key={`${session.session}/${session.started}`} session={session} />
                  ))}
                </ul>
                {sessions.length === wanted.count && wanted.count < mostSessions && (
                  <button type="button" class="button" onClick={showMore}>
                    Show older sessions
                  </button>
                )}
              </>
            )
          }
        </Loaded>
      </div>
    </section>
  );
}

/** Cost per session, or time for an agent that reports no cost. */
function Chart({ sessions }: { sessions: Session[] }) {
  const priced = sessions.some((session) => session.cost_usd !== null);
  const measure = priced ? (session: Session) => session.cost_usd ?? 0 : lengthOf;
  const show = priced ? money : duration;
  const total = sum(sessions.map(measure));
  const peak = Math.max(...sessions.map(measure));
  const title = `${priced ? "Cost" : "Time"} per session`;
  return (
    <>
      <dl class="figures">
        <Figure label="Latest sessions">{sessions.length}</Figure>
        <Figure label="Failed">{sessions.filter(({ outcome }) => outcomeTones[outcome] === "bad").length}</Figure>
        <Figure label="Average">{show(total / sessions.length)}</Figure>
        <Figure label="Total">{show(total)}</Figure>
      </dl>
      <div class="panel stack">
        <div class="row">
          <h2 class="grow">{title}</h2>
          <small>{priced ? `Highest ${show(peak)}` : "This agent reports no cost"}</small>
        </div>
        <div class="bars" role="img" aria-label={`${title}, at most ${show(peak)}`}>
          {sessions.map((session) => (
            <i
              key={session.started}
              class={outcomeTones[session.outcome]}
              style={{ height: `${(100 * measure(session)) / (peak || 1)}%` }}
              title={`Session ${session.session}: ${show(measure(session))}`}
            />
          ))}
        </div>
      </div>
    </>
  );
}

function Row({ session }: { session: Session }) {
  const facts = [
    moment(session.started),
    duration(lengthOf(session)),
    session.trigger,
    session.tokens && `${compact(session.tokens)} tokens`,
  ];
  return (
    <li class="stack tight">
      <div class="row">
        <b>Session {session.session}</b>
        <span class={`pill ${outcomeTones[session.outcome]}`}>{session.outcome}</span>
        <span class="grow" />
        {session.cost_usd !== null && <span>{money(session.cost_usd)}</span>}
      </div>
      {session.summary && <p>{session.summary}</p>}
      {session.error && <p class="verbatim muted">{session.error}</p>}
      <small>{facts.filter(Boolean).join(" · ")}</small>
    </li>
  );
}
