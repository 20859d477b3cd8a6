// A whole trace plays in at most the second of these times.
const STEP_MILLIS = 320, PLAY_MILLIS = 4000;
// Past this many nodes, and in a narrow window, only the message's way is drawn, and past this many levels the steps are not indented further.
const MOST_AROUND_A_TRACE = 40, DEEPEST_INDENT = 8, MOST_STEPS_LISTED = 400;

/**
 * Counts up through the steps of each new trace.
 * @param {Trace | undefined} trace
 */
function usePlayer(trace) {
  const total = trace?.steps.length ?? 0, [state, setState] = useState({ shown: 0, isPlaying: false });
  const play = () => setState(matchMedia("(prefers-reduced-motion)").matches ? { shown: total, isPlaying: false } : { shown: 1, isPlaying: true });
  useLayoutEffect(play, [trace?.command, trace?.summary, total]);
  useEffect(() => {
    if (!state.isPlaying || state.shown >= total) return;
    const timer = setTimeout(() => setState({ shown: state.shown + Math.ceil((total * STEP_MILLIS) / PLAY_MILLIS), isPlaying: true }), STEP_MILLIS);
    return () => clearTimeout(timer);
  }, [state]);
  return { shown: Math.min(state.shown, total), total, play, seek: (/** @type {number} */ shown) => setState({ shown, isPlaying: false }) };
}

/** @param {Graph} graph @param {Step[]} steps @param {boolean} isOver @returns {Lighting} */
function lightingOfSteps(graph, steps, isOver) {
  /** @param {Step[]} some */
  const nodesOf = (some) => new Set(some.flatMap((step) => graph.nodes[step.node] ?? []));
  const kept = nodesOf(steps.filter((step) => step.tone === "good")), lost = nodesOf(steps.filter((step) => step.tone === "error"));
  return {
    nodes: { visited: nodesOf(steps), kept, lost, selected: nodesOf(isOver ? [] : steps.slice(-1)) },
    edges: new Set(steps.flatMap((step) => graph.edges[step.edge] ?? [])),
  };
}

/** @param {Graph} graph @param {Step[]} steps @param {Trying} trying @returns {Badge[]} */
function badgesOfTrace(graph, steps, trying) {
  const ends = Map.groupBy(steps.filter((step) => step.tone && step.kind !== "death" && step.node >= 0), (step) => graph.nodes[step.node]);
  const acting = trying.form?.acts.length ? graph.nodes.filter((node) => node.kind === "queue") : [];
  return [
    ...[...ends].map(([node, all]) => {
      const worst = all.find((step) => step.tone === "error") ?? all[0];
      return { node, tone: worst.tone, text: worst.millis > 0 ? `${worst.heading} at ${worst.time}` : worst.heading };
    }),
    ...acting.map((node) => ({ node, tone: "warning", below: true, text: Object.keys(VERBS).filter((verb) => trying.has(verb, node)).map((verb) => VERBS[verb][1]).join(", ") })),
  ].filter(({ text }) => text);
}

/** @param {{node: GraphNode, trying: Trying}} props */
function Acts({ node, trying }) {
  return html`
    <span class="acts" role="group" aria-label="What happens in ${node.label}">
      ${Object.entries(VERBS).map(([verb, [word]]) => html`
        <button class=${verb} aria-pressed=${trying.has(verb, node)} onClick=${() => trying.toggle(verb, node)}>${word}</button>`)}
    </span>`;
}

/** @param {{form: Form, trying: Trying}} props */
function ActList({ form, trying }) {
  /** @param {Act} act @param {Act[]} replacements */
  const replace = (act, ...replacements) => trying.change({ acts: form.acts.flatMap((other) => (other === act ? replacements : [other])) });
  /** @param {number} times */
  const often = (times) => (times === EVERY_TIME ? "every time" : times === 1 ? "once" : `${times} times`);
  return !form.explore && html`
    <ul id="acts">${form.acts.map((act) => html`
      <li><b>${act.queue}</b> ${VERBS[act.verb][1]}
        ${isCounted(act.verb) && html`
          <select aria-label="How often" value=${act.times} onChange=${(/** @type {On<HTMLSelectElement>} */ event) => replace(act, { ...act, times: Number(event.currentTarget.value) })}>
            ${[...new Set([1, 2, 3, 5, 10, 21, act.times, EVERY_TIME])].map((times) => html`<option value=${times}>${often(times)}</option>`)}
          </select>`}
        <button class="link" onClick=${() => replace(act)}>undo</button>
      </li>`)}
    </ul>`;
}

/** @param {{graph: Graph, publishers: Publisher[], form: Form, trying: Trying}} props */
function MessageForm({ graph, publishers, form, trying }) {
  const senders = useMemo(() => graph.nodes.filter((node) => node.vhost && (node.kind === "publisher" || (node.kind === "exchange" && node.name))), [graph]);
  const chosen = senders.find((node) => node.kind === "exchange" && node.vhost === form.vhost && node.name === form.exchange);
  const keys = [...publishers.filter((p) => p.form.vhost === form.vhost && p.form.exchange === form.exchange).flatMap((p) => p.keys ?? []), ...graph.keys.keys()];
  /** @param {string} kind */
  const options = (kind) => senders.filter((node) => node.kind === kind).map((node) => html`
    <option value=${node.id}>${node.label}${graph.vhosts.length > 1 && ` in ${node.vhost}`}</option>`);
  /** @param {On<HTMLSelectElement>} event */
  const choose = ({ currentTarget: { value } }) => (value === "default" ? trying.change({ exchange: "" }) : trying.startFrom(graph.nodes[Number(value)]));
  /** @param {"key" | "user" | "expiration" | "priority"} name @param {string} label @param {string} hint @param {string[]} [choices] */
  const field = (name, label, hint, choices) =>
    html`<${Field} id=${name} label=${label} hint=${hint} choices=${choices} value=${form[name]} onValue=${(/** @type {string} */ value) => trying.change({ [name]: value })} />`;
  const hasMore = Boolean(form.headers || form.user || form.expiration || form.priority || form.mandatory), [isOpen, setOpen] = useState(false);
  useEffect(() => {
    if (hasMore) setOpen(true);
  }, [hasMore]);
  return html`
    <div class="fields two">
      <label class="field">Publish to
        <select id="sender" value=${chosen?.id ?? (form.exchange ? "other" : "default")} onChange=${choose}>
          ${!chosen && form.exchange && html`<option value="other" disabled>${form.exchange}</option>`}
          <optgroup label="Exchanges">${options("exchange")}<option value="default">(default exchange)</option></optgroup>
          ${publishers.length > 0 && html`<optgroup label="As this publisher does">${options("publisher")}</optgroup>`}
        </select>
      </label>
      ${field("key", "Routing key", "order.created", [...new Set(keys)])}
    </div>
    <details open=${isOpen} onToggle=${(/** @type {On<HTMLDetailsElement>} */ event) => setOpen(event.currentTarget.open)}>
      <summary>Headers and properties</summary>
      <div class="fields">
        <label class="field wide">Headers
          <textarea id="headers" rows="2" spellcheck=${false} placeholder='NAME=VALUE on each line, or {"attempt": 2}' value=${form.headers}
            onInput=${(/** @type {On<HTMLTextAreaElement>} */ event) => trying.change({ headers: event.currentTarget.value })} />
        </label>
        ${field("expiration", "Expiration", "30s")}${field("priority", "Priority", "0")}${field("user", "User", "")}
      </div>
      <${Tick} checked=${form.mandatory} onValue=${(/** @type {boolean} */ mandatory) => trying.change({ mandatory })}>Mandatory<//>
    </details>
    <${Tick} id="explore" checked=${form.explore} onValue=${(/** @type {boolean} */ explore) => trying.change({ explore })}>Show every fate that it can meet<//>`;
}

/**
 * Orders the steps as a tree, and indents only where it branches.
 * @param {Step[]} steps
 */
function outline(steps) {
  const children = Map.groupBy(steps, (step) => step.parent), rows = [], pending = [{ step: steps[0], depth: 0, isBranch: false }];
  for (let row = pending.pop(); row; row = pending.pop()) {
    rows.push(row);
    const next = children.get(row.step.id) ?? [], isBranch = next.length > 1;
    for (const step of next.toReversed()) pending.push({ step, depth: row.depth + Number(isBranch), isBranch });
  }
  return rows;
}

/** @param {{graph: Graph, trace: Trace, player: ReturnType<typeof usePlayer>, trying: Trying}} props */
function Steps({ graph, trace, player, trying }) {
  const rows = useMemo(() => outline(trace.steps), [trace]);
  const firstVisits = new Set([...Map.groupBy(trace.steps.filter((step) => step.kind === "queue" && step.node >= 0), (step) => step.node).values()].map(([first]) => first));
  return html`
    <div class="player">
      <button id="replay-steps" onClick=${player.play}>Play</button>
      <input id="step" type="range" aria-label="Step" min="1" max=${player.total} value=${player.shown}
        onInput=${(/** @type {On<HTMLInputElement>} */ event) => player.seek(Number(event.currentTarget.value))} />
      <span class="faint">step ${player.shown} of ${player.total}</span>
    </div>
    <ol id="steps">${rows.slice(0, MOST_STEPS_LISTED).map(({ step, depth, isBranch }) => html`
      <li key=${firstVisits.has(step) ? `queue ${step.node}` : step.id} class="${step.tone} ${step.id > player.shown ? "later" : ""} ${isBranch ? "branch" : ""}"
        style=${{ "--depth": Math.min(depth, DEEPEST_INDENT) }}>
        <time>${!trace.form.explore && step.time}</time>
        <div>
          <b>${step.heading}</b>${step.text && html` <span>${step.text}</span>`}
          ${step.notes.map((note) => html`<small>${note}</small>`)}
          ${firstVisits.has(step) && html`<${Acts} node=${graph.nodes[step.node]} trying=${trying} />`}
        </div>
      </li>`)}
    </ol>
    ${rows.length > MOST_STEPS_LISTED && html`<p class="faint">The command shows ${count(rows.length - MOST_STEPS_LISTED, "more step")}.</p>`}`;
}

/**
 * Gives what the explorer takes while a message is being tried.
 * @param {Shown} shown @param {Exploring} exploring @param {Trying} trying
 */
function useWhatIf(shown, exploring, trying) {
  const { graph, selected } = exploring, { form, answer } = trying;
  // Positions on the picture hold only for the version that they were found in.
  const trace = answer?.result?.version === shown.version && answer.result.graph === graph.title ? answer.result : undefined;
  const player = usePlayer(trace), steps = useMemo(() => trace?.steps.slice(0, player.shown) ?? [], [trace, player.shown]);
  const part = useMemo(() => {
    const way = trace && (graph.nodes.length > MOST_AROUND_A_TRACE || isNarrow()) && lightingOfSteps(graph, trace.steps, true);
    return way ? partWith([...way.nodes.visited], [...way.edges]) : undefined;
  }, [trace]);
  return {
    part,
    lighting: useMemo(() => trace && lightingOfSteps(graph, steps, player.shown === player.total), [steps]),
    badges: useMemo(() => badgesOfTrace(graph, steps, trying), [graph, steps, form]),
    /** @param {GraphNode | undefined} node */
    onPick(node) {
      exploring.select(node?.kind === "queue" ? node : undefined);
      if (node?.vhost && node.kind !== "queue") trying.startFrom(node);
    },
    panel: form ? html`
      <h1>What if…</h1>
      <${MessageForm} graph=${graph} publishers=${shown.publishers} form=${form} trying=${trying} />
      ${selected?.kind === "queue" && html`<div id="picked" class="finding"><b>${selected.label}</b><${Acts} node=${selected} trying=${trying} /></div>`}
      <${ActList} form=${form} trying=${trying} />
      <${Notice} tone="error" text=${answer?.error} />
      ${trace && html`
        <div id="outcome"><${Notice} tone=${trace.tone} text=${trace.summary} /></div>
        ${trace.uncertain.map((doubt) => html`<${Notice} tone="warning" title="Uncertain" text=${doubt} />`)}
        <${Steps} graph=${graph} trace=${trace} player=${player} trying=${trying} />
        <${Copy} id="copy-command" label="Copy as a command" text=${trace.command} />
        ${trace.test && html`<${Copy} id="copy-test" label="Copy as a test" text=${trace.test} />`}`}
    ` : html`<p>There is nothing to send a message through.</p>`,
  };
}
