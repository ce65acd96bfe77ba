import { useState } from "preact/hooks";
import { putChamber } from "../api/chambers";
import { call, get } from "../api/client";
import type { Chamber, Config } from "../api/types";
import { useAction, useResource, useTitle } from "../lib/hooks";
import { chamberPage, navigate } from "../lib/router";
import { useDraft } from "../lib/storage";
import { Chips, Field, FormPage, Submit } from "../ui/controls";
import { Failure, Loaded } from "../ui/states";
import { examples } from "./examples";

const keyVariables = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];

export function NewChamber() {
  const config = useResource("config", () => get<Config>("/config"));
  useTitle("New chamber");
  return (
    <FormPage title="New chamber">
      <Loaded of={config}>{(config) => <Form config={config} />}</Loaded>
    </FormPage>
  );
}

function Form({ config }: { config: Config }) {
  const [draft, setDraft] = useDraft<{ name: string; plan: string }>("new");
  const { name, plan } = draft ?? { name: "", plan: "" };
  const [agent, setAgent] = useState(config.default_agent);
  const [variable, setVariable] = useState("ANTHROPIC_API_KEY");
  const [key, setKey] = useState("");
  const action = useAction();

  const chosen = examples.find((example) => example.plan === plan);
  const choose = (title: string) => {
    const example = examples.find((example) => example.title === title);
    if (example) setDraft({ name: name && name !== chosen?.name ? name : example.name, plan: example.plan });
  };
  const create = async () => {
    const provider = key.trim()
      ? { name: variable.replace(/_API_KEY$/, "").toLowerCase(), env: { [variable]: key.trim() } }
      : undefined;
    const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
    const chamber = await call<Chamber>("POST", "/chambers", { name: name.trim(), plan, agent, provider, timezone });
    setDraft(null);
    putChamber(chamber);
    navigate(chamberPage(chamber.id));
  };

  return (
    <form class="panel stack roomy" onSubmit={action.submit(create)}>
      <Field
        label="Name"
        name="name"
        required
        placeholder="release-watch"
        value={name}
        onChange={(name) => setDraft({ name, plan })}
        hint={`It becomes a folder in ${config.chamber_root}.`}
      />
      <div class="stack tight">
        <Field
          label="Plan"
          name="plan"
          required
          rows={7}
          placeholder="What should the agent do, how often, and when should it tell you?"
          value={plan}
          onChange={(plan) => setDraft({ name, plan })}
        />
        {(chosen || !plan.trim()) && (
          <>
            <small>Or start from an example:</small>
            <Chips options={examples.map(({ title }) => title)} value={chosen?.title ?? ""} onChange={choose} />
          </>
        )}
      </div>
      <Field
        label="Agent"
        name="agent"
        required
        value={agent}
        onChange={setAgent}
        suggestions={config.installed_agents}
        hint="A command on the host, with any flags."
      />
      <details>
        <summary>Provider key (optional)</summary>
        <div class="stack">
          <Field label="Variable" name="variable" value={variable} onChange={setVariable} suggestions={keyVariables} />
          <Field
            label="Key"
            name="key"
            secret
            value={key}
            onChange={setKey}
            hint="Kept in the chamber's cryo.toml and never shown again. Not needed if the agent is signed in."
          />
        </div>
      </details>
      <Failure error={action.error} />
      <Submit busy={action.busy}>Create and start</Submit>
    </form>
  );
}
