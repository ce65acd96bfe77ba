import { ScrollText } from "lucide-preact";
import { useState } from "preact/hooks";
import { chamberPath, get } from "../../api/client";
import type { Chamber, LogChunk } from "../../api/types";
import { changeTo, usePinnedScroll, useResource } from "../../lib/hooks";
import { Chips } from "../../ui/controls";
import { Empty, Loaded } from "../../ui/states";

const keptCharacters = 200_000;

/** The end of a log, growing as the log does. */
export function useLog(id: string, log: "transcript" | "log") {
  const load = async (last?: LogChunk): Promise<LogChunk> => {
    const chunk = await get<LogChunk>(chamberPath(id, last ? `${log}?offset=${last.offset}` : log));
    return last && !chunk.reset ? { ...chunk, text: (last.text + chunk.text).slice(-keptCharacters) } : chunk;
  };
  return useResource(`${id}/${log}`, load, { on: changeTo(id, log), pause: 250 });
}

export function Activity({ chamber }: { chamber: Chamber }) {
  const [source, setSource] = useState<"Transcript" | "Events">("Transcript");
  const log = useLog(chamber.id, source === "Events" ? "log" : "transcript");
  const { scroller } = usePinnedScroll();
  return (
    <div class="activity">
      <div class="row">
        <Chips class="segments" options={["Transcript", "Events"] as const} value={source} onChange={setSource} />
        {chamber.state === "running" && (
          <span class="working">
            <span class="dot good live" /> Live
          </span>
        )}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
      <section class="scroll terminal" ref={scroller} tabIndex={0} aria-label={source}>
        <div>
          <Loaded of={log}>
            {({ text }) =>
              text ? (
                <pre>{text}</pre>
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
