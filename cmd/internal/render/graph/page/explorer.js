/** @type {Graph} */
const NO_GRAPH = { title: "", vhosts: [], approximate: false, findings: [], keys: new Map(), nodes: [], edges: [] };
/** @type {Badge[]} */
const NO_BADGES = [];

/**
 * Objects are remembered by their keys, so that what is picked outlasts a new reading of the topology.
 * @param {Graph[]} graphs
 * @returns {Exploring}
 */
function useExploring(graphs) {
  const [address, go] = useAddress();
  const [picked, setPicked] = useState({ selected: "", isolated: "", depth: 0, journey: 0 });
  const [query, setQuery] = useState("");
  const graph = graphs.find(({ title }) => title === address.get("vhost")) ?? graphs[0] ?? NO_GRAPH;
  const text = query.trim();
  const found = useMemo(() => (text ? find([graph, ...graphs.filter((other) => other !== graph)], text) : undefined), [graphs, graph, text]);
  const isolated = graph.nodes.find((node) => node.key === picked.isolated);
  /** @param {Partial<typeof picked>} changes */
  const pick = (changes) => setPicked((before) => ({ ...before, ...changes }));
  /** @param {Graph} other */
  const open = (other) => other !== graph && go({ vhost: other.title });
  useEffect(() => {
    document.title = graph.title ? `${graph.title} · rmqtopo` : "rmqtopo";
  }, [graph]);
  return {
    graphs, graph, query, found, open, journey: picked.journey,
    selected: graph.nodes.find((node) => node.key === picked.selected),
    isolation: isolated && { node: isolated, depth: picked.depth },
    search(typed) {
      setQuery(typed);
      pick({ selected: "" });
    },
    select: (node) => pick({ selected: node?.key ?? "" }),
    goTo(hit) {
      open(hit.graph);
      pick({ selected: hit.node.key, journey: picked.journey + 1 });
      // The link that was used goes with its panel, and the picture's keys should work next.
      document.getElementById("canvas")?.focus();
    },
    isolate: (node, depth) => pick({ selected: node.key, isolated: node.key, depth }),
    showAll: () => pick({ isolated: "" }),
    clear() {
      setQuery("");
      pick({ selected: "", isolated: "" });
    },
  };
}

/**
 * The picture with its tools and its panel. The console gives it another panel, and lights other things.
 * @param {{
 *   exploring: Exploring, extras?: PanelExtras, badges?: Badge[], part?: Part, lighting?: Lighting, wide?: boolean,
 *   onPick?(node: GraphNode | undefined): void, children?: View,
 * }} props
 */
function Explorer({ exploring, extras = {}, badges = NO_BADGES, part, lighting, wide, onPick = exploring.select, children }) {
  const { graphs, graph, selected, found, query } = exploring;
  const ownLighting = useMemo(() => (selected ? lightingAround(selected) : found && lightingOfSearch(found)), [selected, found]);
  const showsOwn = !children || found !== undefined;
  useKeys({
    "/": () => /** @type {HTMLInputElement} */ (byId("search")).select(),
    Escape() {
      exploring.clear();
      byId("canvas").focus();
    },
  });
  useLayoutEffect(() => {
    if (showsOwn) byId("panel").scrollTop = 0;
  }, [selected?.key, query, showsOwn]);
  /** @param {KeyboardEvent} event */
  const goToFirst = (event) => {
    const hit = event.key === "Enter" && found && firstHit(found, query.trim());
    if (hit) exploring.goTo(hit);
  };
  return html`
    <div class="explorer ${wide ? "wide" : ""}">
      <div class="tools">
        <label>vhost <select id="vhost" autocomplete="off" value=${graph.title} onChange=${(/** @type {On<HTMLSelectElement>} */ event) => exploring.open(graphs[event.currentTarget.selectedIndex])}>
          ${graphs.map(({ title }) => html`<option value=${title}>${title}</option>`)}
        </select></label>
        <input id="search" type="search" placeholder="Search names, keys and rules  ( / )" aria-label="Search" autocomplete="off" spellcheck=${false}
          value=${query} onInput=${(/** @type {On<HTMLInputElement>} */ event) => exploring.search(event.currentTarget.value)} onKeyDown=${goToFirst} />
      </div>
      <${Picture} exploring=${exploring} part=${showsOwn ? undefined : part} lighting=${showsOwn ? ownLighting : lighting} badges=${badges} onPick=${showsOwn ? exploring.select : onPick} />
      <aside id="panel">${showsOwn ? html`<${ExploringPanel} exploring=${exploring} extras=${extras} />` : children}</aside>
      <${Legend} />
    </div>`;
}
