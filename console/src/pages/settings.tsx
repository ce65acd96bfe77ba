import { LogOut, QrCode } from "lucide-preact";
import { useState } from "preact/hooks";
import { auth, signOut } from "../api/auth";
import { call, get } from "../api/client";
import type { Chamber, Config, Me } from "../api/types";
import { useAction, useResource, useTitle } from "../lib/hooks";
import { useStore } from "../lib/store";
import { applyTheme, theme, themes } from "../lib/theme";
import { Chips, Dialog, Field, FormPage, Submit } from "../ui/controls";
import { Failure, Loaded } from "../ui/states";
import { Access, SharedLink } from "./access";
import { Figure } from "./overview";

export function Settings({ me, list }: { me: Me; list: Chamber[] }) {
  useTitle("Settings");
  return (
    <FormPage title="Settings">
      {me.role === "owner" && <OwnerSettings list={list} />}
      <section class="panel stack">
        <h2>This device</h2>
        <div class="row">
          <span class="grow">Appearance</span>
          <Chips class="segments" options={themes} value={useStore(theme)} onChange={applyTheme} />
        </div>
        <div class="row">
          <span class="grow">
            Signed in as <b>{me.name}</b> ({me.role})
          </span>
          <button type="button" class="button" onClick={() => signOut()}>
            <LogOut size={16} /> Sign out
          </button>
        </div>
      </section>
      <small>Cryochamber {me.version}</small>
    </FormPage>
  );
}

function OwnerSettings({ list }: { list: Chamber[] }) {
  const config = useResource("config", () => get<Config>("/config"));
  return (
    <Loaded of={config}>
      {(current) => (
        <>
          <DefaultAgent config={current} onSaved={config.reload} />
          <section class="panel stack">
            <h2>Who has access</h2>
            <Access list={list} />
          </section>
          <Hub config={current} />
        </>
      )}
    </Loaded>
  );
}

function DefaultAgent({ config, onSaved }: { config: Config; onSaved(): void }) {
  const [agent, setAgent] = useState(config.default_agent);
  const [saved, setSaved] = useState<string>();
  const action = useAction();
  const store = async () => {
    await call("PUT", "/config", { default_agent: agent });
    setSaved(agent);
    onSaved();
  };
  return (
    <form class="panel stack" onSubmit={action.submit(store)}>
      <h2>New chambers</h2>
      <Field
        label="Default agent"
        name="default_agent"
        required
        value={agent}
        onChange={setAgent}
        suggestions={config.installed_agents}
        hint="Existing chambers keep theirs."
      />
      <Failure error={action.error} />
      <div class="row">
        <Submit busy={action.busy} disabled={agent === config.default_agent}>
          Save
        </Submit>
        <span role="status" class="muted">
          {saved === agent && "Saved"}
        </span>
      </div>
    </form>
  );
}

function Hub({ config }: { config: Config }) {
  const [pairing, setPairing] = useState(false);
  return (
    <section class="panel stack">
      <h2>Hub</h2>
      <dl class="facts">
        <Figure label="Chambers in">{config.chamber_root}</Figure>
        <Figure label="Public">{config.public ? "Yes" : "No"}</Figure>
        <Figure label="Host names">{config.public_hosts?.join(", ") || "None"}</Figure>
        <Figure label="Settings file">{config.file}</Figure>
      </dl>
      <small>
        After editing the file, run <code>cryohub restart</code>.
      </small>
      <div>
        <button type="button" class="button" onClick={() => setPairing(true)}>
          <QrCode size={16} /> Sign in on another device
        </button>
      </div>
      {pairing && (
        <Dialog title="Sign in on another device" onClose={() => setPairing(false)}>
          <p>Whoever has this link can run commands on the host as you.</p>
          <SharedLink config={config} token={auth.get().token ?? ""} label="Sign-in link" />
        </Dialog>
      )}
    </section>
  );
}
