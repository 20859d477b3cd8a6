const TOKEN = new URLSearchParams(location.search).get("token") ?? "";
const CONSOLE_GONE = "The console does not answer. Is `rmqtopo ui` still running?";

/**
 * Never throws. With a body it is a POST.
 * @template T
 * @param {string} path @param {object} [body]
 * @returns {Promise<Answer<T>>}
 */
async function ask(path, body) {
  try {
    const response = await fetch(`/api/${path}`, { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${TOKEN}` }, body: JSON.stringify(body) });
    return response.ok ? await response.json() : { error: await response.text() };
  } catch {
    return { error: CONSOLE_GONE };
  }
}

/**
 * Asks at once, and again after each answer, while the page is in view. Nothing is asked without a path.
 * @template T
 * @param {string | undefined} path @param {number} pause Infinity asks only when the path changes.
 * @returns {Answer<T> | undefined} The latest, which may be for an earlier path.
 */
function usePolling(path, pause) {
  const [answer, setAnswer] = useState(/** @type {Answer<T> | undefined} */ (undefined));
  useEffect(() => {
    if (!path) return;
    let isWanted = true, timer = 0;
    const poll = async (isFirst = false) => {
      if (isFirst || !document.hidden) {
        const latest = await ask(path);
        if (isWanted) setAnswer(latest);
      }
      if (isWanted && pause < Infinity) timer = setTimeout(poll, pause);
    };
    poll(true);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [path]);
  return answer;
}

/** @type {Set<string>} The ids of the jobs whose progress a part of the page shows, or has shown to its end. */
const followedJobs = new Set();

/**
 * Starts a job, and follows it to its end. The job goes on if the page does not.
 * @returns {Following}
 */
function useJob() {
  const [state, setState] = useState({ job: /** @type {Job | undefined} */ (undefined), error: "", isBusy: false });
  const turn = useRef(0);
  useEffect(() => () => void turn.current++, []);
  return {
    ...state,
    async start(path, body) {
      const mine = ++turn.current;
      setState({ job: undefined, error: "", isBusy: true });
      /** @type {Answer<Job>} */
      let { result: job, error = "" } = await ask(path, body);
      if (job) followedJobs.add(job.id);
      while (mine === turn.current) {
        const isBusy = job !== undefined && job.running && !error;
        setState({ job, error, isBusy });
        if (!job || !isBusy) return;
        await new Promise((resolve) => setTimeout(resolve, 150));
        /** @type {Answer<Job>} */
        const latest = await ask(`jobs/${job.id}`);
        [job, error] = [latest.result ?? job, latest.error ?? ""];
      }
      if (job) followedJobs.delete(job.id);
    },
    stop: () => void (state.job && ask(`jobs/${state.job.id}/stop`, {})),
    forget() {
      turn.current++;
      setState({ job: undefined, error: "", isBusy: false });
    },
  };
}
