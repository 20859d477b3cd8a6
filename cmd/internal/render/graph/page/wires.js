// dagre places the frames of one connected part, and the wires are then traced between them.

/**
 * Gives where a wire meets a frame. One that runs backwards keeps clear of those that do not.
 * @param {Frame} box @param {Point} towards @param {boolean} backwards
 */
function port(box, towards, backwards) {
  const shift = backwards ? Math.sign(towards.y - box.y - box.height / 2) * box.height / 4 : 0;
  const inset = shift && box.node?.kind === "exchange" ? 7 : 0;
  return { x: towards.x > box.x + box.width / 2 ? box.x + box.width - inset : box.x + inset, y: box.y + box.height / 2 + shift };
}

/**
 * Runs the line level through each column, so that it bends only where nothing stands.
 * @param {Span} span @param {LaidWire} laid @param {(x: number) => number} widthAt
 */
function traceWire({ wire, tail, head }, laid, widthAt) {
  const backwards = head.x < tail.x, way = backwards ? -1 : 1;
  const inner = laid.points.slice(1, -1), start = port(tail, inner[0], backwards), end = port(head, inner[inner.length - 1], backwards);
  // dagre aims at the middle of a box and its tags, which is below the port.
  /** @param {Frame} box @param {number} y */
  const aimsAt = (box, y) => Math.abs(y - box.y - box.outerHeight / 2) < 1;
  /** @param {number} y */
  const level = (y) => (aimsAt(head, y) ? end.y : aimsAt(tail, y) ? start.y : y);
  /** @param {number} x @param {number} y @param {number} which */
  const side = (x, y, which) => ({ x: x + (which * way * widthAt(x)) / 2, y });
  if (wire.lines.length) wire.label = { x: laid.x, y: level(laid.y) };
  const last = side(head.x + head.width / 2, end.y, -1);
  // A last level stretch points the arrow the right way.
  last.x -= 8 * way;
  wire.points = [start, side(tail.x + tail.width / 2, start.y, 1), ...inner.flatMap(({ x, y }) => [side(x, level(y), -1), side(x, level(y), 1)]), last, end];
}

/**
 * Gives the spans that close a loop by going back towards where messages enter. Left to itself,
 * dagre may turn any other span of the loop, and set a work queue after its wait queue.
 * @param {Frame[]} boxes @param {Span[]} spans
 */
function returningSpans(boxes, spans) {
  const leaving = Map.groupBy(spans, (span) => span.tail), entered = new Set(spans.map((span) => span.head));
  /** @param {Frame[]} starts */
  const distancesFrom = (starts) => {
    const distances = new Map(starts.map((box) => [box, 0]));
    for (const [box, distance] of distances) {
      for (const { head } of leaving.get(box) ?? []) if (!distances.has(head)) distances.set(head, distance + 1);
    }
    return distances;
  };
  const entries = boxes.filter((box) => !entered.has(box)), depths = distancesFrom(entries.length ? entries : [boxes[0]]);
  return new Set(spans.filter(({ tail, head }) => (depths.get(head) ?? NaN) < (depths.get(tail) ?? NaN) && distancesFrom([head]).has(tail)));
}

/**
 * Long fans need a large separation of the ranks, or their lines run together.
 * @param {Frame[]} boxes @param {Span[]} spans @param {number} separation
 * @returns {Size}
 */
function placeRightward(boxes, spans, separation) {
  if (spans.length === 0) return { width: boxes[0].width, height: boxes[0].outerHeight };
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: GAP + 4, edgesep: 10, ranksep: separation });
  const names = new Map(boxes.map((box, i) => [box, `n${i}`]));
  for (const [box, name] of names) graph.setNode(name, { width: box.width, height: box.outerHeight });
  const returning = returningSpans(boxes, spans);
  // In this order, dagre sets siblings from the top down as the file has them.
  const laidOf = new Map(spans.toReversed().map((span, i) => {
    const { width, height, edges } = span.wire;
    /** @type {LaidWire} */
    const laid = { x: 0, y: 0, points: [], width, height, labelpos: "c", weight: edges[0].kind === "binding" ? 2 : 1 };
    const [left, right] = returning.has(span) ? [span.head, span.tail] : [span.tail, span.head];
    graph.setEdge(valueAt(names, left), valueAt(names, right), laid, `e${i}`);
    return [span, laid];
  }));
  dagre.layout(graph);
  for (const span of returning) valueAt(laidOf, span).points.reverse();
  for (const [box, name] of names) {
    const { x, y } = graph.node(name);
    Object.assign(box, { x: x - box.width / 2, y: y - box.outerHeight / 2 });
  }
  /** @type {Map<number, number>} */
  const columns = new Map();
  /** @param {number} x @param {number} width */
  const occupy = (x, width) => columns.set(Math.round(x), Math.max(columns.get(Math.round(x)) ?? 0, width));
  for (const box of boxes) occupy(box.x + box.width / 2, box.width);
  for (const [{ wire }, laid] of laidOf) if (wire.lines.length) occupy(laid.x, wire.width);
  for (const [span, laid] of laidOf) traceWire(span, laid, (x) => columns.get(Math.round(x)) ?? 0);
  return { width: graph.graph().width, height: graph.graph().height };
}

/** @param {Point} point */
const mirrored = ({ x, y }) => ({ x: y, y: x });
/** @param {Frame} box @returns {Frame} */
const mirroredFrame = (box) => ({ ...mirrored(box), width: box.outerHeight, height: box.width, outerHeight: box.width });

/**
 * Places a mirror image from left to right, and mirrors the result back.
 * @param {Frame[]} boxes @param {Span[]} spans
 * @returns {Size}
 */
function placeDownward(boxes, spans) {
  const images = new Map(boxes.map((box) => [box, mirroredFrame(box)]));
  const imageSpans = spans.map(({ wire, tail, head }) => ({
    wire: { ...wire, width: wire.height, height: wire.width }, tail: valueAt(images, tail), head: valueAt(images, head),
  }));
  const size = placeRightward([...images.values()], imageSpans, 40 + spans.length);
  for (const [box, image] of images) Object.assign(box, mirrored(image));
  spans.forEach(({ wire }, i) => Object.assign(wire, { points: imageSpans[i].wire.points.map(mirrored), label: mirrored(imageSpans[i].wire.label) }));
  return { width: size.height, height: size.width };
}
