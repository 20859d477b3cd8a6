// Text reaches the page only as text nodes, so a name is never read as markup.

const html = htm.bind(preact.h);
const { useState, useEffect, useLayoutEffect, useMemo, useRef } = preactHooks;

/**
 * The picture is drawn once and then only lit, so it does without the view library.
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(string | false | Element | Element[])} children
 */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** Whether the window has the narrow layout of page.css. */
const isNarrow = () => matchMedia("(max-width: 760px)").matches;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {number} n */
const number = (n) => n.toLocaleString("en");
/** @param {number} n @param {string} noun */
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
/** @param {number[]} values */
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

/**
 * For a key that is known to be there.
 * @template K, V
 * @param {Map<K, V>} map @param {K} key
 */
const valueAt = (map, key) => /** @type {V} */ (map.get(key));

/**
 * The part of the address after #, which Back and Forward restore.
 * @returns {[URLSearchParams, (changes: Record<string, string>) => void]}
 */
function useAddress() {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return [new URLSearchParams(hash.slice(1)), (changes) => {
    const parts = new URLSearchParams(location.hash.slice(1));
    for (const [name, value] of Object.entries(changes)) parts.set(name, value);
    location.hash = String(parts);
    setHash(location.hash);
  }];
}

/**
 * Listens on the whole page for keys that are not typed into a field. Esc counts there too.
 * @param {Record<string, () => void>} actions
 */
function useKeys(actions) {
  useLayoutEffect(() => {
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      const isTyped = event.target instanceof Element && event.target.matches("input, select, textarea") && event.key !== "Escape";
      if (isTyped || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
      event.preventDefault();
      actions[event.key]();
    };
    document.addEventListener("keydown", press);
    return () => document.removeEventListener("keydown", press);
  });
}
