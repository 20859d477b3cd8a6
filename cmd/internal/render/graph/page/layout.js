// Each connected part that fold.js leaves is laid out by wires.js, and the parts are then packed.

const MOST_TAGS = 4;
// Past this many nodes a picture is never turned to run downward, as it would only be wider.
const MOST_TURNED = 40;
// A part is broken into rows past this many pixels, and this many times its height.
const LONG_ABOVE = 5000, THIN_ABOVE = 8;
const LINE = 14, TAG = 17, GAP = 18, PART_GAP = 56, STUB = 36, HEADING = 40;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
/** @param {string} text */
function textWidth(text, font = "11px") {
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/**
 * Is for remarks. Names and keys come shortened, so that they still differ.
 * @param {string} text
 */
function clip(text, longest = 52) {
  const characters = [...text];
  return characters.length <= longest ? text : characters.slice(0, longest - 1).join("") + "…";
}

/** @param {Mark} mark */
const markText = (mark) => `${mark.severity}: ${mark.rule}`;

/** @param {GraphNode} node @returns {Box} */
function boxOf(node) {
  const lines = [...node.facts.map((fact) => clip(fact)), ...node.marks.map(markText)];
  const width = largest([textWidth(node.short, "600 13px"), ...lines.map((line) => textWidth(line))]);
  const height = 32 + LINE * lines.length;
  return { node, tags: [], x: 0, y: 0, width: Math.max(width, 48) + (node.kind === "queue" ? 26 : 44), height, outerHeight: height };
}

/** @param {Frame[]} boxes @returns {Area} */
function boundsOf(boxes) {
  const x = Math.min(...boxes.map((box) => box.x)), y = Math.min(...boxes.map((box) => box.y));
  return { x, y, width: largest(boxes.map((box) => box.x + box.width - x)), height: largest(boxes.map((box) => box.y + box.outerHeight - y)) };
}

/** @param {GraphEdge[]} edges @param {string[]} labels @returns {Wire} */
function wireOf(edges, labels) {
  const lines = labels.length > 4 ? [...labels.slice(0, 3), `and ${labels.length - 3} more`] : labels;
  const width = lines.length ? largest(lines.map((line) => textWidth(line))) + 8 : 0;
  return { edges, lines, width, height: LINE * lines.length, points: [], label: { x: 0, y: 0 } };
}

/**
 * Hangs each folded edge under both of its ends: by name at the one, and counted at the busy one.
 * @param {GraphEdge[]} folded @param {Map<GraphNode, Box>} boxOfNode
 */
function addTags(folded, boxOfNode) {
  /** @type {(node: GraphNode, edges: GraphEdge[], incoming: boolean, text: string, target: GraphNode) => void} */
  const tag = (node, edges, incoming, text, target) => {
    const box = valueAt(boxOfNode, node);
    box.tags.push({ kind: edges[0].kind, edges, incoming, text, target });
    box.outerHeight += TAG;
    box.width = Math.max(box.width, textWidth(text) + 36);
  };
  /** @param {GraphEdge} edge */
  const isLoop = (edge) => edge.from === edge.to;
  for (const [node, edges] of Map.groupBy(folded.filter((edge) => !isAside(edge)), (edge) => edge.to)) {
    const named = edges.length > MOST_TAGS ? MOST_TAGS - 1 : MOST_TAGS;
    for (const edge of edges.slice(0, named)) {
      tag(node, [edge], true, [isLoop(edge) ? "itself" : edge.from.short, clip(edge.short.join(", "), 45)].filter(Boolean).join(": "), edge.from);
    }
    if (edges.length > named) tag(node, edges.slice(named), true, `and ${edges.length - named} more`, node);
  }
  for (const [node, edges] of Map.groupBy(folded.filter((edge) => !isAside(edge) && !isLoop(edge)), (edge) => edge.from)) {
    tag(node, edges, false, edges.length === 1 ? edges[0].to.short : `to ${edges.length} others`, edges.length === 1 ? edges[0].to : node);
  }
  for (const crowd of Map.groupBy(folded.filter(isAside), (edge) => `${edge.kind} ${edge.to.id}`).values()) {
    const [{ from, to }] = crowd;
    if (crowd.length > 1) tag(to, crowd, true, `from ${count(crowd.length, from.kind)}`, to);
    for (const edge of crowd) tag(edge.from, [edge], false, [isLoop(edge) ? "itself" : to.short, ...edge.short.slice(1)].join(" "), to);
  }
}

/**
 * Sets a crowd in columns. Each member keeps its keys, on a short arrow of its own.
 * @param {GraphEdge[]} crowd @param {Map<GraphNode, Box>} boxOfNode
 */
function blockOf(crowd, boxOfNode) {
  const cells = crowd.map((edge) => ({ box: valueAt(boxOfNode, edge.to), wire: wireOf([edge], edge.short) }));
  const lead = largest(cells.map(({ wire }) => wire.width)) + STUB;
  const width = largest(cells.map(({ box }) => box.width));
  const pitch = largest(cells.map(({ box, wire }) => Math.max(box.outerHeight, wire.height))) + GAP;
  const columns = Math.max(1, Math.round(Math.sqrt((1.3 * cells.length * pitch) / (lead + width + 2 * GAP))));
  const rows = Math.ceil(cells.length / columns), height = HEADING + rows * pitch;
  /** @type {Block} */
  const block = {
    crowd, x: 0, y: 0, width: columns * (lead + width + 2 * GAP), height, outerHeight: height, wires: cells.map(({ wire }) => wire),
    placeCells: () => cells.forEach(({ box, wire }, i) => {
      const left = block.x + GAP + Math.floor(i / rows) * (lead + width + 2 * GAP);
      Object.assign(box, { width, x: left + lead, y: block.y + HEADING + (i % rows) * pitch });
      const y = box.y + box.height / 2;
      Object.assign(wire, { points: [{ x: left, y }, { x: box.x, y }], label: { x: left + lead / 2 - 4, y } });
    }),
  };
  return block;
}

/** @param {FoldedPart} part @param {Map<GraphNode, Box>} boxOfNode @param {boolean} downward */
function layOutPart(part, boxOfNode, downward) {
  const blocks = part.crowds.map((crowd) => blockOf(crowd, boxOfNode));
  const inBlock = new Set(part.crowds.flat().map((edge) => edge.to));
  const boxes = part.nodes.filter((node) => !inBlock.has(node)).map((node) => valueAt(boxOfNode, node));
  const queues = boxes.filter((box) => box.node.kind === "queue");
  const queueWidth = downward ? 130 : Math.min(240, largest(queues.map((box) => box.width)));
  for (const box of queues) box.width = Math.max(box.width, queueWidth);
  const spans = [
    ...part.edges.filter((edge) => !inBlock.has(edge.to))
      .map((edge) => ({ wire: wireOf([edge], edge.short), tail: valueAt(boxOfNode, edge.from), head: valueAt(boxOfNode, edge.to) })),
    ...blocks.map((block) => ({ wire: wireOf(block.crowd, []), tail: valueAt(boxOfNode, block.crowd[0].from), head: block })),
  ];
  const size = downward ? placeDownward(boxes, spans) : placeRightward([...boxes, ...blocks], spans, Math.min(44 + 2 * spans.length, 400));
  for (const block of blocks) block.placeCells();
  const wires = [...spans.map(({ wire }) => wire), ...blocks.flatMap((block) => block.wires)];
  return { ...size, blocks, boxes: part.nodes.map((node) => valueAt(boxOfNode, node)), wires };
}

/**
 * Stacks the parts in columns no taller than limit.
 * @param {Size[]} parts @param {number} limit
 */
function pack(parts, limit) {
  let x = 0, y = 0, width = 0, height = 0;
  const corners = parts.map((part) => {
    if (y > 0 && y + part.height > limit) [x, y] = [width + 1.5 * PART_GAP, 0];
    const corner = { x, y };
    width = Math.max(width, x + part.width);
    height = Math.max(height, y + part.height);
    y += part.height + Math.min(GAP + part.height / 8, PART_GAP);
    return corner;
  });
  return { corners, width, height };
}

/** @param {Size} size @param {Size} window */
const scaleIn = (size, window) => Math.min(window.width / size.width, window.height / size.height);

/**
 * Finds where to break a long, thin part into rows, as a line of text is broken.
 * @param {Size & {wires: Wire[]}} part @param {Map<GraphNode, Box>} boxOfNode @param {Size} window
 */
function rowBreaks({ width, height, wires }, boxOfNode, window) {
  if (width < LONG_ABOVE || width < THIN_ABOVE * height) return [];
  const rowWidth = Math.max(LONG_ABOVE / 2, Math.sqrt((width * (height + PART_GAP) * window.width) / window.height));
  /** @param {GraphNode} node */
  const rowOf = (node) => Math.floor(valueAt(boxOfNode, node).x / rowWidth);
  return wires.flatMap((wire) => wire.edges).filter((edge) => rowOf(edge.from) !== rowOf(edge.to));
}

/** @param {Part} part @param {Size} window @param {boolean} downward @param {GraphEdge[]} [cut] @returns {Layout} */
function layOutTowards({ nodes, edges }, window, downward, cut) {
  const boxOfNode = new Map(nodes.map((node) => [node, boxOf(node)]));
  const folding = fold(nodes, edges, cut ?? []);
  addTags(folding.folded, boxOfNode);
  const parts = folding.parts.map((part) => layOutPart(part, boxOfNode, downward));
  const breaks = cut || downward ? [] : parts.flatMap((part) => rowBreaks(part, boxOfNode, window));
  if (breaks.length > 0) return layOutTowards({ nodes, edges }, window, downward, breaks);
  let best = pack(parts, Infinity);
  for (let limit = best.height; limit > 400; limit *= 0.95) {
    const packing = pack(parts, limit);
    if (scaleIn(packing, window) > scaleIn(best, window)) best = packing;
  }
  parts.forEach((part, i) => {
    for (const item of [...part.boxes, ...part.blocks, ...part.wires.flatMap((wire) => [...wire.points, wire.label])]) {
      item.x += best.corners[i].x;
      item.y += best.corners[i].y;
    }
  });
  const blocks = parts.flatMap((part) => part.blocks), wires = parts.flatMap((part) => part.wires);
  return { x: 0, y: 0, width: best.width, height: best.height, boxOfNode, blocks, wires, downward };
}

/**
 * Places the nodes and edges from left to right, or downward if that reads much larger in the window.
 * @param {Part} part @param {Size} window
 */
function layOut(part, window) {
  const rightward = layOutTowards(part, window, false), scale = scaleIn(rightward, window);
  if (scale >= 1 || part.nodes.length > MOST_TURNED || rightward.blocks.length > 0) return rightward;
  const downward = layOutTowards(part, window, true);
  return scaleIn(downward, window) > 1.1 * scale ? downward : rightward;
}
