// One queue: a search of its messages, and what can be done with those that it finds.

/** @type {Selectors} The names are those of the flags. */
const NO_SELECTORS = { body: "", "message-id": "", header: "", reason: "", from: "", key: "", exception: "", since: "", until: "" };

/** @param {Selectors} selectors */
const flagsOf = (selectors) => Object.entries(selectors).filter(([, value]) => value !== "").map(([name, value]) => `--${name}=${value}`);

/** @param {{selectors: Selectors, reasons: string[], onChange(changes: Partial<Selectors>): void, children: View}} props */
function SelectorFields({ selectors, reasons, onChange, children }) {
  /** @param {keyof Selectors} name @param {string} label @param {string} hint */
  const field = (name, label, hint) =>
    html`<${Field} id="select-${name}" label=${label} hint=${hint} value=${selectors[name]} onValue=${(/** @type {string} */ value) => onChange({ [name]: value })} />`;
  return html`
    <div class="fields selectors">
      ${field("body", "Body contains", "")}${field("message-id", "Message id", "")}${field("header", "Header", "NAME=VALUE")}
      <label class="field">Reason
        <select id="select-reason" value=${selectors.reason} onChange=${(/** @type {On<HTMLSelectElement>} */ event) => onChange({ reason: event.currentTarget.value })}>
          <option value="">any</option>${reasons.map((reason) => html`<option>${reason}</option>`)}
        </select>
      </label>
      ${field("from", "Died in queue", "")}${field("key", "Routing key", "with * and #")}${field("exception", "Exception contains", "")}
      ${field("since", "Since", "2h, or a UTC time")}${field("until", "Until", "30m, or a UTC time")}
      ${children}
    </div>`;
}

/**
 * Says what a search has left unread, and asks for what it could not do without.
 * @param {{job: Job, allowWrites: boolean, onConsent(consent: Partial<JobRequest>): void}} props
 */
function Consent({ job, allowWrites, onConsent }) {
  if (job.needs === "hold") {
    return html`
      <${Notice} tone="warning" title="Only the first ${count(job.examined, "message")} were read"
        text="To read on, the console must hold the messages unacknowledged until it is done, which it can do for 65,535 at most. That is slow in a deep queue, and some hosted brokers forbid it. With --allow-writes it copies them to the tail instead.">
        <br /><button id="consent" onClick=${() => onConsent({ hold: true })}>Hold them and read on</button>
      <//>`;
  }
  if (!job.error && job.examined < job.ready) {
    return html`
      <${Notice} tone="warning" title="${count(job.ready - job.examined, "message")} of ${number(job.ready)} were not read"
        text="The search says nothing of those.${allowWrites ? "" : " With --allow-writes the console can read a queue of any depth."}" />`;
  }
  return job.needs === "rotate" && html`
    <${Notice} tone="warning" title="This queue has a delivery limit, so no message was touched"
      text="Each ordinary look counts against that limit, and one too many deletes the message. The console can look safely by swapping each message for a copy at the tail. That keeps their order, and starts any TTL anew.${allowWrites ? "" : " It is a change, so start the console with --allow-writes."}">
      ${allowWrites && html`<br /><button id="consent" class="primary" onClick=${() => onConsent({ rotate: true })}>Look by copying to the tail</button>`}
      <details><summary>How to lift the limit</summary><pre>${job.error}</pre></details>
    <//>`;
}

/** @param {{queue: QueueName, watched: Watched | undefined, reasons: string[], allowWrites: boolean}} props */
function QueueWorkspace({ queue, watched, reasons, allowWrites }) {
  const [selectors, setSelectors] = useState(NO_SELECTORS), [ticked, setTicked] = useState(/** @type {string[]} */ ([]));
  const [group, setGroup] = useState(/** @type {Group | undefined} */ (undefined));
  // The request is that of the latest search, and actions go by it.
  const [request, setRequest] = useState(/** @type {JobRequest} */ ({ kind: "search", vhost: queue.vhost, queue: queue.name, selectors: [] }));
  const [action, setAction] = useState(""), [isOutdated, setOutdated] = useState(false), searching = useJob();
  /** @param {Partial<JobRequest>} changes */
  const search = (changes) => {
    const next = { ...request, ...changes };
    setRequest(next);
    setTicked([]);
    setOutdated(false);
    searching.start("jobs", next);
    // The button that was pressed may go with the old result.
    byId("read").focus();
  };
  /** @param {Group | undefined} chosen */
  const searchIn = (chosen) => {
    setGroup(chosen);
    search({ selectors: flagsOf(selectors), group: chosen?.fingerprint });
  };
  const clear = () => {
    setSelectors(NO_SELECTORS);
    setGroup(undefined);
  };
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    if (!searching.isBusy) searchIn(group);
  };
  /** @param {boolean} hasChanged */
  const closeAction = (hasChanged) => {
    setAction("");
    if (!hasChanged) return;
    setOutdated(true);
    searching.forget();
    byId("read").focus();
  };

  const job = searching.isBusy ? undefined : searching.job, hasSelectors = flagsOf(selectors).length > 0 || group !== undefined;
  const isStale = JSON.stringify([flagsOf(selectors), group?.fingerprint]) !== JSON.stringify([request.selectors, request.group]);
  const fingerprints = job?.messages.map((letter) => letter.fingerprint).filter((fingerprint) => ticked.includes(fingerprint)) ?? [];
  const groupText = group && [group.title, `key ${group.key_label}`, group.exception_label].filter(Boolean).join(", ");
  const searched = [groupText, ...request.selectors].filter(Boolean).join(" ") || "every message";
  const selected = ticked.length > 0 ? fingerprints.length : (job?.picked ?? 0);
  const described = ticked.length > 0 ? `the ${count(selected, "message")} that you ticked`
    : job && job.examined < job.ready ? `${searched}, among the first ${number(job.examined)}` : searched;
  const feeders = watched && [...watched.from_queues, ...watched.from_exchanges];
  return html`
    <h1>${watched?.label ?? queue.name}</h1>
    <p class="faint">In vhost ${watched?.vhost_label ?? queue.vhost}${feeders?.length ? `, fed by ${feeders.slice(0, 5).join(", ")}${feeders.length > 5 ? ` and ${feeders.length - 5} more` : ""}` : ""}.</p>
    <${Notice} tone="error" text=${watched?.state !== "over" && watched?.problem} />
    <form onSubmit=${submit}>
      <${SelectorFields} selectors=${selectors} reasons=${reasons} onChange=${(/** @type {Partial<Selectors>} */ changes) => setSelectors({ ...selectors, ...changes })}>
        <div class="submit">
          <button id="read" class="primary" aria-disabled=${searching.isBusy}>${hasSelectors ? "Search" : "Read the messages"}</button>
          ${hasSelectors && html`<button type="button" id="clear" onClick=${clear}>Clear</button>`}
        </div>
      <//>
    </form>
    ${group && html`<p id="group">Only one group: <b>${groupText}</b> <button class="link" disabled=${searching.isBusy} onClick=${() => searchIn(undefined)}>Show all groups</button></p>`}
    ${!searching.job && !searching.isBusy && html`<p class="faint">${isOutdated ? "The queue has changed. Read it again to see what is left." : "No message is read until you ask."}</p>`}
    <${Progress} following=${searching} />
    <${Notice} tone="error" text=${searching.error || (job?.needs !== "rotate" && job?.error)} />
    ${job && html`<${Consent} job=${job} allowWrites=${allowWrites} onConsent=${search} />`}
    ${job && !job.error && html`
      <div class="heading-row found">
        <p id="found" role="status"><b>${request.selectors.length > 0 || request.group ? `${number(job.picked)} of ${count(job.examined, "message")} match` : count(job.examined, "message")}</b>
          ${job.picked > job.messages.length && html`<span class="faint"> · the first ${job.messages.length} are listed</span>`}</p>
        ${job.picked > 0 && html`
          <div class="buttons">
            <span id="selection" class="faint">${isStale ? "Search again first:" : ticked.length > 0 ? `${number(selected)} ticked:` : `All ${number(selected)}:`}</span>
            ${Object.entries(ACTIONS).map(([kind, { verb }]) => html`
              <button id=${kind} disabled=${isStale || (!allowWrites && kind !== "download")} onClick=${() => setAction(kind)}>${verb}…</button>`)}
            ${!allowWrites && html`<span class="faint">Replay and discard need --allow-writes.</span>`}
          </div>`}
      </div>
      <${Groups} groups=${job.groups} onPick=${searchIn} />
      <${Letters} key=${job.id} letters=${job.messages} ticked=${ticked} onTicked=${setTicked} />
      ${job.notes.length > 0 && html`<details><summary class="faint">${count(job.notes.length, "note")} on this queue</summary><${Notes} notes=${job.notes} /></details>`}`}
    ${action && html`<${ActionDialog} request=${{ ...request, kind: action, fingerprints }} described=${described} expected=${selected} onClose=${closeAction} />`}`;
}
