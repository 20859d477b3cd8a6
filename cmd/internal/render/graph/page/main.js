// Past this many nodes and edges together, layout would keep the browser busy for too long.
const MOST_DRAWN = 6000;
const READABLE_SCALE = 0.6;

class Page {
  graphs = (JSON.parse(byId("data").textContent) ?? []).map(link);
  viewport = new Viewport(byId("canvas"), byId("scene"), {
    onClick: (target, clicks) => this.click(target, clicks),
    onScale: (scale) => this.drawing?.rescale(scale),
  });

  start() {
    if (this.graphs.length === 0) {
      byId("message").textContent = "There is nothing to draw.";
      return;
    }
    const vhost = fill(byId("vhost"), { change: () => this.open(this.graphs[vhost.selectedIndex]) }, this.graphs.map((graph) => html("option", {}, graph.title)));
    fill(byId("search"), { input: () => this.search(), keydown: (event) => event.key === "Enter" && this.goTo(this.search()[0]) }, []);
    for (const [id, click] of Object.entries({
      "show-all": () => this.showAll(), fit: () => this.fit(),
      "zoom-in": () => this.viewport.zoom(1.4), "zoom-out": () => this.viewport.zoom(1 / 1.4),
    })) byId(id).addEventListener("click", click);
    document.addEventListener("keydown", (event) => this.press(event));
    this.open(this.graphs[0]);
  }

  open(graph) {
    Object.assign(this, { graph, whole: null, selected: null });
    document.title = `${graph.title} · rmqtopo`;
    this.showAll();
  }

  // tryLayOut gives null for a part that is too large, or too deep for dagre's recursion.
  tryLayOut(part) {
    if (part.nodes.length + part.edges.length > MOST_DRAWN) return null;
    try {
      return layOut(part, this.viewport.size.width / this.viewport.size.height || 1);
    } catch (error) {
      console.warn(error);
      return null;
    }
  }

  draw(layout, advice) {
    byId("message").textContent = layout ? "" : `This is too much to draw at once. ${advice}`;
    this.drawing = new Drawing(byId("scene"), layout ?? layOut({ nodes: [], edges: [] }, 1));
    this.fit();
  }

  fit() { this.viewport.fit(this.drawing.layout); }

  showAll() {
    this.whole ??= this.tryLayOut(this.graph);
    byId("show-all").hidden = true;
    this.draw(this.whole, "Search for an object, or pick an exchange from the list, to draw what surrounds it.");
    this.select(this.selected);
  }

  // isolate draws as much around the node as can be drawn, up to that depth.
  isolate(node, depth) {
    let layout = null;
    for (const nearer of [Infinity, 3, 2, 1].filter((nearer) => nearer <= depth)) layout ??= this.tryLayOut(around(node, nearer));
    byId("show-all").hidden = !this.whole;
    this.draw(layout, "The panel lists what is upstream and downstream.");
    this.select(node);
  }

  showPanel(children) {
    byId("panel").replaceChildren(html("div", {}, ...children));
    byId("panel").scrollTop = 0;
  }

  select(node) {
    this.selected = node;
    if (!node) {
      this.search();
      return;
    }
    const up = reach(node, "upstream"), down = reach(node, "downstream");
    this.drawing.light({ selected: new Set([node]), upstream: up.nodes, downstream: down.nodes }, new Set([...up.edges, ...down.edges]));
    this.showPanel(nodePanel(node, up, down, this));
  }

  // goTo selects a node and brings it into view, with all that is lit if that stays readable.
  goTo(node) {
    if (!node) return;
    if (!this.drawing.layout.boxOfNode.has(node)) {
      this.isolate(node, Infinity);
      return;
    }
    this.select(node);
    const { boxOfNode } = this.drawing.layout;
    const lit = boundsOf(around(node, Infinity).nodes.filter((other) => boxOfNode.has(other)).map((other) => boxOfNode.get(other)));
    if (this.viewport.scaleToFit(lit) >= READABLE_SCALE) this.viewport.fit(lit);
    else this.viewport.centre(boxOfNode.get(node), Math.max(this.viewport.scale, 0.9));
  }

  // search lights and returns the nodes that match, by name first. An empty search gives the overview.
  search() {
    const text = byId("search").value.trim().toLowerCase(), has = (label) => label.toLowerCase().includes(text);
    this.selected = null;
    if (text === "") {
      this.drawing.light();
      this.showPanel(overviewPanel(this.graph, this));
      return [];
    }
    const { nodes } = this.graph, edges = this.graph.edges.filter((edge) => edge.labels.some(has));
    const match = new Set([
      ...nodes.filter((node) => node.label.toLowerCase() === text),
      ...nodes.filter((node) => has(node.label)),
      ...edges.map((edge) => (edge.kind === "binding" ? edge.to : edge.from)),
      ...nodes.filter((node) => node.findings.some((finding) => has(finding.rule))),
    ]);
    this.drawing.light({ match }, new Set(edges));
    this.showPanel(searchPanel([...match], this));
    return [...match];
  }

  click(target, clicks) {
    const node = this.graph?.nodes[target.closest("[data-node]")?.dataset.node];
    if (node && clicks === 2) this.isolate(node, Infinity);
    else if (node && target.closest(".tag")) this.goTo(node);
    else if (this.graph) this.select(node);
  }

  press(event) {
    if (event.key === "Escape") {
      byId("search").value = "";
      byId("search").blur();
      this.search();
    }
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
    const { viewport } = this, step = 80;
    const action = {
      "/": () => byId("search").select(), 0: () => this.fit(),
      "+": () => viewport.zoom(1.4), "=": () => viewport.zoom(1.4), "-": () => viewport.zoom(1 / 1.4),
      ArrowLeft: () => viewport.pan(step, 0), ArrowRight: () => viewport.pan(-step, 0),
      ArrowUp: () => viewport.pan(0, step), ArrowDown: () => viewport.pan(0, -step),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}

new Page().start();
