// dagre lays out each connected part that fold.js leaves, and the parts are then packed.

const MOST_TAGS = 4;
const LINE = 14, TAG = 17, GAP = 14, PART_GAP = 56, STUB = 36, HEADING = 40;

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text, font = "11px") {
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

// clip keeps both ends, since names often differ only in the last word.
function clip(text) {
  const characters = [...text];
  return characters.length <= 52 ? text : characters.slice(0, 30).join("") + "…" + characters.slice(-20).join("");
}

const markText = (mark) => `${mark.severity}: ${mark.rule}`;

// A box is a node's place. Its tags hang under it, and count towards its outer height.
function boxOf(node) {
  const lines = [...node.facts.map(clip), ...node.marks.map(markText)];
  const width = largest([textWidth(clip(node.label), "600 13px"), ...lines.map((line) => textWidth(line))]);
  const height = 32 + LINE * lines.length;
  return { node, tags: [], width: Math.max(width, 48) + (node.kind === "queue" ? 26 : 44), height, outerHeight: height };
}

function boundsOf(boxes) {
  const x = Math.min(...boxes.map((box) => box.x)), y = Math.min(...boxes.map((box) => box.y));
  return { x, y, width: largest(boxes.map((box) => box.x + box.width - x)), height: largest(boxes.map((box) => box.y + box.outerHeight - y)) };
}

// A wire is an edge's place: its points, and its label's lines and size.
function wireOf(edge) {
  const shown = edge.labels.length > 4 ? [...edge.labels.slice(0, 3), `and ${edge.labels.length - 3} more`] : edge.labels;
  const lines = shown.map(clip);
  return { edge, lines, width: lines.length ? largest(lines.map((line) => textWidth(line))) + 8 : 0, height: LINE * lines.length };
}

// addTags hangs each folded edge under both of its ends: by name at the one, and counted at the busy one.
function addTags(folded, boxOfNode) {
  const tag = (node, edges, incoming, text, target) => {
    const box = boxOfNode.get(node);
    box.tags.push({ kind: edges[0].kind, edges, incoming, text, target });
    box.outerHeight += TAG;
    box.width = Math.max(box.width, textWidth(text) + 36);
  };
  const isLoop = (edge) => edge.from === edge.to;
  for (const [node, edges] of groupBy(folded.filter((edge) => !isAside(edge)), (edge) => edge.to)) {
    const named = edges.length > MOST_TAGS ? MOST_TAGS - 1 : MOST_TAGS;
    for (const edge of edges.slice(0, named)) {
      tag(node, [edge], true, clip([isLoop(edge) ? "itself" : edge.from.label, edge.labels.join(", ")].filter(Boolean).join(": ")), edge.from);
    }
    if (edges.length > named) tag(node, edges.slice(named), true, `and ${edges.length - named} more`, node);
  }
  for (const [node, edges] of groupBy(folded.filter((edge) => !isAside(edge) && !isLoop(edge)), (edge) => edge.from)) {
    tag(node, edges, false, edges.length === 1 ? clip(edges[0].to.label) : `to ${edges.length} others`, edges.length === 1 ? edges[0].to : node);
  }
  for (const crowd of groupBy(folded.filter(isAside), (edge) => `${edge.kind} ${edge.to.id}`).values()) {
    const [{ from, to }] = crowd;
    if (crowd.length > 1) tag(to, crowd, true, `from ${count(crowd.length, from.kind)}`, to);
    for (const edge of crowd) tag(edge.from, [edge], false, clip([isLoop(edge) ? "itself" : to.label, ...edge.labels.slice(1)].join(" ")), to);
  }
}

// blockOf sets a crowd in columns. Each member keeps its keys, on a short arrow of its own.
function blockOf(crowd, boxes) {
  const cells = crowd.map((edge) => ({ box: boxes.get(edge.to), wire: wireOf(edge) }));
  const lead = largest(cells.map(({ wire }) => wire.width)) + STUB;
  const width = largest(cells.map(({ box }) => box.width));
  const pitch = largest(cells.map(({ box, wire }) => Math.max(box.outerHeight, wire.height))) + GAP;
  const columns = Math.max(1, Math.round(Math.sqrt((1.3 * cells.length * pitch) / (lead + width + 2 * GAP))));
  const rows = Math.ceil(cells.length / columns), height = HEADING + rows * pitch;
  const block = { crowd, width: columns * (lead + width + 2 * GAP), height, outerHeight: height, wires: cells.map(({ wire }) => wire) };
  block.placeCells = () => cells.forEach(({ box, wire }, i) => {
    const left = block.x + GAP + Math.floor(i / rows) * (lead + width + 2 * GAP);
    Object.assign(box, { width, x: left + lead, y: block.y + HEADING + (i % rows) * pitch });
    const y = box.y + box.height / 2;
    Object.assign(wire, { points: [{ x: left, y }, { x: box.x, y }], label: { x: left + lead / 2 - 4, y } });
  });
  return block;
}

// port is where an edge meets a box. One that runs backwards keeps clear of those that do not.
function port(box, towards, backwards) {
  const shift = backwards ? Math.sign(towards.y - box.y - box.height / 2) * box.height / 4 : 0;
  const inset = shift && box.node?.kind === "exchange" ? 7 : 0;
  return { x: towards.x > box.x + box.width / 2 ? box.x + box.width - inset : box.x + inset, y: box.y + box.height / 2 + shift };
}

function layOutPart(part, boxOfNode) {
  const blocks = part.crowds.map((crowd) => blockOf(crowd, boxOfNode));
  const inBlock = new Set(part.crowds.flat().map((edge) => edge.to));
  const boxes = part.nodes.filter((node) => !inBlock.has(node)).map((node) => boxOfNode.get(node));
  const queues = boxes.filter((box) => box.node.kind === "queue");
  const queueWidth = Math.min(240, largest(queues.map((box) => box.width)));
  for (const box of queues) box.width = Math.max(box.width, queueWidth);
  const wires = [
    ...part.edges.filter((edge) => !inBlock.has(edge.to)).map((edge) => ({ ...wireOf(edge), tail: boxOfNode.get(edge.from), head: boxOfNode.get(edge.to) })),
    ...blocks.map((block) => ({ edge: block.crowd[0], edges: block.crowd, lines: [], width: 0, height: 0, tail: boxOfNode.get(block.crowd[0].from), head: block })),
  ];
  const size = runDagre([...boxes, ...blocks], wires);
  for (const block of blocks) block.placeCells();
  return { ...size, blocks, boxes: part.nodes.map((node) => boxOfNode.get(node)), wires: [...wires, ...blocks.flatMap((block) => block.wires)] };
}

// traceWire runs the line level through each column, so that it bends only where nothing stands.
function traceWire(wire, widthAt) {
  const { tail, head, laid } = wire, backwards = head.x < tail.x, way = backwards ? -1 : 1;
  const inner = laid.points.slice(1, -1), start = port(tail, inner[0], backwards), end = port(head, inner.at(-1), backwards);
  // dagre aims at the middle of a box and its tags, which is below the port.
  const aimsAt = (box, y) => Math.abs(y - box.y - box.outerHeight / 2) < 1;
  const level = (y) => (aimsAt(head, y) ? end.y : aimsAt(tail, y) ? start.y : y);
  const side = (x, y, which) => ({ x: x + (which * way * widthAt(x)) / 2, y });
  if (wire.lines.length) wire.label = { x: laid.x, y: level(laid.y) };
  const bends = [
    side(tail.x + tail.width / 2, start.y, 1),
    ...inner.flatMap(({ x, y }) => [side(x, level(y), -1), side(x, level(y), 1)]),
    side(head.x + head.width / 2, end.y, -1),
  ];
  // A last level stretch points the arrow the right way.
  bends.at(-1).x -= 8 * way;
  wire.points = [start, ...bends, end];
}

// returningWires gives the wires that close a loop by going back towards where messages enter.
// Left to itself, dagre may turn any other wire of the loop, and set a work queue after its wait queue.
function returningWires(boxes, wires) {
  const leaving = groupBy(wires, (wire) => wire.tail), entered = new Set(wires.map((wire) => wire.head));
  const distancesFrom = (starts) => {
    const distances = new Map(starts.map((box) => [box, 0]));
    for (const [box, distance] of distances) {
      for (const { head } of leaving.get(box) ?? []) if (!distances.has(head)) distances.set(head, distance + 1);
    }
    return distances;
  };
  const entries = boxes.filter((box) => !entered.has(box)), depths = distancesFrom(entries.length ? entries : [boxes[0]]);
  return new Set(wires.filter(({ tail, head }) => depths.get(head) < depths.get(tail) && distancesFrom([head]).has(tail)));
}

function runDagre(boxes, wires) {
  if (wires.length === 0) {
    Object.assign(boxes[0], { x: 0, y: 0 });
    return { width: boxes[0].width, height: boxes[0].outerHeight };
  }
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  // Long fans need room to spread, or their lines run together.
  graph.setGraph({ rankdir: "LR", nodesep: GAP + 4, edgesep: 10, ranksep: Math.min(48 + 2 * wires.length, 400) });
  const names = new Map(boxes.map((box, i) => [box, `n${i}`]));
  for (const [box, name] of names) graph.setNode(name, { width: box.width, height: box.outerHeight });
  const returning = returningWires(boxes, wires);
  // In this order, dagre sets siblings from the top down as the file has them.
  [...wires].reverse().forEach((wire, i) => {
    wire.laid = { width: wire.width, height: wire.height, labelpos: "c", weight: wire.edge.kind === "binding" ? 2 : 1 };
    const [left, right] = returning.has(wire) ? [wire.head, wire.tail] : [wire.tail, wire.head];
    graph.setEdge(names.get(left), names.get(right), wire.laid, `e${i}`);
  });
  dagre.layout(graph);
  for (const wire of returning) wire.laid.points.reverse();
  for (const [box, name] of names) {
    const { x, y } = graph.node(name);
    Object.assign(box, { x: x - box.width / 2, y: y - box.outerHeight / 2 });
  }
  const columns = new Map();
  const occupy = (x, width) => columns.set(Math.round(x), Math.max(columns.get(Math.round(x)) ?? 0, width));
  for (const box of boxes) occupy(box.x + box.width / 2, box.width);
  for (const wire of wires) if (wire.lines.length) occupy(wire.laid.x, wire.width);
  for (const wire of wires) traceWire(wire, (x) => columns.get(Math.round(x)) ?? 0);
  return { width: graph.graph().width, height: graph.graph().height };
}

// pack stacks the parts in columns no taller than limit.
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

// layOut places the nodes and edges, to suit a window of that width over height.
function layOut({ nodes, edges }, aspect) {
  const boxOfNode = new Map(nodes.map((node) => [node, boxOf(node)]));
  const folding = fold(nodes, edges);
  addTags(folding.folded, boxOfNode);
  const parts = folding.parts.map((part) => layOutPart(part, boxOfNode));
  const extent = ({ width, height }) => Math.max(width / aspect, height);
  let best = pack(parts, Infinity);
  for (let limit = best.height; limit > 400; limit *= 0.95) {
    const packing = pack(parts, limit);
    if (extent(packing) < extent(best)) best = packing;
  }
  parts.forEach((part, i) => {
    for (const item of [...part.boxes, ...part.blocks, ...part.wires.flatMap((wire) => [...wire.points, wire.label ?? {}])]) {
      item.x += best.corners[i].x;
      item.y += best.corners[i].y;
    }
  });
  return { x: 0, y: 0, width: best.width, height: best.height, boxOfNode, blocks: parts.flatMap((part) => part.blocks), wires: parts.flatMap((part) => part.wires) };
}
