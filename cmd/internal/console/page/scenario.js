// The message that is being tried. The page writes it as the flags of simulate, and the console reads those as the command does.

const EVERY_TIME = -1, TYPING_PAUSE = 200;
/** @type {Record<string, [string, string]>} The word on each button, and that for a queue which does so. */
const VERBS = { reject: ["Reject", "rejects"], requeue: ["Requeue", "requeues"], ack: ["Ack", "acknowledges"], full: ["Full", "is full"] };
/** @param {string} verb */
const isCounted = (verb) => verb === "reject" || verb === "requeue";

/** @param {string} vhost @param {string} exchange @returns {Form} */
const emptyForm = (vhost, exchange, key = "") => ({ vhost, exchange, key, headers: "", user: "", expiration: "", priority: "", mandatory: false, explore: false, acts: [] });

/** @param {Form} form */
function argumentsOf(form) {
  const headers = form.headers.trim(), isJSON = headers.startsWith("{");
  const optional = /** @type {const} */ (["user", "expiration", "priority"]).filter((name) => form[name].trim());
  return [
    `--vhost=${form.vhost}`, `--exchange=${form.exchange}`, `--key=${form.key}`, `--mandatory=${form.mandatory}`, `--explore=${form.explore}`,
    ...(isJSON ? [`--headers=${headers}`] : headers.split("\n").filter((line) => line.trim()).map((line) => `--header=${line}`)),
    ...optional.map((name) => `--${name}=${form[name].trim()}`),
    ...(form.explore ? [] : form.acts).map(({ verb, queue, times }) => `--${verb}=${queue}${isCounted(verb) ? `=${times === EVERY_TIME ? "always" : times}` : ""}`),
  ];
}

/**
 * A bare name means the queues of that name in all linked vhosts, so the vhost is added as in a test.
 * @param {GraphNode} node @param {Form} form @param {Graph} graph
 */
function queueNameIn(node, form, graph) {
  const hasNamesake = graph.nodes.some((other) => other.kind === "queue" && other.name === node.name && other.vhost !== node.vhost);
  return node.vhost === form.vhost && !hasNamesake ? node.name : `${node.name}@${node.vhost}`;
}

/** @param {Publisher[]} publishers @param {GraphNode} node */
const publisherAt = (publishers, node) => publishers.find(({ name, form }) => name === node.name && form.vhost === node.vhost);

/**
 * @param {Shown} shown @param {Graph} graph The open one. A form for another is put aside.
 * @param {boolean} isInView
 * @returns {Trying}
 */
function useTrying(shown, graph, isInView) {
  const [kept, setForm] = useState(/** @type {Form | undefined} */ (undefined));
  const [answer, setAnswer] = useState(/** @type {Answer<Trace> | undefined} */ (undefined));
  const first = useMemo(() => {
    const exchange = graph.nodes.find((node) => node.kind === "exchange" && node.vhost), queue = graph.nodes.find((node) => node.kind === "queue");
    const fallback = exchange ? emptyForm(exchange.vhost, exchange.name, graph.keys.keys().next().value) : graph.vhosts[0] && emptyForm(graph.vhosts[0], "", queue?.name);
    return shown.publishers.find(({ form }) => graph.vhosts.includes(form.vhost))?.form ?? (fallback || undefined);
  }, [graph]);
  const form = kept && graph.vhosts.includes(kept.vhost) ? kept : first;
  const asked = form && JSON.stringify(argumentsOf(form));
  useEffect(() => {
    if (!form || !isInView) return;
    let isWanted = true;
    const timer = setTimeout(async () => {
      const latest = await ask("simulate", argumentsOf(form));
      if (isWanted) setAnswer(latest);
    }, TYPING_PAUSE);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [asked, shown.version, isInView]);
  /** @param {Partial<Form>} changes */
  const change = (changes) => form && setForm({ ...form, ...changes });
  /** @param {string} verb @param {GraphNode} node */
  const actOf = (verb, node) => form?.acts.find((act) => act.verb === verb && [node.name, `${node.name}@${node.vhost}`].includes(act.queue));
  return {
    form, answer, change,
    has: (verb, node) => actOf(verb, node) !== undefined,
    toggle(verb, node) {
      const act = actOf(verb, node);
      if (form) change({ explore: false, acts: act ? form.acts.filter((other) => other !== act) : [...form.acts, { verb, queue: queueNameIn(node, form, graph), times: 1 }] });
    },
    async play(witness) {
      setAnswer(undefined);
      /** @type {Answer<Trace>} */
      const played = await ask("simulate", witness);
      setAnswer(played);
      if (played.result) setForm(played.result.form);
    },
    startFrom(node) {
      const sent = node.kind === "publisher" ? publisherAt(shown.publishers, node)?.form : undefined;
      const entry = node.kind === "queue" ? emptyForm(node.vhost, "", node.name) : { ...(form ?? emptyForm("", "")), vhost: node.vhost, exchange: node.name };
      setForm({ ...(sent ?? entry), acts: form?.acts ?? [] });
    },
  };
}
