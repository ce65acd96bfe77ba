import { AlarmClock, Bot, Ellipsis, Play, RotateCw, Square, TriangleAlert, UserPlus } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { chambers, putChamber } from "../../api/chambers";
import { call, chamberPath, get } from "../../api/client";
import type { Chamber, Config } from "../../api/types";
import { moment } from "../../lib/format";
import { useAction, useResource } from "../../lib/hooks";
import { BackLink, Dialog, Field, IconButton, Submit } from "../../ui/controls";
import { Failure, WithCode } from "../../ui/states";
import { Emblem, StateLine } from "../../ui/status";
import { Access } from "../access";
import { Figure } from "../overview";

type Control = "wake" | "start" | "stop" | "restart";
type Sheet = "menu" | "agent" | "access";

export function Header(props: { chamber: Chamber; owner: boolean; children: ComponentChildren }) {
  const { chamber, owner } = props;
  const [sheet, setSheet] = useState<Sheet>();
  const action = useAction();
  const close = () => setSheet(undefined);
  const control = (verb: Control) => {
    close();
    void action.run(() => call<Chamber>("POST", chamberPath(chamber.id, verb)).then(putChamber));
  };
  const started = chamber.state === "running" || chamber.state === "sleeping";
  const Primary = started ? AlarmClock : Play;
  return (
    <>
      <header class="chamber-head">
        <div class="row">
          <BackLink />
          <span class="desk-only">
            <Emblem chamber={chamber} />
          </span>
          <div class="grow">
            <h1 class="clip">{chamber.name}</h1>
            <StateLine chamber={chamber} />
          </div>
          {owner && chamber.state !== "missing" && (
            <button
              type="button"
              class={started ? "button" : "button primary"}
              disabled={action.busy || chamber.state === "running"}
              onClick={() => control(started ? "wake" : "start")}
            >
              {action.busy ? <span class="spinner" /> : <Primary size={16} />}
              {started ? "Wake" : "Start"}
            </button>
          )}
          {owner && <IconButton icon={Ellipsis} label="Chamber menu" onClick={() => setSheet("menu")} />}
        </div>
        {props.children}
      </header>
      <div class="alerts">
        <Failure error={action.error} />
        {chamber.problems?.map((problem) => (
          <Failure key={problem} error={problem} />
        ))}
      </div>
      {sheet === "menu" && (
        <Dialog title={chamber.name} onClose={close}>
          <Menu chamber={chamber} started={started} control={control} open={setSheet} />
          <Facts chamber={chamber} />
        </Dialog>
      )}
      {sheet === "agent" && (
        <Dialog title="Change agent" onClose={close}>
          <AgentForm chamber={chamber} onDone={close} />
        </Dialog>
      )}
      {sheet === "access" && (
        <Dialog title="Invite" onClose={close}>
          <Access list={chambers.get().list ?? []} chamber={chamber} />
        </Dialog>
      )}
    </>
  );
}

function Menu(props: { chamber: Chamber; started: boolean; control(verb: Control): void; open(sheet: Sheet): void }) {
  const { started, control, open } = props;
  const cuts = props.chamber.state === "running" ? "Ends the session under way. " : "";
  const items = [
    { icon: UserPlus, label: "Invite", hint: "A guest or a webhook", act: () => open("access") },
    { icon: Bot, label: "Change agent", hint: "From the next session on", act: () => open("agent") },
    started && { icon: RotateCw, label: "Restart", hint: `${cuts}Keeps the schedule`, act: () => control("restart") },
    started && { icon: Square, label: "Stop", hint: `${cuts}No wakes until you start it`, act: () => control("stop") },
  ].filter((item) => item !== false);
  return (
    <div class="menu">
      {items.map((item) => (
        <button key={item.label} type="button" class="row" name={item.label} onClick={item.act}>
          <item.icon size={19} />
          <span>
            <b>{item.label}</b>
            <small>{item.hint}</small>
          </span>
        </button>
      ))}
    </div>
  );
}

function Facts({ chamber }: { chamber: Chamber }) {
  const facts = {
    "Next wake": chamber.next_wake && moment(chamber.next_wake),
    Reason: chamber.reason,
    Agent: chamber.agent,
    Provider: chamber.provider,
    "Time zone": chamber.timezone,
    Folder: chamber.dir,
    "Works in": chamber.workdir !== chamber.dir && chamber.workdir,
  };
  return (
    <>
      <dl class="facts">
        {Object.entries(facts).map(
          ([label, value]) =>
            value && (
              <Figure key={label} label={label}>
                <WithCode text={value} />
              </Figure>
            ),
        )}
      </dl>
      {chamber.warnings?.map((warning) => (
        <div key={warning} class="callout warn">
          <TriangleAlert size={18} />
          <p>
            <WithCode text={warning} />
          </p>
        </div>
      ))}
    </>
  );
}

function AgentForm({ chamber, onDone }: { chamber: Chamber; onDone(): void }) {
  const config = useResource("config", () => get<Config>("/config"));
  const [agent, setAgent] = useState(chamber.agent ?? "");
  const action = useAction();
  const change = async () => {
    putChamber(await call<Chamber>("PUT", chamberPath(chamber.id, "agent"), { agent }));
    onDone();
  };
  return (
    <form class="stack" onSubmit={action.submit(change)}>
      <Field
        label="Agent"
        name="agent"
        required
        value={agent}
        onChange={setAgent}
        suggestions={config.data?.installed_agents}
        hint="The plan, notes, TODOs and messages carry over."
      />
      <Failure error={action.error} />
      <Submit busy={action.busy} disabled={agent === chamber.agent}>
        Change agent
      </Submit>
    </form>
  );
}
