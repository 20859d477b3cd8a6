// What reaches what is worked out in reach.go. Here its arcs are only followed.

/**
 * Turns the data's positions into references.
 * @param {GraphData} data
 * @returns {Graph}
 */
function graphOf(data) {
  /** @type {GraphNode[]} */
  const nodes = data.nodes.map((node, id) => ({
    short: node.label, dashed: false, description: "", place: "", facts: [], marks: [], settings: [], findings: [], ...node,
    id, key: JSON.stringify([node.kind, node.vhost || node.facts, node.name]), starts: [], states: [], edgeCount: 0,
  }));
  const edges = (data.edges ?? []).map((edge, id) => ({ labels: [], short: edge.labels ?? [], patterns: [], ...edge, id, from: nodes[edge.from], to: nodes[edge.to] }));
  for (const edge of edges) for (const end of [edge.from, edge.to]) end.edgeCount++;
  /** @type {State[]} */
  const states = data.states.map((state) => ({ node: nodes[state.node], downstream: [], upstream: [] }));
  states.forEach((state, i) => {
    state.node.states.push(state);
    for (const [edge, to] of data.states[i].arcs ?? []) {
      state.downstream.push({ edge: edges[edge], state: states[to] });
      states[to].upstream.push({ edge: edges[edge], state });
    }
  });
  for (const node of nodes) node.starts = (data.nodes[node.id].starts ?? []).map((i) => states[i]);
  const keys = new Map((data.keys ?? []).map(({ key, starts }) => [key, starts.map((i) => states[i])]));
  return { title: data.title, vhosts: data.vhosts, approximate: data.approximate ?? false, findings: data.findings ?? [], nodes, edges, keys };
}

/**
 * Gives what the arcs lead to, nearest first.
 * @param {State[]} starts
 * @param {"upstream" | "downstream"} direction
 * @param {(state: State, distance: number) => boolean} goesOn
 * @returns {Reach}
 */
function follow(starts, direction, goesOn) {
  /** @type {Reach} */
  const reached = { nodes: new Set(), edges: new Set() };
  const distances = new Map(starts.map((state) => [state, 0]));
  for (const [state, distance] of distances) {
    for (const arc of goesOn(state, distance) ? state[direction] : []) {
      reached.edges.add(arc.edge);
      reached.nodes.add(arc.state.node);
      if (!distances.has(arc.state)) distances.set(arc.state, distance + 1);
    }
  }
  return reached;
}

/** @param {GraphNode} node @param {"upstream" | "downstream"} direction */
function reach(node, direction, depth = Infinity) {
  const reached = follow(direction === "downstream" ? node.starts : node.states, direction, (_, distance) => distance < depth);
  reached.nodes.delete(node);
  return reached;
}

/**
 * Gives a node with all that lies either way, as a part of the graph to draw.
 * @param {GraphNode} node @param {number} depth
 * @returns {Part}
 */
function around(node, depth) {
  const up = reach(node, "upstream", depth), down = reach(node, "downstream", depth);
  return partWith([node, ...up.nodes, ...down.nodes], [...up.edges, ...down.edges]);
}

/** @param {GraphNode[]} nodes @param {GraphEdge[]} edges @returns {Part} */
function partWith(nodes, edges) {
  return { nodes: [...new Set(nodes)].sort((a, b) => a.id - b.id), edges: [...new Set(edges)].sort((a, b) => a.id - b.id) };
}

/** @param {GraphNode} node @returns {Lighting} */
function lightingAround(node) {
  const up = reach(node, "upstream"), down = reach(node, "downstream");
  return { nodes: { upstream: up.nodes, downstream: down.nodes, selected: new Set([node]) }, edges: new Set([...up.edges, ...down.edges]) };
}
