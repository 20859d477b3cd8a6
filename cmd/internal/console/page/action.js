// Replay, download and discard each go through a preview, a confirmation and a result, in one dialog.

/** @type {Record<string, {verb: string, done: string}>} */
const ACTIONS = { replay: { verb: "Replay", done: "Replayed" }, download: { verb: "Download", done: "Downloaded" }, discard: { verb: "Discard", done: "Discarded" } };
const NO_REPLAY_OPTIONS = { to: "", limit: "", rate: "", max_replays: "", drop_expiration: false, allow_data_loss: /** @type {string[]} */ ([]) };

/** @param {{options: typeof NO_REPLAY_OPTIONS, onChange(changes: Partial<typeof NO_REPLAY_OPTIONS>): void}} props */
function ReplayOptions({ options, onChange }) {
  /** @param {"to" | "limit" | "rate" | "max_replays"} name @param {string} label @param {string} hint */
  const field = (name, label, hint) =>
    html`<${Field} id="replay-${name}" label=${label} hint=${hint} value=${options[name]} onValue=${(/** @type {string} */ value) => onChange({ [name]: value })} />`;
  return html`
    <div class="fields">
      ${field("to", "To queue", "where each died")}${field("limit", "At most", "all")}${field("rate", "Per second", "no limit")}${field("max_replays", "Replays of each", "3")}
    </div>
    <${Tick} checked=${options.drop_expiration} onValue=${(/** @type {boolean} */ drop_expiration) => onChange({ drop_expiration })}>Leave off each message's own expiration<//>
    ${options.allow_data_loss.length > 0 && html`<${Notice} tone="warning" text="You have accepted that ${options.allow_data_loss.join(", ")} may lose messages." />`}`;
}

/** @param {{outcomes: Outcome[], accept?(queue: string): void}} props */
function Outcomes({ outcomes, accept }) {
  return html`
    <table id="outcomes">${outcomes.map(({ count: messages, text, cause, target }) => html`
      <tr class=${cause === "" ? "good" : cause === "filtered" ? "" : "warning"}>
        <td class="figure">${number(messages)}</td>
        <td>${cause && "stay: "}${text} ${accept && cause === "target_may_discard" && html`<button class="link" onClick=${() => accept(target)}>Accept that</button>`}</td>
      </tr>`)}
    </table>`;
}

/**
 * @param {{request: JobRequest, described: string, expected: number, onClose(hasChanged: boolean): void}} props
 * The request is that of the search, with the action's kind. Expected is how many messages it has shown to be selected.
 */
function ActionDialog({ request, described, expected, onClose }) {
  const { kind, queue } = request, { verb, done } = ACTIONS[kind];
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null)), preview = useJob(), run = useJob();
  const [options, setOptions] = useState(NO_REPLAY_OPTIONS), [typed, setTyped] = useState("");
  const numbers = [options.limit, options.rate, options.max_replays].map((text) => text.trim());
  const areValid = numbers.every((text) => /^([1-9]\d{0,8})?$/.test(text)), [limit, rate, max_replays] = numbers.map(Number);
  const startPreview = () => preview.start("jobs", kind === "replay" ? { ...request, ...options, limit, rate, max_replays } : request);
  /** @param {Partial<typeof options>} changes */
  const change = (changes) => {
    setOptions({ ...options, ...changes });
    preview.forget();
  };
  const hasBegun = run.isBusy || run.job !== undefined, current = hasBegun || run.error ? run : preview, { job } = current;
  const isBusy = preview.isBusy || run.isBusy, previewed = preview.job && !preview.isBusy && !preview.job.error && !preview.error ? preview.job : undefined;
  const selected = kind === "download" ? expected : (previewed?.picked ?? 0);
  const result = hasBegun && !run.isBusy ? run.job : undefined;
  const fileAddress = result && kind === "download" && !result.error && `/api/jobs/${result.id}/file?token=${TOKEN}`;

  useLayoutEffect(() => {
    dialog.current?.showModal();
    // The search has been the preview of a download, which changes nothing more than a search does.
    if (kind !== "download") startPreview();
  }, []);
  useEffect(() => {
    // After Back, an open dialog would be hidden, and still block the page.
    const close = () => dialog.current?.close();
    addEventListener("hashchange", close);
    return () => removeEventListener("hashchange", close);
  }, []);
  useEffect(() => {
    if (fileAddress) byId("file").click();
  }, [fileAddress]);
  useEffect(() => {
    // The safe choice has the focus, unless the next step is to type.
    if (!isBusy) (document.getElementById("typed") ?? byId("close")).focus();
  }, [isBusy]);

  const mayConfirm = selected > 0 && (kind !== "discard" || typed === queue);
  const confirm = () => (kind === "download" ? run.start("jobs", request) : run.start(`jobs/${previewed?.id}/confirm`, { queue: typed }));
  /** @param {Event} event */
  const cancel = (event) => isBusy && event.preventDefault();
  /** @param {Event} event */
  const submitName = (event) => {
    event.preventDefault();
    if (mayConfirm) confirm();
  };
  const tone = result?.error ? "error" : result && result.picked < selected ? "warning" : "good";
  return html`
    <dialog ref=${dialog} aria-labelledby="action" onCancel=${cancel} onClose=${() => onClose(hasBegun && kind !== "download")}>
      <h1 id="action">${verb} from ${queue}</h1>
      <p class="faint">In vhost ${request.vhost}: ${described}.</p>
      ${kind === "replay" && !hasBegun && html`<fieldset disabled=${isBusy}><${ReplayOptions} options=${options} onChange=${change} /></fieldset>`}
      ${!areValid && html`<${Notice} tone="error" text="Give whole numbers from 1, or leave the fields empty." />`}
      <${Progress} following=${current} />
      <${Notice} tone="error" text=${current.error || job?.error} />
      ${!hasBegun && kind === "download" && html`
        <p id="preview">A copy of ${count(selected, "message")} is saved as a file that <code>rmqtopo dlq restore</code> reads. They stay in the queue.</p>`}
      ${!hasBegun && previewed && html`<p id="preview"><b>This would ${kind} ${number(selected)} of ${count(previewed.ready, "message")}.</b></p>`}
      ${result && html`<div id="result"><${Notice} tone=${tone} text="${done} ${number(result.picked)} of ${count(result.ready, "message")}." /></div>`}
      ${fileAddress && html`<p><a id="file" href=${fileAddress} download>Save the file again</a></p>`}
      ${job && !isBusy && html`
        <${Outcomes} outcomes=${job.outcomes} accept=${!hasBegun && ((/** @type {string} */ target) => change({ allow_data_loss: [...options.allow_data_loss, target] }))} />
        <${Groups} groups=${job.groups} />`}
      <${Notes} notes=${job?.notes} />
      ${kind === "discard" && !hasBegun && selected > 0 && html`
        <form onSubmit=${submitName}>
          <${Field} id="typed" label="This deletes them for good. Type the queue's name to go ahead." hint=${queue} value=${typed} onValue=${setTyped} />
        </form>`}
      <div class="buttons last">
        <button id="close" disabled=${isBusy} onClick=${() => dialog.current?.close()}>${hasBegun ? "Close" : "Cancel"}</button>
        ${!hasBegun && (kind === "download" || previewed
          ? html`<button id="confirm" class=${kind === "discard" ? "danger" : "primary"} disabled=${!mayConfirm} onClick=${confirm}>${verb} ${count(selected, "message")}</button>`
          : html`<button id="preview-again" disabled=${isBusy || !areValid} onClick=${startPreview}>Preview</button>`)}
      </div>
    </dialog>`;
}
