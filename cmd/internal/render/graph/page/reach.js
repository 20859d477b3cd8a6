// link turns the data's positions into references, and joins nodes and routes by arcs as
// focus.go does: an edge with a route goes on only along that route's edges.
function link(graph) {
  for (const list of ["nodes", "edges", "routes", "findings"]) graph[list] ??= [];
  graph.nodes.forEach((node, id) => {
    for (const list of ["facts", "marks", "settings", "findings"]) node[list] ??= [];
    Object.assign(node, { id, downstream: [], upstream: [], routes: [] });
  });
  for (const route of graph.routes) {
    Object.assign(route, { downstream: [], upstream: [] });
    graph.nodes[route.exchange].routes.push(route);
  }
  const join = (tail, edge) => {
    const head = edge.route ?? edge.to;
    tail.downstream.push({ edge, vertex: head });
    head.upstream.push({ edge, vertex: tail });
  };
  graph.edges.forEach((edge, id) => {
    Object.assign(edge, { id, from: graph.nodes[edge.from], to: graph.nodes[edge.to], route: graph.routes[edge.route] });
    edge.labels ??= [];
    join(edge.from, edge);
  });
  for (const route of graph.routes) for (const id of route.edges ?? []) join(route, graph.edges[id]);
  return graph;
}

// reach gives what lies "upstream" or "downstream" of a node, nearest first.
function reach(start, direction, depth = Infinity) {
  const nodes = new Set(), edges = new Set();
  const distances = new Map([start, ...start.routes].map((vertex) => [vertex, 0]));
  for (const [vertex, distance] of distances) {
    if (distance === depth) break;
    for (const arc of vertex[direction]) {
      edges.add(arc.edge);
      nodes.add(direction === "downstream" ? arc.edge.to : arc.edge.from);
      if (!distances.has(arc.vertex)) distances.set(arc.vertex, distance + 1);
    }
  }
  nodes.delete(start);
  return { nodes, edges };
}

// around gives a node with all that lies either way, as a part of the graph to draw.
function around(node, depth) {
  const up = reach(node, "upstream", depth), down = reach(node, "downstream", depth);
  const inOrder = (items) => [...new Set(items)].sort((a, b) => a.id - b.id);
  return { nodes: inOrder([node, ...up.nodes, ...down.nodes]), edges: inOrder([...up.edges, ...down.edges]) };
}
