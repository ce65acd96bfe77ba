import { CircleHelp, Info, MessagesSquare } from "lucide-preact";
import { Fragment } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { refreshChambers } from "../../api/chambers";
import { call, chamberPath, get } from "../../api/client";
import type { Chamber, Me, Message, MessagePage } from "../../api/types";
import { clock, day, moment } from "../../lib/format";
import { changeTo, usePinnedScroll, useResource } from "../../lib/hooks";
import { chamberPage, Link } from "../../lib/router";
import { Attachment } from "../../ui/attachment";
import { Markdown } from "../../ui/markdown";
import { Empty, Failure, Loaded } from "../../ui/states";
import { LatestLine, Working } from "./activity";
import { Composer } from "./composer";

const pageSize = 50;
const keyOf = (message: Message) => `${message.box}/${message.name}`;

function merge(earlier: Message[], later: Message[]): Message[] {
  const all = new Map([...earlier, ...later].map((message) => [keyOf(message), message]));
  return [...all.values()].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

/** Lays the newest page over what is loaded. If the two do not meet, the older part goes rather than leave a gap. */
function withNewest(loaded: MessagePage | undefined, newest: MessagePage): MessagePage {
  const settled = loaded?.messages.filter((message) => !message.waiting) ?? [];
  const known = new Set(settled.map(keyOf));
  if (!loaded || !newest.older || !newest.messages.some((message) => known.has(keyOf(message)))) return newest;
  return { messages: merge(settled, newest.messages), older: loaded.older };
}

export function Conversation({ chamber, me }: { chamber: Chamber; me: Me }) {
  const { id } = chamber;
  const owner = me.role === "owner";
  const { scroller, pinned } = usePinnedScroll();
  // While older messages load: the reader's distance from the end, to keep their place.
  const anchor = useRef<number | null>(null);
  const wantOlder = useRef(false);

  const load = async (loaded?: MessagePage): Promise<MessagePage> => {
    const page = withNewest(loaded, await get<MessagePage>(chamberPath(id, "messages")));
    if (!wantOlder.current || !page.older) return page;
    wantOlder.current = false;
    const before = await get<MessagePage>(chamberPath(id, `messages?before=${page.older}`));
    anchor.current = scroller.current && scroller.current.scrollHeight - scroller.current.scrollTop;
    return { messages: merge(before.messages, page.messages), older: before.older };
  };
  const page = useResource(id, load, { on: changeTo(id, "messages") });
  const loadOlder = () => {
    pinned.current = false;
    wantOlder.current = true;
    page.reload();
  };
  useLayoutEffect(() => {
    if (anchor.current === null || !scroller.current) return;
    scroller.current.scrollTop = scroller.current.scrollHeight - anchor.current;
    anchor.current = null;
  }, [page.data]);

  useEffect(() => {
    if (!owner || !chamber.unread || !page.data || document.hidden) return;
    // A mark that fails leaves the messages unread, which is the safe side.
    call("POST", chamberPath(id, "read")).then(() => refreshChambers(id), console.warn);
  }, [chamber.unread, page.data]);

  const isMine = (message: Message) =>
    message.box === "inbox" && (owner ? !message.source : message.source === "guest" && message.from === me.name);
  const onSent = () => {
    pinned.current = true;
    page.reload();
  };

  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard */}
      <section class="scroll" ref={scroller} tabIndex={0} aria-label="Conversation">
        <div class="thread" role="log">
          <Loaded of={page}>
            {({ messages, older }) => (
              <>
                {older > 0 && (
                  <button type="button" class="button older" onClick={loadOlder}>
                    Show older messages
                  </button>
                )}
                {messages.length === 0 && (
                  <Empty icon={MessagesSquare} title="No messages yet">
                    <p>Write to the agent, and it wakes to answer. What it has to tell you arrives here too.</p>
                  </Empty>
                )}
                {messages.map((message, index) => (
                  <Fragment key={keyOf(message)}>
                    {startsDay(message, messages[index - 1]) && <p class="day">{day(message.time)}</p>}
                    <Bubble chamber={id} message={message} mine={isMine(message)} />
                  </Fragment>
                ))}
                {(chamber.waiting ?? 0) > pageSize && (
                  <p class="day">
                    {chamber.waiting} messages wait for the agent. The newest {pageSize} are shown.
                  </p>
                )}
                <Failure error={page.error} />
              </>
            )}
          </Loaded>
          {chamber.state === "running" &&
            (owner ? (
              <Link to={chamberPage(id, "activity")} class="plain">
                <LatestLine chamber={chamber} />
              </Link>
            ) : (
              <Working text="Working" />
            ))}
        </div>
      </section>
      <Composer chamber={chamber} onSent={onSent} />
    </>
  );
}

function startsDay(message: Message, previous: Message | undefined): boolean {
  return !previous || new Date(previous.time).toDateString() !== new Date(message.time).toDateString();
}

/** The subject, unless it was only made from the start of the body. */
function ownSubject({ subject = "", body }: Message): string | undefined {
  const derived = subject === "Reply" || body.trim().replace(/\s+/g, " ").startsWith(subject.replace(/…$/, ""));
  return derived ? undefined : subject;
}

function Bubble({ chamber, message, mine }: { chamber: string; message: Message; mine: boolean }) {
  const kind = message.notice ? "notice" : mine ? "mine" : message.question ? "question" : "";
  const subject = ownSubject(message);
  return (
    <article class={`message ${message.box} ${kind}`}>
      <div class="bubble">
        {message.question && (
          <p class="tag warn">
            <CircleHelp size={14} /> Question
          </p>
        )}
        {message.notice && (
          <p class="tag quiet">
            <Info size={14} /> Notice
          </p>
        )}
        {subject && <b>{subject}</b>}
        {message.body.trim() && <Markdown text={message.body} chamber={chamber} breaks />}
        {message.attachments?.map((path) => (
          <Attachment key={path} chamber={chamber} path={path} />
        ))}
      </div>
      <small>
        {!mine && `${message.from}${message.source ? ` (${message.source})` : ""} · `}
        <time dateTime={message.time} title={moment(message.time)}>
          {clock(message.time)}
        </time>
        {message.waiting && " · waiting for the agent"}
      </small>
    </article>
  );
}
