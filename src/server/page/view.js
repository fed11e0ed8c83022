// What is being looked at. It lives in the address, so every view has a URL.

/** @typedef {{window: string, source: string, kind: string, q: string, word: string, cluster: string}} View */

export const TOTAL = "total";
const ROWS = 20;

/** @returns {View} */
export function current() {
  const given = new URLSearchParams(location.search);
  const [window, source, kind, q, word] = ["window", "source", "kind", "q", "word"].map((name) => given.get(name) ?? "");
  return { window, source, kind, q, word, cluster: given.get("cluster") ? "1" : "" };
}

/** The address of the current view with some changes. @param {Partial<View>} changes */
export function address(changes) {
  return `?${encode({ ...current(), ...changes })}`;
}

/** The API's parameters for the current view. A search with no wildcard matches anywhere in a word. */
export function parameters() {
  const { window, source, kind, q, word, cluster } = current();
  const glob = q === "" || /[*?[]/.test(q) ? q : `*${q.replaceAll("\\", "\\\\")}*`;
  return encode({ window: window === TOTAL ? "" : window, source, kind, glob, word, cluster, n: String(ROWS) });
}

/** @param {Record<string, string>} values */
function encode(values) {
  return String(new URLSearchParams(Object.entries(values).filter(([, value]) => value !== "")));
}
