/**
 * Looks for the text in every vhost: as a routing key, and in names and rules.
 * @param {Graph[]} graphs The open one comes first.
 * @param {string} text
 * @returns {Found}
 */
function find(graphs, text) {
  /** @type {Found} */
  const found = { routed: [], isExact: true, named: [], edges: new Set(), passed: new Set() };
  const lower = text.toLowerCase();
  /** @param {string} label */
  const has = (label) => label.toLowerCase().includes(lower);
  for (const graph of graphs) {
    const ends = graph.keys.has(text) ? endsOfNamedKey(valueAt(graph.keys, text), found) : endsOfBindings(graph, text, found);
    // Part of a key is looked for only in text that is no key, or it would light what the key does not reach.
    const spelt = ends.length > 0 || graph.keys.has(text) ? [] : graph.edges.filter((edge) => edge.labels.some(has));
    const senders = graph.edges.filter((edge) => edge.kind === "publish" && edge.labels.includes(text));
    for (const edge of senders) found.edges.add(edge);
    const named = new Set([
      ...graph.nodes.filter((node) => node.label.toLowerCase() === lower),
      ...graph.nodes.filter((node) => has(node.label) || node.findings.some((finding) => has(finding.rule))),
      ...[...senders, ...spelt].map((edge) => (edge.kind === "binding" ? edge.to : edge.from)),
    ]);
    found.routed = found.routed.concat([...new Set(ends)].map((node) => ({ graph, node })));
    found.named = found.named.concat([...named].map((node) => ({ graph, node })));
  }
  return found;
}

/** @param {State[]} starts @param {Found} found */
function endsOfNamedKey(starts, found) {
  const { nodes, edges } = follow(starts, "downstream", (state) => state.node.kind !== "queue");
  for (const edge of edges) {
    found.edges.add(edge);
    found.passed.add(edge.from).add(edge.to);
  }
  return [...nodes].filter((node) => node.kind === "queue");
}

/**
 * For any other key, the data tells only which bindings take it. One that takes every key
 * would make a hit of any word, so it counts only for text with a dot in it.
 * @param {Graph} graph @param {string} key @param {Found} found
 */
function endsOfBindings(graph, key, found) {
  /** @param {string} pattern */
  const takes = (pattern) => new RegExp(pattern).test(`.${key}`) && (key.includes(".") || !new RegExp(pattern).test(".\0"));
  const edges = /[*#]/.test(key) ? [] : graph.edges.filter((edge) => edge.patterns.some(takes));
  for (const edge of edges) {
    found.edges.add(edge);
    found.passed.add(edge.from);
    found.isExact = false;
  }
  return edges.map((edge) => edge.to);
}

/** @param {Found} found @returns {Lighting} */
function lightingOfSearch({ routed, named, passed, edges }) {
  return { nodes: { upstream: passed, downstream: new Set(routed.map((hit) => hit.node)), match: new Set(named.map((hit) => hit.node)) }, edges };
}

/**
 * An object of just that name comes before where a key of that name goes.
 * @param {Found} found @param {string} text
 * @returns {Hit | undefined}
 */
const firstHit = ({ routed, named }, text) => named.find((hit) => hit.node.label === text) ?? routed[0] ?? named[0];
