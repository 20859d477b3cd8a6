// The side panel: an overview, the results of a search, or one object.

const LISTED = 30;

/**
 * Shows the first few items, and more on request.
 * @template T
 * @param {{title: string, items: T[], tone?: string, draw(item: T): View}} props
 */
function Section({ title, items, tone = "", draw }) {
  const [shown, setShown] = useState(LISTED);
  return items.length > 0 && html`
    <section>
      <h2 class=${tone}>${title} · ${number(items.length)}</h2>
      <ul>${items.slice(0, shown).map((item) => html`<li>${draw(item)}</li>`)}</ul>
      ${items.length > shown && html`<button onClick=${() => setShown(shown * 10)}>Show more (${number(items.length - shown)} left)</button>`}
    </section>`;
}

/** @param {Exploring} exploring @param {Hit} hit */
function linkTo(exploring, hit) {
  const elsewhere = hit.graph !== exploring.graph && html`<span class="faint"> in vhost ${hit.graph.title}</span>`;
  return html`<button class="link" onClick=${() => exploring.goTo(hit)}>${hit.node.label}</button>${elsewhere}`;
}

/** @param {Finding} finding @param {View} link @param {PanelExtras} extras */
function findingCard(finding, link, { play }) {
  const { witness } = finding;
  return html`
    <div class="finding ${finding.severity}">
      <b>${markText(finding)}</b>
      ${link && html`<div>${link}</div>`}
      ${finding.message}
      ${finding.fix && html`<small>Fix: ${finding.fix}</small>`}
      <small>${finding.place}</small>
      ${play && witness && html`<button class="play" onClick=${() => play(witness)}>Show it happen</button>`}
    </div>`;
}

/**
 * Gives each finding once, with the first object that has it.
 * @param {Graph} graph
 * @returns {{graph: Graph, finding: Finding, node?: GraphNode}[]}
 */
function findingsOf(graph) {
  const all = [...graph.findings.map((finding) => ({ graph, finding })), ...graph.nodes.flatMap((node) => node.findings.map((finding) => ({ graph, finding, node })))];
  return [...Map.groupBy(all, ({ finding }) => finding.id).values()].map(([first]) => first);
}

/** @param {{exploring: Exploring, extras: PanelExtras}} props */
function OverviewPanel({ exploring, extras }) {
  const { graph, graphs } = exploring, kinds = Map.groupBy(graph.nodes, (node) => node.kind);
  const findings = useMemo(() => [graph, ...graphs.filter((other) => other !== graph)].flatMap(findingsOf), [graph, graphs]);
  /** @param {(typeof findings)[0]} entry */
  const card = ({ graph: home, finding, node }) =>
    findingCard(finding, node ? linkTo(exploring, { graph: home, node }) : home !== graph && `in vhost ${home.title}`, extras);
  /** @param {string} title @param {Severity} severity */
  const graded = (title, severity) => html`<${Section} title=${title} items=${findings.filter(({ finding }) => finding.severity === severity)} draw=${card} />`;
  /** @param {GraphNode} node */
  const link = (node) => linkTo(exploring, { graph, node });
  return html`
    <h1>vhost ${graph.title}</h1>
    <p>${[...kinds].map(([kind, nodes]) => count(nodes.length, kind)).join(", ")}</p>
    <p class="faint">Click an object to see its settings, and what its messages can reach. Double-click to draw only that.
      ${graphs.length > 1 && " Findings and search cover every vhost."}</p>
    ${graded("Errors", "error")}${graded("Warnings", "warning")}
    ${["publisher", "exchange", "queue"].map((kind) => html`<${Section} title="${kind}s" items=${kinds.get(kind) ?? []} draw=${link} />`)}
    ${graded("Notes", "info")}
    ${extras.notices?.map((notice) => html`<p class="faint">${notice}</p>`)}`;
}

/** @param {{exploring: Exploring, found: Found, extras: PanelExtras}} props */
function SearchPanel({ exploring, found, extras }) {
  const total = new Set([...found.routed, ...found.named].map((hit) => hit.node)).size, key = exploring.query.trim();
  /** @param {Hit} hit */
  const row = (hit) => html`${linkTo(exploring, hit)}<small>${[hit.node.kind, ...hit.node.facts].join(" · ")}</small>`;
  return html`
    <h1>${total > 0 ? count(total, "result") : "Nothing matches"}</h1>
    ${total > 0 && html`<p class="faint">Enter goes to the first.</p>`}
    <${Section} title=${found.isExact ? "As a key, it reaches" : "Bindings take this key to"} tone="downstream" items=${found.routed} draw=${row} />
    ${!found.isExact && !extras.forKey && html`<p class="faint">To follow it further, use <code>rmqtopo ui</code> or <code>rmqtopo simulate</code>.</p>`}
    ${extras.forKey?.(key)}
    <${Section} title="Has this text" items=${found.named} draw=${row} />`;
}

/** @param {{exploring: Exploring, node: GraphNode, extras: PanelExtras}} props */
function NodePanel({ exploring, node, extras }) {
  const { graph } = exploring;
  /** @param {"upstream" | "downstream"} direction @param {"from" | "to"} near @param {"from" | "to"} far */
  const neighbours = (direction, near, far) => {
    const { nodes, edges } = reach(node, direction), direct = Map.groupBy([...edges].filter((edge) => edge[near] === node), (edge) => edge[far]);
    /** @param {GraphNode} other */
    const row = (other) => html`${linkTo(exploring, { graph, node: other })}
      ${direct.get(other)?.map((edge) => html`<small>${edge.labels.join(edge.kind === "dead-letter" ? " " : "; ")}</small>`)}`;
    return html`<${Section} title=${direction} tone=${direction} items=${[...nodes]} draw=${row} />`;
  };
  return html`
    <small>${node.kind}</small>
    <h1>${node.label}</h1>
    <p class="faint">${node.place || node.facts.join(" · ")}</p>
    ${node.description && html`<p>${node.description}</p>`}
    ${extras.forNode?.(node)}
    <div class="buttons">
      <button id="isolate" onClick=${() => exploring.isolate(node, Infinity)}>Only what is lit</button>
      <button id="neighbours" onClick=${() => exploring.isolate(node, 1)}>Only neighbours</button>
    </div>
    ${node.settings.length > 0 && html`<h2>Effective settings</h2>`}
    <table class="pairs">${node.settings.map(({ name, value, from }) => html`<tr><th>${name}</th><td>${value}${from && html`<small>${from}</small>`}</td></tr>`)}</table>
    <${Section} title="Findings" items=${node.findings} draw=${(/** @type {Finding} */ finding) => findingCard(finding, null, extras)} />
    ${neighbours("upstream", "to", "from")}${neighbours("downstream", "from", "to")}
    ${graph.approximate && html`<p class="faint">There are too many keys here to follow each one, so more may be lit than is reached.</p>`}`;
}

/** @param {{exploring: Exploring, extras: PanelExtras}} props */
function ExploringPanel({ exploring, extras }) {
  const { selected, found } = exploring;
  if (selected) return html`<${NodePanel} key=${selected.key} exploring=${exploring} node=${selected} extras=${extras} />`;
  if (found) return html`<${SearchPanel} exploring=${exploring} found=${found} extras=${extras} />`;
  return html`<${OverviewPanel} exploring=${exploring} extras=${extras} />`;
}
