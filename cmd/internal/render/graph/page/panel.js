// The side panel: an overview, the results of a search, or one object. Each takes the actions
// that its links and buttons call.

const LISTED = 30;

// list shows the first few items, and more on request.
function list(items, render) {
  const element = html("ul", {});
  const extend = (from, to) => {
    fill(element, {}, items.slice(from, to).map((item) => html("li", {}, render(item))));
    if (items.length <= to) return;
    const more = html("li", {}, html("button", { click: () => { more.remove(); extend(to, to * 10); } }, `Show more (${items.length - to} left)`));
    element.append(more);
  };
  extend(0, LISTED);
  return element;
}

const nodeLink = (node, actions) => html("button", { class: "link", click: () => actions.goTo(node) }, node.label);

function section(title, items, render, className = "") {
  return items.length > 0 && html("section", {}, html("h2", { class: className }, `${title} · ${items.length}`), list(items, render));
}

function findingCard(finding, link) {
  return html("div", { class: `finding ${finding.severity}` },
    html("b", {}, markText(finding)), link && html("div", {}, link), finding.message,
    finding.fix && html("small", {}, `Fix: ${finding.fix}`), html("small", {}, finding.place));
}

function overviewPanel(graph, actions) {
  const kinds = groupBy(graph.nodes, (node) => node.kind);
  const findings = [...graph.findings.map((finding) => ({ finding })), ...graph.nodes.flatMap((node) => node.findings.map((finding) => ({ finding, node })))];
  const distinct = [...groupBy(findings, ({ finding }) => finding.id).values()].map(([first]) => first);
  const severities = groupBy(distinct, ({ finding }) => finding.severity);
  const findingsOf = (title, severity) => section(title, severities.get(severity) ?? [], ({ finding, node }) => findingCard(finding, node && nodeLink(node, actions)));
  return [
    html("h1", {}, `vhost ${graph.title}`),
    html("p", {}, [...kinds].map(([kind, nodes]) => count(nodes.length, kind)).join(", ")),
    html("p", { class: "faint" }, "Click an object to see its settings and what is upstream and downstream; double-click to draw only that. Drag to pan, scroll to zoom."),
    findingsOf("Errors", "error"), findingsOf("Warnings", "warning"),
    section("Exchanges", kinds.get("exchange") ?? [], (node) => nodeLink(node, actions)),
    findingsOf("Notes", "info"),
  ];
}

function searchPanel(matches, actions) {
  return [
    html("h1", {}, matches.length ? count(matches.length, "result") : "Nothing matches"),
    matches.length > 0 && html("p", { class: "faint" }, "Enter goes to the first."),
    list(matches, (node) => [nodeLink(node, actions), html("small", {}, [node.kind, ...node.facts].join(" · "))]),
  ];
}

function nodePanel(node, up, down, actions) {
  const neighbours = (direction, { nodes, edges }, near, far) => {
    const direct = groupBy([...edges].filter((edge) => edge[near] === node), (edge) => edge[far]);
    return section(direction, [...nodes], (other) => [
      nodeLink(other, actions),
      (direct.get(other) ?? []).map((edge) => html("small", {}, edge.labels.join(edge.kind === "dead-letter" ? " " : "; "))),
    ], direction);
  };
  return [
    html("small", {}, node.kind),
    html("h1", {}, node.label),
    html("p", { class: "faint" }, node.place ?? node.facts.join(" · ")),
    node.description && html("p", {}, node.description),
    html("button", { id: "isolate", click: () => actions.isolate(node, Infinity) }, "Only what is lit"), " ",
    html("button", { id: "neighbours", click: () => actions.isolate(node, 1) }, "Only neighbours"),
    node.settings.length > 0 && html("h2", {}, "Effective settings"),
    html("table", {}, node.settings.map(({ name, value, from }) => html("tr", {}, html("th", {}, name), html("td", {}, value, from && html("small", {}, from))))),
    section("Findings", node.findings, (finding) => findingCard(finding)),
    neighbours("upstream", up, "to", "from"),
    neighbours("downstream", down, "from", "to"),
  ];
}
