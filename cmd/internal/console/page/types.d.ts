// Types for the type check alone. Those of answers are the views of the Go package.

interface Answer<T> { result?: T; error?: string }

interface Act { verb: string; queue: string; times: number }
interface Form {
  vhost: string; exchange: string; key: string; headers: string; user: string; expiration: string; priority: string;
  mandatory: boolean; explore: boolean; acts: Act[];
}
interface Publisher { name: string; keys: string[] | null; form: Form }
interface PictureAnswer { graphs: GraphData[]; publishers: Publisher[]; notices: string[] }
interface TopologyAnswer { source: string; problems: string; version: number; picture?: PictureAnswer }
interface Shown { version: number; graphs: Graph[]; publishers: Publisher[]; notices: string[] }

interface Step {
  id: number; parent: number; kind: string; node: number; edge: number; millis: number;
  time: string; heading: string; text: string; notes: string[]; tone: string;
}
interface Trace { version: number; graph: string; form: Form; summary: string; tone: string; uncertain: string[]; steps: Step[]; command: string; test: string }

/** The message that is being tried, and what became of it. */
interface Trying {
  form: Form | undefined; answer: Answer<Trace> | undefined;
  change(changes: Partial<Form>): void; toggle(verb: string, node: GraphNode): void; has(verb: string, node: GraphNode): boolean;
  play(witness: string[]): void; startFrom(node: GraphNode): void;
}

interface QueueLoad { vhost: string; name: string; messages: number; consumers: number | null }
interface BrokerAnswer {
  state: "none" | "up" | "down"; address: string; version: string; problem: string; allow_writes: boolean; queues: QueueLoad[]; latest: Job | null;
}

interface Change {
  action: string; subject: string; fields: string[]; hazards: { text: string; blocks: boolean }[];
  vhost: string; kind: string; name: string; is_binding: boolean;
}
interface Plan { changes: Change[]; summary: string; fences: string; routing: string; lint: string; rest: string; loses_routes: boolean }

interface QueueName { vhost: string; name: string }
interface Watched extends QueueName {
  label: string; vhost_label: string; state: string; problem: string; from_queues: string[]; from_exchanges: string[];
  messages: number | null; max_messages: number | null; growth_per_minute: number | null; consumers: number | null;
}
interface DeadLettersAnswer { queues: Watched[]; notices: string[]; reasons: string[] }

interface Selectors {
  body: string; "message-id": string; header: string; reason: string; from: string; key: string; exception: string; since: string; until: string;
}
interface JobRequest {
  kind: string; vhost: string; queue: string; selectors: string[]; group?: string; fingerprints?: string[]; rotate?: boolean; hold?: boolean;
  to?: string; limit?: number; rate?: number; max_replays?: number; drop_expiration?: boolean; allow_data_loss?: string[];
}
interface Group {
  reason: string; from: string; routing_key: string; exception?: string; count: number; possible_loops: number;
  fingerprint: string; title: string; key_label: string; exception_label: string;
}
interface Pair { name: string; value: string }
interface Letter {
  fingerprint: string; position: number; title: string; id: string; key: string; age: string; excerpt: string; exception: string; loop: string;
  history: string[]; properties: Pair[]; headers: Pair[]; body: string; body_note: string;
}
interface Outcome { count: number; text: string; cause: string; target: string }
interface Job {
  id: string; kind: string; title: string; running: boolean; ready: number; examined: number; picked: number;
  notes: string[]; error: string; needs: string; groups: Group[]; messages: Letter[]; outcomes: Outcome[];
}
/** A job that the page has started. */
interface Following { job: Job | undefined; error: string; isBusy: boolean; start(path: string, body: object): void; stop(): void; forget(): void }
