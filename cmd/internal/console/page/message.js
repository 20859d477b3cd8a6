/** @param {{title: string, pairs: Pair[]}} props */
function Pairs({ title, pairs }) {
  return pairs.length > 0 && html`
    <h2>${title}</h2>
    <table class="pairs">${pairs.map(({ name, value }) => html`<tr><th>${name}</th><td class="value">${value}</td></tr>`)}</table>`;
}

/** @param {{letter: Letter}} props */
function LetterPanel({ letter }) {
  return html`
    <article id="letter" aria-label="One message" tabindex="0">
      <h1>${letter.id || `Message ${number(letter.position)}`}</h1>
      <p class="faint">${letter.title} · key ${letter.key} · age ${letter.age} · number ${number(letter.position)} in the queue</p>
      <${Notice} tone="error" text=${letter.exception} />
      <${Notice} tone="warning" title="Possibly in a loop" text=${letter.loop} />
      <h2>Body</h2>
      <pre id="body">${letter.body}</pre>
      <small>${letter.body_note}</small>
      ${letter.history.length > 0 && html`<h2>History, newest first</h2><ul id="history">${letter.history.map((line) => html`<li>${line}</li>`)}</ul>`}
      <${Pairs} title="Headers" pairs=${letter.headers} />
      <${Pairs} title="Properties" pairs=${letter.properties} />
    </article>`;
}

/** @param {{groups: Group[], onPick?(group: Group): void}} props */
function Groups({ groups, onPick }) {
  const [areAllShown, showAll] = useState(false), shown = areAllShown ? groups : groups.slice(0, 6);
  const hasExceptions = groups.some((group) => group.exception), most = largest(groups.map((group) => group.count));
  return groups.length > 0 && html`
    <div class="scrolls"><table class="groups">
      <thead><tr><th class="figure">Count</th><th></th><th>Why, and where</th><th>Routing key</th>${hasExceptions && html`<th>Exception</th>`}${onPick && html`<th></th>`}</tr></thead>
      <tbody>${shown.map((group) => html`
        <tr>
          <td class="figure">${number(group.count)}</td>
          <td class="share"><i style=${{ width: `${(100 * group.count) / most}%` }}></i></td>
          <td>${group.title}${group.possible_loops > 0 && html`<small>${number(group.possible_loops)} possibly in a loop</small>`}</td>
          <td>${group.key_label}</td>
          ${hasExceptions && html`<td>${group.exception_label}</td>`}
          ${onPick && html`<td>${groups.length > 1 && html`<button class="link only" onClick=${() => onPick(group)}>Only these</button>`}</td>`}
        </tr>`)}
      </tbody>
    </table></div>
    ${groups.length > shown.length && html`<button class="link" onClick=${() => showAll(true)}>and ${count(groups.length - shown.length, "more group")}</button>`}`;
}

/** @param {{letters: Letter[], ticked: string[], onTicked(fingerprints: string[]): void}} props */
function Letters({ letters, ticked, onTicked }) {
  const [open, setOpen] = useState(0);
  /** @param {KeyboardEvent & {currentTarget: HTMLElement}} event */
  const step = (event) => {
    const next = open + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? NaN), buttons = event.currentTarget.querySelectorAll("button");
    if (!buttons[next]) return;
    event.preventDefault();
    setOpen(next);
    buttons[next].focus();
  };
  /** @param {Letter} letter @param {boolean} isTicked */
  const tick = ({ fingerprint }, isTicked) => onTicked(isTicked ? [...ticked, fingerprint] : ticked.filter((other) => other !== fingerprint));
  // Only the open row takes the Tab key, so that the list is one stop and not hundreds.
  return letters.length > 0 && html`
    <div class="letters">
      <ul id="letters" aria-label="Messages. The up and down keys go through them." onKeyDown=${step}>${letters.map((letter, i) => html`
        <li class=${i === open ? "open" : ""}>
          <input type="checkbox" aria-label="Select message ${letter.position}" tabindex=${i === open ? 0 : -1} checked=${ticked.includes(letter.fingerprint)}
            onChange=${(/** @type {On<HTMLInputElement>} */ event) => tick(letter, event.currentTarget.checked)} />
          <button tabindex=${i === open ? 0 : -1} aria-current=${i === open} onClick=${() => setOpen(i)}>
            <b>${letter.id || `Message ${number(letter.position)}`}</b> <span class="faint">${letter.title} · age ${letter.age}</span>
            <small>${letter.excerpt}</small>
          </button>
        </li>`)}
      </ul>
      <${LetterPanel} letter=${letters[open]} />
    </div>`;
}
