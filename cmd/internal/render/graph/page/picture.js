// Past this many nodes and edges together, layout would keep the browser busy for too long.
const MOST_DRAWN = 6000;
const READABLE_SCALE = 0.6, ZOOM_STEP = 1.4, PAN_STEP = 80;

/** The picture on the screen. It outlives the renders of its component. */
class Canvas {
  /** @type {Part[]} */
  parts = [];
  /** @type {Lighting | undefined} */
  lighting;
  /** @type {Badge[]} */
  badges = [];
  /** @type {(id: number, target: Element, clicks: number) => void} */
  onClick = () => {};

  /** @param {SVGSVGElement} element */
  constructor(element) {
    this.scene = /** @type {SVGGElement} */ (element.lastElementChild);
    this.viewport = new Viewport(element, this.scene,
      (target, clicks) => this.onClick(Number(target.closest("[data-node]")?.getAttribute("data-node") ?? -1), target, clicks),
      (scale) => this.drawing.rescale(scale));
    this.drawing = new Drawing(this.scene, layOut({ nodes: [], edges: [] }, this.viewport.room));
    this.size = this.viewport.size;
    this.observer = new ResizeObserver(() => this.refit());
    this.observer.observe(element);
  }

  /**
   * Draws the first of the parts that is not too large, or too deep for dagre's recursion.
   * @param {Part[]} parts
   * @returns {boolean} Whether any was.
   */
  draw(parts) {
    this.parts = parts;
    let layout;
    for (const part of parts.filter(({ nodes, edges }) => nodes.length + edges.length <= MOST_DRAWN)) {
      try {
        layout ??= layOut(part, this.viewport.room);
      } catch (error) {
        console.warn(error);
      }
    }
    this.drawing = new Drawing(this.scene, layout ?? layOut({ nodes: [], edges: [] }, this.viewport.room));
    this.drawing.light(this.lighting);
    this.drawing.showBadges(this.badges);
    this.drawing.rescale(this.viewport.scale);
    return layout !== undefined;
  }

  fit() { this.viewport.fit(this.drawing.layout); }

  refit() {
    const { width, height } = this.viewport.size;
    if (width === this.size.width && height === this.size.height) return;
    this.size = this.viewport.size;
    if (this.drawing.nodes.length <= MOST_TURNED) this.draw(this.parts);
    this.fit();
  }

  /**
   * Brings a node into view, with all that is lit if that stays readable.
   * @param {GraphNode} node
   */
  bringIntoView(node) {
    const { boxOfNode } = this.drawing.layout, { viewport } = this;
    if (!boxOfNode.has(node)) return;
    const lit = boundsOf(around(node, Infinity).nodes.filter((other) => boxOfNode.has(other)).map((other) => valueAt(boxOfNode, other)));
    if (viewport.scaleToFit(lit) >= READABLE_SCALE) viewport.fit(lit);
    else viewport.centre(valueAt(boxOfNode, node), Math.max(viewport.scale, 0.9));
  }
}

/** @param {{id: string, size: number}} props */
const Arrowhead = ({ id, size }) => html`
  <marker id=${id} viewBox="0 0 10 10" refX="9" refY="5" markerWidth=${size} markerHeight=${size} markerUnits="userSpaceOnUse" orient="auto">
    <path d="M0 1L10 5L0 9z" />
  </marker>`;

/** @param {{exploring: Exploring, part?: Part, lighting?: Lighting, badges: Badge[], onPick(node: GraphNode | undefined): void}} props */
function Picture({ exploring, part, lighting, badges, onPick }) {
  const { graph, isolation, selected } = exploring;
  const element = useRef(/** @type {SVGSVGElement | null} */ (null)), held = useRef(/** @type {Canvas | null} */ (null));
  const canvas = () => (held.current ??= new Canvas(/** @type {SVGSVGElement} */ (element.current)));
  const [isDrawn, setDrawn] = useState(true);
  // The same view of a file that was saved stays where the user has put it.
  const view = JSON.stringify([graph.title, isolation?.node.key, isolation?.depth, part?.nodes.map((node) => node.key)]), lastView = useRef("");

  useLayoutEffect(() => () => canvas().observer.disconnect(), []);
  useLayoutEffect(() => {
    const depths = [Infinity, 3, 2, 1].filter((depth) => depth <= (isolation?.depth ?? 0));
    const drawn = canvas().draw(part ? [part] : isolation ? depths.map((depth) => around(isolation.node, depth)) : [graph]);
    setDrawn(drawn);
    if (view !== lastView.current || !canvas().viewport.isMoved) canvas().fit();
    lastView.current = view;
  }, [graph, view]);
  useLayoutEffect(() => {
    canvas().lighting = lighting;
    canvas().drawing.light(lighting);
  }, [lighting]);
  useLayoutEffect(() => {
    canvas().badges = badges;
    canvas().drawing.showBadges(badges);
  }, [badges]);
  useLayoutEffect(() => {
    if (!selected || exploring.journey === 0) return;
    if (canvas().drawing.layout.boxOfNode.has(selected)) canvas().bringIntoView(selected);
    else exploring.isolate(selected, Infinity);
  }, [exploring.journey]);
  useLayoutEffect(() => {
    canvas().onClick = (id, target, clicks) => {
      const node = graph.nodes[id];
      if (node && clicks === 2) exploring.isolate(node, Infinity);
      else if (node && target.closest(".tag")) exploring.goTo({ graph, node });
      else onPick(node);
    };
  });

  const fit = () => {
    exploring.showAll();
    canvas().fit();
  };
  /** @param {number} factor */
  const zoom = (factor) => () => canvas().viewport.zoom(factor);
  /** @param {number} right @param {number} down */
  const pan = (right, down) => () => canvas().viewport.pan(-right * PAN_STEP, -down * PAN_STEP);
  useKeys({ 0: fit, "+": zoom(ZOOM_STEP), "=": zoom(ZOOM_STEP), "-": zoom(1 / ZOOM_STEP), ArrowLeft: pan(-1, 0), ArrowRight: pan(1, 0), ArrowUp: pan(0, -1), ArrowDown: pan(0, 1) });

  const advice = isolation ? "The panel lists what is upstream and downstream." : "Search for an object, or pick one from the list, to draw what surrounds it.";
  return html`
    <div class="controls">
      ${isolation && html`<button id="show-all" onClick=${exploring.showAll}>Show everything</button>`}
      <button id="zoom-out" aria-label="Zoom out" onClick=${zoom(1 / ZOOM_STEP)}>−</button>
      <button id="zoom-in" aria-label="Zoom in" onClick=${zoom(ZOOM_STEP)}>+</button>
      <button id="fit" title="Show everything, and fit it in the window (0)" onClick=${fit}>Fit</button>
    </div>
    <main>
      <svg id="canvas" ref=${element} tabindex="0" role="img" aria-label="The topology. Arrow keys pan, plus and minus zoom, and slash searches.">
        <defs>
          <${Arrowhead} id="arrow" size=${9} /><${Arrowhead} id="arrow-dead-letter" size=${10} />
          <${Arrowhead} id="arrow-alternate" size=${10} /><${Arrowhead} id="arrow-link" size=${12} />
        </defs>
        <g id="scene"></g>
      </svg>
      ${!isDrawn && html`<p id="message">This is too much to draw at once. ${advice}</p>`}
    </main>`;
}

const LEGEND = [
  ["publisher", "M8 1h12a7 7 0 0 1 0 14H8A7 7 0 0 1 8 1z", "publisher", "sends messages"],
  ["exchange", "M1 8l5-7h16l5 7l-5 7H6z", "exchange", "routes them"],
  ["queue", "M1 1h26v14H1z", "queue", "holds them"],
  ["queue dashed", "M1 1h26v14H1z", "external", "or not declared"],
  ["binding", "", "binding", "with its keys"],
  ["dead-letter", "", "dead letters", "messages that were rejected, expired or pushed out"],
  ["alternate", "", "alternate", "what no binding takes"],
  ["link", "", "link", "shovel or federation"],
];

function Legend() {
  return html`
    <footer><details open=${useMemo(() => !isNarrow(), [])}>
      <summary>Legend</summary>
      <ul>${LEGEND.map(([kind, shape, name, meaning]) => html`
        <li><svg class=${kind} aria-hidden="true"><path class=${shape ? "shape" : "line"} d=${shape || "M0 8h27"} /></svg><span><b>${name}</b> ${meaning}</span></li>`)}
      </ul>
    </details></footer>`;
}
