/** @type {Record<string, string>} */
const ACTION_TONES = { create: "good", update: "warning", replace: "error", delete: "error" };

/** @param {Graph[]} graphs @returns {(change: Change) => Hit | undefined} */
function placeOfChanges(graphs) {
  const hits = new Map(graphs.flatMap((graph) => graph.nodes.map((node) => [JSON.stringify([node.kind, node.vhost, node.name]), { graph, node }])));
  return (change) => hits.get(JSON.stringify([change.kind, change.vhost, change.name]));
}

/** @param {Graph} graph @param {Plan | undefined} plan @returns {Badge[]} */
function badgesOfPlan(graph, plan) {
  const placeOf = placeOfChanges([graph]);
  return [...Map.groupBy(plan?.changes ?? [], (change) => placeOf(change)?.node)].flatMap(([node, changes]) => {
    const own = changes.find((change) => !change.is_binding), loses = changes.some((change) => change.action === "delete");
    const badge = own ? { text: `to ${own.action}`, tone: ACTION_TONES[own.action] } : { text: loses ? "loses a binding" : "gains a binding", tone: loses ? "error" : "good" };
    return node ? [{ node, below: true, ...badge }] : [];
  });
}

/**
 * Colours the lines of a part of the plan by the marks that they start with.
 * @param {{id: string, text: string}} props
 */
function Printed({ id, text }) {
  /** @param {string} line */
  const toneOf = (line) => ({ "-": "error", "!": "error", "+": "good", "?": "warning" })[line.trim()[0]] ?? "";
  return text && html`<div id=${id} class="printed">${text.split("\n").map((line) => (/^\S/.test(line) ? html`<h2>${line}</h2>` : html`<p class=${toneOf(line)}>${line.trim()}</p>`))}</div>`;
}

/** @param {{exploring: Exploring, answer: Answer<Plan> | undefined, again(): void}} props */
function PlanPanel({ exploring, answer, again }) {
  const plan = answer?.result, placeOf = useMemo(() => placeOfChanges(exploring.graphs), [exploring.graphs]);
  const severalVhosts = new Set(plan?.changes.map((change) => change.vhost)).size > 1 || exploring.graphs.length > 1;
  /** @param {Change} change */
  const card = (change) => {
    const hit = placeOf(change);
    return html`
      <div class="change ${ACTION_TONES[change.action]}">
        <b>${change.action}</b> ${hit ? html`<button class="link" onClick=${() => exploring.goTo(hit)}>${change.subject}</button>` : change.subject}
        ${severalVhosts && html`<span class="faint"> in vhost ${change.vhost}</span>`}
        ${change.fields.map((line) => html`<small>${line}</small>`)}
        ${change.hazards.map(({ text, blocks }) => html`<div class="finding hazard ${blocks ? "error" : "warning"}">${text}</div>`)}
      </div>`;
  };
  const isBlocked = plan?.changes.some((change) => change.hazards.some((hazard) => hazard.blocks));
  const byHazard = Map.groupBy(plan?.changes ?? [], (change) => change.hazards.length > 0);
  return html`
    <div class="heading-row"><h1>Pending plan</h1><button id="plan-again" onClick=${again}>Plan again</button></div>
    <p class="faint">What <code>rmqtopo apply</code> would do. The console never applies it.</p>
    ${!answer && html`<p role="status">Comparing the file with the broker…</p>`}
    <${Notice} tone="error" text=${answer?.error} />
    ${plan && html`
      <${Notice} tone="error" text=${plan.fences} />
      <div id="plan-summary"><${Notice} tone=${isBlocked || plan.loses_routes ? "error" : plan.changes.length > 0 ? "warning" : "good"} text=${plan.summary} /></div>
      <${Section} title="Changes with hazards" items=${byHazard.get(true) ?? []} draw=${card} />
      <${Printed} id="routing" text=${plan.routing} />
      <${Section} title="Changes" items=${byHazard.get(false) ?? []} draw=${card} />
      ${plan.lint && html`<h2>Lint</h2><pre>${plan.lint}</pre>`}
      ${plan.rest && html`<h2>Also</h2><pre>${plan.rest}</pre>`}`}`;
}
