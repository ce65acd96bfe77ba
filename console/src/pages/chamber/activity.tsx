import { ScrollText } from "lucide-preact";
import { useState } from "preact/hooks";
import { chamberPath, get } from "../../api/client";
import type { Chamber, LogChunk } from "../../api/types";
import { changeTo, usePinnedScroll, useResource } from "../../lib/hooks";
import { Chips } from "../../ui/controls";
import { Empty, Loaded } from "../../ui/states";

const keptCharacters = 200_000;

/** The end of a log, growing as the log does. */
function useLog(id: string, log: "transcript" | "log") {
  const load = async (last?: LogChunk): Promise<LogChunk> => {
    const chunk = await get<LogChunk>(chamberPath(id, last ? `${log}?offset=${last.offset}` : log));
    return last && !chunk.reset ? { ...chunk, text: (last.text + chunk.text).slice(-keptCharacters) } : chunk;
  };
  return useResource(`${id}/${log}`, load, { on: changeTo(id, log), pause: 250 });
}

export function Working({ text }: { text: string }) {
  return (
    <span class="working" aria-live="off">
      <span class="dot good live" />
      <span class="clip">{text}</span>
    </span>
  );
}

/** What a working agent did last. */
export function LatestLine({ chamber }: { chamber: Chamber }) {
  const text = useLog(chamber.id, "transcript").data?.text.trimEnd() ?? "";
  const line = text.slice(text.lastIndexOf("\n") + 1);
  return <Working text={line && !line.startsWith("--- ") ? line : "Working"} />;
}

export function Activity({ chamber }: { chamber: Chamber }) {
  const [source, setSource] = useState<"Transcript" | "Events">("Transcript");
  const log = useLog(chamber.id, source === "Events" ? "log" : "transcript");
  const { scroller } = usePinnedScroll();
  return (
    <div class="activity">
      <div class="row">
        <Chips class="segments" options={["Transcript", "Events"] as const} value={source} onChange={setSource} />
        {chamber.state === "running" && <Working text="Live" />}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
      <section class="scroll terminal" ref={scroller} tabIndex={0} aria-label={source}>
        <div>
          <Loaded of={log}>
            {({ text }) =>
              text ? (
                <pre>{text.trim()}</pre>
              ) : (
                <Empty icon={ScrollText} title="Nothing yet">
                  <p>What the agent does appears here as it works.</p>
                </Empty>
              )
            }
          </Loaded>
        </div>
      </section>
    </div>
  );
}
