// The page that `rmqtopo graph` writes.

/** @param {{graphs: Graph[]}} props */
function StaticPage({ graphs }) {
  const exploring = useExploring(graphs);
  return graphs.length > 0 ? html`<${Explorer} exploring=${exploring} />` : html`<p id="message">There is nothing to draw.</p>`;
}

preact.render(html`<${StaticPage} graphs=${/** @type {GraphData[]} */ (JSON.parse(byId("data").textContent) ?? []).map(graphOf)} />`, byId("app"));
