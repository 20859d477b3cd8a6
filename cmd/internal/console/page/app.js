// How long the page waits between two looks at each of these.
const FILE_PAUSE = 700, BROKER_PAUSE = 2500, PLAN_PAUSE = 30_000;

/** @type {Shown} */
const NOTHING_SHOWN = { version: 0, graphs: [], publishers: [], notices: [] };

/** Keeps the last good picture, whatever the latest answer says. */
function useTopology() {
  const [shown, setShown] = useState(NOTHING_SHOWN);
  /** @type {Answer<TopologyAnswer> | undefined} */
  const answer = usePolling(`topology?have=${shown.version}`, FILE_PAUSE);
  useLayoutEffect(() => {
    const { picture, version = 0 } = answer?.result ?? {};
    if (picture) setShown({ ...picture, version, graphs: picture.graphs.map(graphOf) });
  }, [answer]);
  return { shown, answer };
}

/** @param {Graph} graph @param {QueueLoad[]} loads @returns {Badge[]} */
function badgesOfLoad(graph, loads) {
  const byName = new Map(loads.map((load) => [JSON.stringify(["queue", load.vhost, load.name]), load]));
  return graph.nodes.flatMap((node) => {
    const load = byName.get(node.key);
    if (!load) return [];
    const text = [load.messages === 0 ? "empty" : count(load.messages, "message"), load.consumers && count(load.consumers, "consumer")].filter(Boolean).join(" · ");
    return [{ node, text, tone: load.messages === 0 ? "quiet" : load.consumers === 0 ? "warning" : "" }];
  });
}

/** @param {{broker: BrokerAnswer | undefined}} props */
function BrokerState({ broker }) {
  if (!broker) return null;
  const text = { none: "No broker", up: `RabbitMQ ${broker.version}`, down: "Broker unavailable" }[broker.state];
  return html`
    <span id="broker" class="state ${{ none: "", up: "good", down: "error" }[broker.state]}" title=${broker.address}>${text}</span>
    ${broker.state !== "none" && html`<span id="mode" class="state ${broker.allow_writes ? "warning" : ""}">${broker.allow_writes ? "Writes allowed" : "Read-only"}</span>`}`;
}

/** @param {{topology: Answer<TopologyAnswer> | undefined, broker: BrokerAnswer | undefined, hasPicture: boolean}} props */
function Banners({ topology, broker, hasPicture }) {
  const { source = "", problems = "" } = topology?.result ?? {}, isDown = broker?.state === "down";
  const unreadable = source ? `${source} cannot be read.${hasPicture ? " The picture is the last good one." : ""}` : "The broker's topology cannot be read.";
  return html`
    <div id="banners">
      <${Notice} tone="error" text=${topology?.error} />
      <${Notice} tone=${isDown ? "error" : "warning"} title=${isDown && `The broker at ${broker.address} cannot be used. The page keeps trying.`} text=${broker?.problem} />
      ${problems && (source || !isDown) && html`<div id="problems" class="finding error" role="alert"><b>${unreadable}</b><pre>${problems}</pre></div>`}
    </div>`;
}

/**
 * A job that went on after its page was loaded again, or left.
 * @param {{job: Job}} props
 */
function StrayJob({ job }) {
  const [isDismissed, setDismissed] = useState(false);
  const dismiss = () => {
    followedJobs.add(job.id);
    setDismissed(true);
  };
  if (job.running) {
    return html`
      <div id="stray" class="finding warning" role="status">
        Still running: ${job.title}, at ${number(job.examined)} of ${number(job.ready)}. <button onClick=${() => ask(`jobs/${job.id}/stop`, {})}>Stop</button>
      </div>`;
  }
  return !isDismissed && html`
    <div id="stray" class="finding ${job.error ? "error" : "good"}" role="status">
      ${job.error ? "Stopped" : "Finished"}: ${job.title}, with ${number(job.picked)} of ${count(job.ready, "message")}. ${job.error}
      ${" "}<button onClick=${dismiss}>Dismiss</button>
      <${Notes} notes=${job.notes} />
    </div>`;
}

/** @param {{what: string}} props */
const NeedsBroker = ({ what }) => html`<p class="empty">To see ${what}, name a broker: <code>rmqtopo ui --url http://localhost:15672</code></p>`;

function Console() {
  const [address, go] = useAddress(), view = address.get("view") ?? "topology";
  const { shown, answer: topology } = useTopology(), exploring = useExploring(shown.graphs), { graph } = exploring;
  /** @type {BrokerAnswer | undefined} */
  const broker = usePolling(`broker?${new URLSearchParams(graph.vhosts.map((vhost) => ["vhost", vhost]))}`, BROKER_PAUSE)?.result;
  const isUp = broker?.state === "up", hasFile = Boolean(topology?.result?.source), [planned, setPlanned] = useState(0);
  // The query only makes the path a new one when the plan may be.
  const planPath = `plan?${new URLSearchParams({ after: [shown.version, planned, Boolean(topology?.result?.problems)].join() })}`;
  /** @type {Answer<Plan> | undefined} */
  const plan = usePolling(isUp && hasFile ? planPath : undefined, PLAN_PAUSE);
  /** @type {Answer<DeadLettersAnswer> | undefined} */
  const dead = usePolling(broker && broker.state !== "none" ? `dead-letters?${isUp}${view === "dead"}` : undefined, view === "dead" ? BROKER_PAUSE : PLAN_PAUSE);

  const trying = useTrying(shown, graph, view === "try"), whatIf = useWhatIf(shown, exploring, trying);
  const badges = useMemo(() => [...badgesOfLoad(graph, broker?.queues ?? []), ...badgesOfPlan(graph, plan?.result)], [graph, JSON.stringify(broker?.queues), plan]);
  /** @param {QueueName} queue */
  const openQueue = ({ vhost, name }) => go({ view: "dead", in: vhost, queue: name });
  /** @param {() => void} begin @param {string} [vhost] */
  const tryOut = (begin, vhost) => {
    begin();
    exploring.clear();
    go({ view: "try", vhost: shown.graphs.find(({ vhosts }) => vhosts.includes(vhost ?? ""))?.title ?? graph.title });
  };
  /** @type {PanelExtras} */
  const extras = {
    notices: shown.notices,
    play: (witness) => tryOut(() => trying.play(witness), witness[0].replace("--vhost=", "")),
    forKey(key) {
      const entry = [...(exploring.found?.edges ?? [])].find((edge) => edge.from.kind === "exchange" && graph.edges[edge.id] === edge)?.from;
      return html`<div class="buttons"><button id="try-key" onClick=${() => tryOut(() => trying.change({ key, ...(entry && { vhost: entry.vhost, exchange: entry.name }) }))}>Try a message with this key</button></div>`;
    },
    forNode: (node) => node.vhost && html`
      <div class="buttons">
        <button id="try-node" class="primary" onClick=${() => tryOut(() => trying.startFrom(node))}>Try a message</button>
        ${isUp && node.kind === "queue" && html`<button id="open-queue" onClick=${() => openQueue(node)}>Its messages</button>`}
        <span class="faint">${badges.filter((badge) => badge.node === node).map((badge) => badge.text).join(" · ")}</span>
      </div>`,
  };

  const waiting = dead?.result?.queues.reduce((sum, queue) => sum + (queue.messages ?? 0), 0);
  const tabs = /** @type {const} */ ([["topology", "Topology", 0], ["try", "What if", 0], ["plan", "Plan", plan?.result?.changes.length], ["dead", "Dead letters", waiting]]);
  const planPanel = broker?.state === "none" ? html`<${NeedsBroker} what="what apply would change" />`
    : !hasFile ? html`<p class="empty">There is no file to compare with the broker. <code>rmqtopo import</code> writes one.</p>`
    : html`<${PlanPanel} exploring=${exploring} answer=${plan} again=${() => setPlanned(planned + 1)} />`;
  /** @param {string} name */
  const showView = (name) => {
    // A search's results would cover the view's own panel.
    if (exploring.query) exploring.search("");
    go({ view: name });
  };
  const latest = broker?.latest;
  const chosen = address.has("queue") ? { vhost: address.get("in") ?? "/", name: address.get("queue") ?? "" } : undefined;
  return html`
    <header>
      <strong>rmqtopo</strong>
      <nav>${tabs.map(([name, label, figure]) => html`
        <button id="view-${name}" aria-current=${view === name} onClick=${() => showView(name)}>${label}${Boolean(figure) && html` <i>${number(figure ?? 0)}</i>`}</button>`)}
      </nav>
      <span class="source">${topology?.result && (topology.result.source || "the broker's own topology")}</span>
      <${BrokerState} broker=${broker} />
    </header>
    <${Banners} topology=${topology} broker=${broker} hasPicture=${shown.version > 0} />
    ${latest && (!followedJobs.has(latest.id) || (latest.running && view !== "dead")) && html`<${StrayJob} key=${latest.id} job=${latest} />`}
    ${view === "dead" && broker?.state === "none" && html`<${NeedsBroker} what="dead letters" />`}
    ${broker && broker.state !== "none" && html`
      <div class="view" hidden=${view !== "dead"}><${DeadLetters} answer=${dead} chosen=${chosen} allowWrites=${broker.allow_writes} choose=${openQueue} /></div>`}
    ${view !== "dead" && shown.version > 0 && shown.graphs.length === 0 && html`<p class="empty">There is no exchange or queue to draw.</p>`}
    ${view !== "dead" && shown.graphs.length > 0 && html`
      <${Explorer} exploring=${exploring} extras=${extras} badges=${badges} wide=${view !== "topology"} ...${view === "try" ? whatIf : {}}>
        ${view === "try" ? whatIf.panel : view === "plan" && planPanel}
      <//>`}`;
}

preact.render(html`<${Console} />`, byId("app"));
