// The JSON of the hub's routes; docs/api.md describes them.

export interface Me {
  role: "owner" | "guest" | "webhook";
  name: string;
  version: string;
}

export type State = "new" | "running" | "sleeping" | "stopped" | "complete" | "missing";
export type Outcome = "hibernated" | "completed" | "blocked" | "crashed" | "timeout" | "interrupted" | "limited";

/** A guest is told only the fields that are required here. */
export interface Chamber {
  id: string;
  name: string;
  state: State;
  next_wake: string | null;
  dir?: string;
  session?: number;
  reason?: string;
  problems?: string[] | null;
  warnings?: string[] | null;
  agent?: string;
  provider?: string;
  timezone?: string;
  workdir?: string;
  summary?: string;
  waiting?: number;
  unread?: number;
  question?: Message | null;
  last_session?: Session | null;
  open_todos?: number;
  cost_today_usd?: number | null;
}

export interface Session {
  session: number;
  trigger: string;
  started: string;
  ended: string;
  outcome: Outcome;
  summary?: string;
  tokens?: number | null;
  cost_usd: number | null;
  error?: string;
}

export interface Message {
  name: string;
  box: "inbox" | "outbox";
  from: string;
  subject?: string;
  time: string;
  body: string;
  question?: boolean;
  notice?: boolean;
  source?: string;
  attachments?: string[] | null;
  waiting?: boolean;
}

export interface MessagePage {
  messages: Message[];
  /** The cursor of the page before; 0 if there is none. */
  older: number;
}

export interface Todo {
  id: number;
  text: string;
  done: boolean;
  at?: string | null;
  every?: string;
  urgent?: boolean;
  /** Of a series: the turn that is open. */
  turn?: string;
}

export interface Doc {
  text: string;
  revision: string;
  read_only?: string;
}

export interface LogChunk {
  text: string;
  offset: number;
  reset: boolean;
}

export interface FileEntry {
  name: string;
  dir: boolean;
  size: number;
  modified: string;
}

export interface Lane {
  id: string;
  sessions: Pick<Session, "session" | "started" | "ended" | "outcome">[];
}

export interface Config {
  default_agent: string;
  chamber_root: string;
  owner_name: string;
  public: boolean;
  public_hosts: string[] | null;
  file: string;
  installed_agents: string[];
}

export interface Token {
  id: string;
  role: "guest" | "webhook";
  name: string;
  chambers: string[];
  created: string;
}

export type Topic = "status" | "messages" | "todos" | "plan" | "notes" | "log" | "transcript" | "files";

export interface Change {
  chamber: string;
  topics: Topic[];
}
