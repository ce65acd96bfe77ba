import { Check, CircleHelp, type LucideIcon, Pause, Snowflake, Sparkles, TriangleAlert, Zap } from "lucide-preact";
import { needOf } from "../api/chambers";
import type { Chamber, Outcome, State } from "../api/types";
import { duration, moment } from "../lib/format";
import { useNow } from "../lib/hooks";

type Tone = "ice" | "good" | "warn" | "bad" | "quiet";

const states: Record<State, { label: string; tone: Tone; icon: LucideIcon }> = {
  new: { label: "Not started", tone: "quiet", icon: Sparkles },
  running: { label: "Working", tone: "good", icon: Zap },
  sleeping: { label: "Asleep", tone: "ice", icon: Snowflake },
  stopped: { label: "Stopped", tone: "quiet", icon: Pause },
  complete: { label: "Complete", tone: "quiet", icon: Check },
  missing: { label: "Missing", tone: "bad", icon: TriangleAlert },
};

export const outcomeTones: Record<Outcome, Tone> = {
  hibernated: "ice",
  completed: "good",
  blocked: "warn",
  limited: "warn",
  interrupted: "quiet",
  crashed: "bad",
  timeout: "bad",
};

export function look(chamber: Chamber): { tone: Tone; icon: LucideIcon } {
  const need = needOf(chamber);
  if (!need) return states[chamber.state];
  return need.fault ? { tone: "bad", icon: TriangleAlert } : { tone: "warn", icon: CircleHelp };
}

export function Emblem({ chamber }: { chamber: Chamber }) {
  const { tone, icon: Icon } = look(chamber);
  return (
    <span class={`emblem ${tone} ${chamber.state}`}>
      <Icon size={19} />
    </span>
  );
}

export function Countdown({ to }: { to: string }) {
  const target = Date.parse(to);
  const left = target - useNow(target - Date.now() < 3_700_000 ? 1000 : 30_000);
  return (
    <time dateTime={to} title={moment(to)}>
      {left > 500 ? `in ${duration(left)}` : left > -60_000 ? "now" : `${duration(-left)} late`}
    </time>
  );
}

export function StateLine({ chamber }: { chamber: Chamber }) {
  const { label, tone } = states[chamber.state];
  return (
    <p class="state-line" data-state={chamber.state}>
      <b class={tone}>{label}</b>
      {chamber.state === "sleeping" && (
        <span> · wakes {chamber.next_wake ? <Countdown to={chamber.next_wake} /> : "on a message"}</span>
      )}
      {chamber.state === "running" && chamber.session ? <span> · session {chamber.session}</span> : null}
    </p>
  );
}

export function Unread({ count }: { count: number | undefined }) {
  if (!count) return null;
  return (
    <span class="badge">
      {count > 99 ? "99+" : count}
      <span class="visually-hidden"> unread</span>
    </span>
  );
}
