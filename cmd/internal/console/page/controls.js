/** @param {{label: string, id: string, value: string, hint?: string, choices?: string[], wide?: boolean, onValue(value: string): void}} props */
function Field({ label, id, value, hint, choices, wide, onValue }) {
  return html`
    <label class="field ${wide ? "wide" : ""}">${label}
      <input id=${id} value=${value} placeholder=${hint} list=${choices && `${id}-choices`} autocomplete="off" spellcheck=${false}
        onInput=${(/** @type {On<HTMLInputElement>} */ event) => onValue(event.currentTarget.value)} />
      ${choices && html`<datalist id="${id}-choices">${choices.slice(0, 300).map((choice) => html`<option value=${choice} />`)}</datalist>`}
    </label>`;
}

/** @param {{id?: string, checked: boolean, onValue(checked: boolean): void, children: View}} props */
function Tick({ id, checked, onValue, children }) {
  return html`
    <label class="tick"><input id=${id} type="checkbox" checked=${checked} onChange=${(/** @type {On<HTMLInputElement>} */ event) => onValue(event.currentTarget.checked)} /> ${children}</label>`;
}

/**
 * Shows nothing without text.
 * @param {{tone: string, title?: string, text: string | undefined, children?: View}} props
 */
function Notice({ tone, title, text, children }) {
  return text && html`<div class="finding notice ${tone}" role=${tone === "error" ? "alert" : "status"}>${title && html`<b>${title}</b>`}<span class="lines">${text}</span>${children}</div>`;
}

/** @param {{id: string, label: string, text: string}} props */
function Copy({ id, label, text }) {
  const [outcome, setOutcome] = useState("");
  useEffect(() => setOutcome(""), [text]);
  const copy = () => navigator.clipboard.writeText(text).then(() => setOutcome("Copied"), () => setOutcome("Select the text to copy it"));
  return html`
    <div class="copy">
      <div class="buttons"><button id=${id} onClick=${copy}>${label}</button><span class="faint" role="status">${outcome}</span></div>
      <pre id="${id}-text">${text}</pre>
    </div>`;
}

/** @param {{following: Following}} props */
function Progress({ following: { job, isBusy, stop } }) {
  return isBusy && html`
    <div class="progress" role="status">
      <progress max=${job?.ready || 1} value=${job?.examined ?? 0}></progress>
      <span>${job?.ready ? `${number(job.examined)} of ${number(job.ready)} gone through` : "Opening the queue…"}</span>
      <button type="button" class="stop" disabled=${!job} onClick=${stop}>Stop</button>
    </div>`;
}

/** @param {{notes: string[] | undefined}} props */
const Notes = ({ notes }) => notes?.map((note) => html`<p class="faint note">${note}</p>`);
