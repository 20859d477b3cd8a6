// Past these counts, more lines or captions would hide more than they show.
const MOST_UNFOLDED = 12, MOST_CAPTIONS = 300;

function curve(points) {
  return points.map(({ x, y }, i) => {
    if (i === 0) return `M${x} ${y}`;
    const middle = (points[i - 1].x + x) / 2;
    return `C${middle} ${points[i - 1].y} ${middle} ${y} ${x} ${y}`;
  }).join("");
}

function drawShape({ node, width, height }) {
  if (node.kind === "exchange") return svg("path", { class: "shape", d: `M0 ${height / 2}L14 0H${width - 14}L${width} ${height / 2}L${width - 14} ${height}H14z` });
  return svg("rect", { class: "shape", width, height, rx: node.kind === "publisher" ? height / 2 : 3 });
}

function drawNode(box) {
  const { node } = box, x = box.width / 2;
  const lines = [...node.facts.map((fact) => [clip(fact), ""]), ...node.marks.map((mark) => [markText(mark), mark.severity])];
  const classes = `node ${node.kind} ${node.marks[0]?.severity ?? ""} ${node.dashed ? "dashed" : ""}`;
  return svg("g", { class: classes, transform: `translate(${box.x} ${box.y})`, "data-node": node.id },
    svg("title", {}, node.label),
    drawShape(box),
    svg("text", { class: "name", x, y: 16 }, clip(node.label)),
    lines.map(([text, severity], i) => svg("text", { class: `fact ${severity}`, x, y: 32 + LINE * i }, text)));
}

function drawTag(box, tag, i) {
  return svg("g", { class: `edge tag ${tag.kind}`, transform: `translate(${box.x + 12} ${box.y + box.height + TAG * i})`, "data-node": tag.target.id },
    svg("path", { class: "line", d: tag.incoming ? "M18 13H4V0" : "M2 0V10H20" }),
    svg("text", { x: 23, y: 10 }, tag.text));
}

function drawWire({ edge, points, label, lines, width, height }) {
  return svg("g", { class: `edge ${edge.kind}` },
    svg("path", { class: "line", d: curve(points) }),
    lines.length > 0 && svg("rect", { x: label.x - width / 2, y: label.y - height / 2, width, height, rx: 3 }),
    lines.map((line, i) => svg("text", { x: label.x, y: label.y - height / 2 + LINE * (i + 0.5) }, line)));
}

function drawBlock({ x, y, width, height, crowd }) {
  return svg("g", {},
    svg("rect", { class: "block", x, y, width, height, rx: 8 }),
    svg("text", { class: "heading", x: x + GAP, y: y + HEADING / 2 }, `${crowd.length} bound to ${clip(crowd[0].from.label)}`));
}

// drawUnfolded draws the line that a tag stands for.
function drawUnfolded(edge, boxOfNode) {
  const from = boxOfNode.get(edge.from), to = boxOfNode.get(edge.to);
  const leftwards = to.x + to.width < from.x, start = port(from, to, leftwards), end = port(to, from, leftwards);
  const swing = (point, box) => point.x + Math.sign(point.x - box.x - box.width / 2) * Math.min(60 + Math.abs(end.x - start.x) / 4, 300);
  return svg("g", { class: `edge lit ${edge.kind}` }, svg("path", { class: "line", d: `M${start.x} ${start.y}C${swing(start, from)} ${start.y} ${swing(end, to)} ${end.y} ${end.x} ${end.y}` }));
}

// Drawing puts a layout on the scene, and lights parts of it.
class Drawing {
  constructor(scene, layout) {
    const boxes = [...layout.boxOfNode.values()];
    this.scene = scene;
    this.layout = layout;
    this.nodes = boxes.map((box) => ({ node: box.node, element: drawNode(box) }));
    this.wires = layout.wires.map((wire) => ({ edges: wire.edges ?? [wire.edge], element: drawWire(wire) }));
    this.tags = boxes.flatMap((box) => box.tags.map((tag, i) => ({ edges: tag.edges, element: drawTag(box, tag, i) })));
    // The busiest exchanges come first, and keep their captions where two would overlap.
    const traffic = (box) => box.node.upstream.length + box.node.downstream.length;
    this.captions = boxes.filter((box) => box.node.kind === "exchange").sort((a, b) => traffic(b) - traffic(a)).slice(0, MOST_CAPTIONS).map((box) => {
      const x = box.x + box.width / 2, y = box.y + box.height / 2, text = clip(box.node.label);
      return { node: box.node, x, y, width: textWidth(text, "600 12px"), element: svg("text", { class: "caption", x, y, dy: "-1.2em", "data-node": box.node.id }, text) };
    });
    this.unfolded = svg("g", {});
    this.captionLayer = svg("g", {}, this.captions.map(({ element }) => element));
    scene.replaceChildren(svg("g", {},
      layout.blocks.map(drawBlock),
      [this.wires, this.tags].map((items) => items.map(({ element }) => element)),
      this.unfolded, this.nodes.map(({ element }) => element), this.captionLayer));
  }

  // light takes sets of nodes by class name, and a set of edges. With no sets, nothing is dimmed.
  light(classes = {}, litEdges = new Set()) {
    const sets = Object.values(classes), isLit = (node) => sets.some((set) => set.has(node));
    this.scene.classList.toggle("dimmed", sets.length > 0);
    for (const { node, element } of [...this.nodes, ...this.captions]) {
      for (const name of ["selected", "upstream", "downstream", "match"]) element.classList.toggle(name, classes[name]?.has(node) ?? false);
      element.classList.toggle("lit", isLit(node));
    }
    for (const { edges, element } of [...this.wires, ...this.tags]) element.classList.toggle("lit", edges.some((edge) => litEdges.has(edge)));
    const folded = [...new Set(this.tags.flatMap(({ edges }) => edges))].filter((edge) => litEdges.has(edge) && edge.from !== edge.to);
    const shown = classes.selected && folded.length <= MOST_UNFOLDED ? folded : [];
    this.unfolded.replaceChildren(...shown.map((edge) => drawUnfolded(edge, this.layout.boxOfNode)));
  }

  rescale(scale) {
    const far = scale < 0.33, shown = [];
    this.scene.classList.toggle("far", far);
    if (!far) return;
    this.captionLayer.style.setProperty("--scale", scale);
    for (const a of this.captions) {
      const covered = shown.some((b) => Math.abs(a.y - b.y) * scale < 14 && Math.abs(a.x - b.x) * scale < (a.width + b.width) / 2 + 4);
      a.element.classList.toggle("covered", covered);
      if (!covered) shown.push(a);
    }
  }
}
