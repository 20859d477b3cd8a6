// Past these counts, more lines or captions would hide more than they show.
const MOST_UNFOLDED = 12, MOST_CAPTIONS = 300;
// Below this scale the small print is left out.
const FAR_SCALE = 0.33;

/** @param {Point[]} points @param {boolean} downward */
function curve(points, downward) {
  return points.map(({ x, y }, i) => {
    if (i === 0) return `M${x} ${y}`;
    const from = points[i - 1], middle = { x: (from.x + x) / 2, y: (from.y + y) / 2 };
    return downward ? `C${from.x} ${middle.y} ${x} ${middle.y} ${x} ${y}` : `C${middle.x} ${from.y} ${middle.x} ${y} ${x} ${y}`;
  }).join("");
}

/** @param {Box} box */
function drawShape({ node, width, height }) {
  if (node.kind === "exchange") return svg("path", { class: "shape", d: `M0 ${height / 2}L14 0H${width - 14}L${width} ${height / 2}L${width - 14} ${height}H14z` });
  return svg("rect", { class: "shape", width, height, rx: node.kind === "publisher" ? height / 2 : 3 });
}

/** @param {Box} box */
function drawNode(box) {
  const { node } = box, x = box.width / 2;
  const lines = [...node.facts.map((fact) => [clip(fact), ""]), ...node.marks.map((mark) => [markText(mark), mark.severity])];
  const classes = `node ${node.kind} ${node.marks[0]?.severity ?? ""} ${node.dashed ? "dashed" : ""}`;
  return svg("g", { class: classes, transform: `translate(${box.x} ${box.y})`, "data-node": node.id },
    svg("title", {}, node.label),
    drawShape(box),
    svg("text", { class: "name", x, y: 16 }, node.short),
    lines.map(([text, severity], i) => svg("text", { class: `fact ${severity}`, x, y: 32 + LINE * i }, text)));
}

/** @param {Box} box @param {Tag} tag @param {number} i */
function drawTag(box, tag, i) {
  return svg("g", { class: `edge tag ${tag.kind}`, transform: `translate(${box.x + 12} ${box.y + box.height + TAG * i})`, "data-node": tag.target.id },
    svg("path", { class: "line", d: tag.incoming ? "M18 13H4V0" : "M2 0V10H20" }),
    svg("text", { x: 23, y: 10 }, tag.text));
}

/** @param {Wire} wire @param {boolean} downward */
function drawWire({ edges, points, label, lines, width, height }, downward) {
  return svg("g", { class: `edge ${edges[0].kind}` },
    svg("path", { class: "line", d: curve(points, downward) }),
    lines.length > 0 && svg("rect", { x: label.x - width / 2, y: label.y - height / 2, width, height, rx: 3 }),
    lines.map((line, i) => svg("text", { x: label.x, y: label.y - height / 2 + LINE * (i + 0.5) }, line)));
}

/** @param {Block} block */
function drawBlock({ x, y, width, height, crowd }) {
  return svg("g", {},
    svg("rect", { class: "block", x, y, width, height, rx: 8 }),
    svg("text", { class: "heading", x: x + GAP, y: y + HEADING / 2 }, `${crowd.length} bound to ${crowd[0].from.short}`));
}

/**
 * Draws the line that a tag stands for.
 * @param {GraphEdge} edge @param {Map<GraphNode, Box>} boxOfNode
 */
function drawUnfolded(edge, boxOfNode) {
  const from = valueAt(boxOfNode, edge.from), to = valueAt(boxOfNode, edge.to);
  const leftwards = to.x + to.width < from.x, start = port(from, to, leftwards), end = port(to, from, leftwards);
  /** @param {Point} point @param {Box} box */
  const swing = (point, box) => point.x + Math.sign(point.x - box.x - box.width / 2) * Math.min(60 + Math.abs(end.x - start.x) / 4, 300);
  const path = `M${start.x} ${start.y}C${swing(start, from)} ${start.y} ${swing(end, to)} ${end.y} ${end.x} ${end.y}`;
  return svg("g", { class: `edge lit ${edge.kind}` }, svg("path", { class: "line", d: path }));
}

/**
 * A badge sits on the edge of its box, at the right, and clear of an arrow that comes from above.
 * @param {Badge} badge @param {Box} box @param {boolean} downward
 */
function drawBadge({ node, text, tone, below }, box, downward) {
  const width = textWidth(text, "600 11px") + 12, y = box.y + (below ? box.height - 5 : -10);
  const x = box.x + Math.max(box.width - width + 6, downward ? box.width / 2 + 8 : -Infinity);
  return svg("g", { class: `badge ${tone}`, "data-node": node.id },
    svg("rect", { x, y, width, height: 15, rx: 7.5 }),
    svg("text", { x: x + width / 2, y: y + 7.5 }, text));
}

/** @param {Area} a @param {Area} b */
const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/**
 * Lists where a caption could stand beside its box, the best first. Between two columns only an upright one fits.
 * @param {Box} box @param {number} length @param {number} thickness
 */
function captionPlaces(box, length, thickness) {
  const lefts = [box.x + (box.width - length) / 2, box.x + box.width - length, box.x], below = box.y + box.outerHeight;
  return [
    ...[box.y - thickness, below].flatMap((y) => lefts.map((x) => ({ x, y, width: length, height: thickness, isUpright: false }))),
    ...[box.y - length, below].map((y) => ({ x: box.x + (box.width - thickness) / 2, y, width: thickness, height: length, isUpright: true })),
  ];
}

/** Puts a layout on the scene, and lights parts of it. */
class Drawing {
  /** @param {SVGGElement} scene @param {Layout} layout */
  constructor(scene, layout) {
    this.scene = scene;
    this.layout = layout;
    this.boxes = [...layout.boxOfNode.values()];
    this.nodes = this.boxes.map((box) => ({ node: box.node, element: drawNode(box) }));
    this.wires = layout.wires.map((wire) => ({ edges: wire.edges, element: drawWire(wire, layout.downward) }));
    this.tags = this.boxes.flatMap((box) => box.tags.map((tag, i) => ({ edges: tag.edges, element: drawTag(box, tag, i) })));
    // The busiest exchanges come first, and keep their captions where there is room for only one.
    const exchanges = this.boxes.filter((box) => box.node.kind === "exchange").sort((a, b) => b.node.edgeCount - a.node.edgeCount);
    this.captions = exchanges.slice(0, MOST_CAPTIONS).map((box) => ({
      box, node: box.node, width: textWidth(box.node.short, "600 12px"), element: svg("text", { class: "caption", "data-node": box.node.id }, box.node.short),
    }));
    this.unfolded = svg("g", {});
    this.badgeLayer = svg("g", {});
    this.captionLayer = svg("g", {}, this.captions.map(({ element }) => element));
    /** @type {string[]} */
    this.litClasses = [];
    scene.replaceChildren(svg("g", {},
      layout.blocks.map(drawBlock),
      [...this.wires, ...this.tags].map(({ element }) => element),
      this.unfolded, this.nodes.map(({ element }) => element), this.badgeLayer, this.captionLayer));
  }

  /** @param {Lighting | undefined} lighting With none, nothing is dimmed. */
  light(lighting) {
    const classes = Object.entries(lighting?.nodes ?? {}), litEdges = lighting?.edges ?? new Set();
    this.scene.classList.toggle("dimmed", lighting !== undefined);
    for (const { node, element } of [...this.nodes, ...this.captions]) {
      const names = classes.filter(([, nodes]) => nodes.has(node)).map(([name]) => name);
      element.classList.remove(...this.litClasses);
      element.classList.add(...names);
      element.classList.toggle("lit", names.length > 0);
    }
    this.litClasses = classes.map(([name]) => name);
    for (const { edges, element } of [...this.wires, ...this.tags]) element.classList.toggle("lit", edges.some((edge) => litEdges.has(edge)));
    const folded = [...new Set(this.tags.flatMap(({ edges }) => edges))].filter((edge) => litEdges.has(edge) && edge.from !== edge.to);
    this.unfolded.replaceChildren(...(folded.length <= MOST_UNFOLDED ? folded : []).map((edge) => drawUnfolded(edge, this.layout.boxOfNode)));
  }

  /** @param {Badge[]} badges */
  showBadges(badges) {
    const { boxOfNode, downward } = this.layout, drawn = badges.filter(({ node }) => boxOfNode.has(node));
    this.badgeLayer.replaceChildren(svg("g", {}, drawn.map((badge) => drawBadge(badge, valueAt(boxOfNode, badge.node), downward))));
  }

  /**
   * From far away, gives each exchange a caption wherever beside it no object or other caption is.
   * @param {number} scale
   */
  rescale(scale) {
    this.scene.classList.toggle("far", scale < FAR_SCALE);
    if (scale >= FAR_SCALE) return;
    this.captionLayer.style.setProperty("--scale", String(scale));
    /** @type {Area[]} */
    const taken = [...this.boxes];
    const margin = 18 / scale;
    for (const { box, element, width: pixels } of this.captions) {
      const free = captionPlaces(box, (pixels + 4) / scale, 15 / scale).find((area) =>
        area.x >= -margin && area.y >= -margin && area.x + area.width <= this.layout.width + margin && !taken.some((other) => other !== box && overlap(area, other)));
      element.classList.toggle("covered", !free);
      if (!free) continue;
      taken.push(free);
      element.setAttribute("transform", `translate(${free.x + free.width / 2} ${free.y + free.height / 2}) rotate(${free.isUpright ? -90 : 0})`);
    }
  }
}
