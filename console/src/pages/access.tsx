import { UserRound, Webhook } from "lucide-preact";
import { useState } from "preact/hooks";
import { signInLink } from "../api/auth";
import { call, chamberPath, get } from "../api/client";
import type { Chamber, Config, Token } from "../api/types";
import { day } from "../lib/format";
import { useAction, useResource } from "../lib/hooks";
import { Chips, Field, Submit } from "../ui/controls";
import { Copyable, QrCode } from "../ui/secret";
import { Failure, Loaded } from "../ui/states";

const isLoopback = (origin: string) => ["127.0.0.1", "localhost", "[::1]"].includes(new URL(origin).hostname);

/** A sign-in link to copy or scan. */
export function SharedLink({ config, token, label }: { config: Config; token: string; label: string }) {
  const origin = sharedOrigin(config);
  const link = signInLink(origin, token);
  return (
    <>
      <QrCode text={link} />
      <Copyable label={label} text={link} />
      {isLoopback(origin) && (
        <small>
          This address works only on this machine. For another, put the hub's name in <code>public_hosts</code>.
        </small>
      )}
    </>
  );
}

/** The address at which others reach the hub: this page's, unless that is the host's own loopback. */
function sharedOrigin(config: Config): string {
  const name = config.public_hosts?.[0];
  return isLoopback(location.origin) && name ? `https://${name}` : location.origin;
}

/** Invites and webhooks: of one chamber, where they are also made, or of all. */
export function Access({ list, chamber }: { list: Chamber[]; chamber?: Chamber }) {
  const tokens = useResource("tokens", () => get<Token[]>("/tokens"));
  const config = useResource("config", () => get<Config>("/config"));
  const action = useAction();
  const revoke = (token: Token) => action.run(() => call("DELETE", `/tokens/${token.id}`).then(tokens.reload));
  const names = (token: Token) => token.chambers.map((id) => list.find((one) => one.id === id)?.name ?? id).join(", ");
  const shown = (all: Token[]) => all.filter((token) => !chamber || token.chambers.includes(chamber.id));
  return (
    <>
      {chamber && (
        <Loaded of={config}>{(config) => <Grant chamber={chamber} config={config} onMade={tokens.reload} />}</Loaded>
      )}
      <Failure error={action.error} />
      <Loaded of={tokens}>
        {(all) =>
          shown(all).length === 0 ? (
            !chamber && <p class="muted">Only you. To add a guest or a webhook, open a chamber's menu.</p>
          ) : (
            <ul class="list">
              {shown(all).map((token) => (
                <li key={token.id} class="row">
                  {token.role === "guest" ? <UserRound size={18} /> : <Webhook size={18} />}
                  <div class="grow">
                    <b>{token.name}</b>
                    <small>
                      {token.role} · {names(token)} · {day(token.created)}
                    </small>
                  </div>
                  <button
                    type="button"
                    class="button danger"
                    aria-label={`Revoke ${token.name}`}
                    onClick={() => revoke(token)}
                  >
                    Revoke
                  </button>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </>
  );
}

function Grant({ chamber, config, onMade }: { chamber: Chamber; config: Config; onMade(): void }) {
  const [kind, setKind] = useState<"Guest" | "Webhook">("Guest");
  const [name, setName] = useState("");
  const [secret, setSecret] = useState<string>();
  const action = useAction();
  const guest = kind === "Guest";
  const create = async () => {
    const wanted = { role: kind.toLowerCase(), name, chambers: [chamber.id] };
    setSecret((await call<{ token: string }>("POST", "/tokens", wanted)).token);
    onMade();
  };

  if (secret) {
    const curl = [
      `curl ${sharedOrigin(config)}/api${chamberPath(chamber.id, "send")}`,
      `-H 'Authorization: Bearer ${secret}'`,
      `-d '{"body": "Hello"}'`,
    ].join(" \\\n  ");
    return (
      <div class="stack">
        <p>Copy this now: it is shown only once.</p>
        {guest ? (
          <SharedLink config={config} token={secret} label="Invite link" />
        ) : (
          <Copyable label="Webhook command" text={curl} />
        )}
      </div>
    );
  }
  return (
    <form class="stack" onSubmit={action.submit(create)}>
      <Chips class="segments" options={["Guest", "Webhook"] as const} value={kind} onChange={setKind} />
      {guest && !config.public ? (
        <p class="muted">
          Invites need a public hub. On the host, run <code>cryohub start --public</code>.
        </p>
      ) : (
        <>
          <Field
            label="Name"
            name="holder"
            required
            value={name}
            onChange={setName}
            hint={
              guest
                ? "A guest reads this whole conversation and can write to the agent, at your cost."
                : "A webhook posts to this inbox and reads nothing."
            }
          />
          <Failure error={action.error} />
          <Submit busy={action.busy}>{guest ? "Create invite link" : "Create webhook"}</Submit>
        </>
      )}
    </form>
  );
}
