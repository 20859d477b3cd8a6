// Drawn line by line, a large vhost is one column of queues under a knot of edges. So the edges
// that tie it together are folded into tags, and it falls into parts that can be read.

// These are counts of edges at one exchange, and of nodes in one part.
const SHARED_ABOVE = 6, CROWD_ABOVE = 16, TALL_ABOVE = 50;

/** @param {GraphEdge} edge */
const isAside = (edge) => edge.kind === "dead-letter" || edge.kind === "alternate";
/** @param {number} size @param {GraphEdge[]} edges @param {(edge: GraphEdge) => GraphNode | string} keyOf */
const groupsAbove = (size, edges, keyOf) => [...Map.groupBy(edges, keyOf).values()].filter((group) => group.length > size);

/**
 * A part's crowds are the bindings of an exchange to many queues that have no other line.
 * @param {GraphNode[]} nodes @param {GraphEdge[]} edges @param {(node: GraphNode) => boolean} isLeaf
 * @returns {FoldedPart}
 */
function partOf(nodes, edges, isLeaf) {
  const crowds = groupsAbove(CROWD_ABOVE, edges.filter((edge) => edge.kind === "binding" && isLeaf(edge.to)), (edge) => edge.from);
  return { nodes, edges, crowds };
}

/** @param {GraphNode[]} nodes @param {GraphEdge[]} edges */
function connectedParts(nodes, edges) {
  /** @type {Map<GraphNode, GraphNode[]>} */
  const neighbours = new Map(nodes.map((node) => [node, []]));
  for (const { from, to } of edges) {
    valueAt(neighbours, from).push(to);
    valueAt(neighbours, to).push(from);
  }
  /** @type {Map<GraphNode, GraphNode>} */
  const firstOf = new Map();
  for (const node of nodes) {
    if (firstOf.has(node)) continue;
    const members = new Set([node]);
    for (const member of members) {
      firstOf.set(member, node);
      for (const neighbour of valueAt(neighbours, member)) members.add(neighbour);
    }
  }
  const edgesOf = Map.groupBy(edges, (edge) => firstOf.get(edge.from));
  return [...Map.groupBy(nodes, (node) => firstOf.get(node))]
    .map(([first, members]) => partOf(members, edgesOf.get(first) ?? [], (node) => valueAt(neighbours, node).length === 1));
}

/**
 * Each of these picks the edges to fold in a part that is still too tall, the gentlest first.
 * @type {((part: FoldedPart) => GraphEdge[])[]}
 */
const FOLDS = [
  // All but the first binding of each queue.
  ({ edges }) => groupsAbove(1, edges.filter((edge) => edge.kind === "binding" && edge.to.kind === "queue"), (edge) => edge.to).flatMap((group) => group.slice(1)),
  // Wide fans that are not crowds.
  ({ edges, crowds }) => {
    const crowded = new Set(crowds.flat());
    return groupsAbove(CROWD_ABOVE, edges.filter((edge) => !crowded.has(edge)), (edge) => edge.from).flat();
  },
  // Publishers.
  ({ edges }) => edges.filter((edge) => edge.kind === "publish"),
];

/**
 * Returns the edges to show as tags, and the parts that the rest make, in reading order.
 * @param {GraphNode[]} nodes @param {GraphEdge[]} edges @param {GraphEdge[]} cut These are folded in any case.
 */
function fold(nodes, edges, cut) {
  const shared = groupsAbove(SHARED_ABOVE, edges.filter(isAside), (edge) => `${edge.kind} ${edge.to.id}`).flat();
  const folded = new Set([...shared, ...cut, ...edges.filter((edge) => edge.from === edge.to)]);
  /** @param {Part} part */
  const split = (part) => connectedParts(part.nodes, part.edges.filter((edge) => !folded.has(edge)));
  let parts = split({ nodes, edges });
  for (const pick of FOLDS) {
    parts = parts.flatMap((part) => {
      if (part.nodes.length - part.crowds.flat().length <= TALL_ABOVE) return [part];
      for (const edge of pick(part)) folded.add(edge);
      return split(part);
    });
  }
  const catchers = new Set(shared.map((edge) => edge.to));
  /** @param {Part} part */
  const rank = (part) => (part.nodes.some((node) => catchers.has(node)) ? 1 : part.edges.length || part.nodes[0].kind !== "queue" ? 0 : 2);
  return { folded: [...folded], parts: parts.sort((a, b) => rank(a) - rank(b)) };
}
