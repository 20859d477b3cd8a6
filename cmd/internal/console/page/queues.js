/** @type {Record<string, string>} */
const STATE_TONES = { over: "error", missing: "error", growing: "warning", unknown: "warning" };

/** @param {Watched} queue */
function figuresOf({ growth_per_minute: growth, consumers, max_messages: most, state }) {
  return [
    growth ? `${growth > 0 ? "+" : ""}${number(growth)} a minute` : growth === 0 && "steady",
    state === "over" && `over its limit of ${number(most ?? 0)}`, state === "missing" && "not on the broker",
    consumers ? count(consumers, "consumer") : "",
  ].filter(Boolean).join(" · ");
}

/** @param {{answer: Answer<DeadLettersAnswer> | undefined, chosen: QueueName | undefined, allowWrites: boolean, choose(queue: QueueName): void}} props */
function DeadLetters({ answer, chosen, allowWrites, choose }) {
  const [filter, setFilter] = useState(""), last = useRef(/** @type {DeadLettersAnswer | undefined} */ (undefined));
  // While the broker is away the last figures stay, and so does the work in hand.
  last.current = answer?.result ?? last.current;
  const queues = last.current?.queues ?? [];
  /** @param {Watched} queue */
  const isChosen = ({ vhost, name }) => vhost === chosen?.vhost && name === chosen.name;
  const listed = queues.filter((queue) => `${queue.label} ${queue.vhost_label}`.toLowerCase().includes(filter.trim().toLowerCase()))
    .toSorted((a, b) => Number(Boolean(b.messages)) - Number(Boolean(a.messages)) || Number(b.state !== "ok") - Number(a.state !== "ok"));
  /** @param {Watched} queue */
  const row = (queue) => html`
    <button class="watched ${STATE_TONES[queue.state] ?? ""}" aria-current=${isChosen(queue)} onClick=${() => {
      choose(queue);
      requestAnimationFrame(() => document.getElementById("select-body")?.focus());
    }}>
      <span>${queue.label}</span><b class=${queue.messages ? "" : "faint"}>${queue.messages === null ? "?" : number(queue.messages)}</b>
      <small>${queue.vhost_label}</small><small>${figuresOf(queue)}</small>
    </button>`;
  return html`
    <div class="dead-letters">
      <aside id="queues" class=${answer?.error ? "stale" : ""}>
        ${queues.length > 8 && html`<${Field} id="find-queue" label="Find a queue" value=${filter} onValue=${setFilter} />`}
        ${!answer && html`<p role="status">Looking for dead-letter queues…</p>`}
        ${answer?.result?.queues.length === 0 && html`<p>No queue keeps dead letters or collects unroutable messages.</p>`}
        <${Section} title="Queues of failed messages" items=${listed} draw=${row} />
        <${Notice} tone="error" text=${answer?.error} />
        <${Notes} notes=${last.current?.notices} />
      </aside>
      <section id="workspace">${chosen
        ? html`<${QueueWorkspace} key=${JSON.stringify(chosen)} queue=${chosen} watched=${queues.find(isChosen)} reasons=${last.current?.reasons ?? []} allowWrites=${allowWrites} />`
        : html`<p class="empty">Pick a queue to see what is in it.</p>`}
      </section>
    </div>`;
}
