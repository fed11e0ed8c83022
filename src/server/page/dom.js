// Writes to the document. Users' text only ever goes in as text.

/** Characters that would be invisible, or would reorder what stands around them. */
const STEERING = /[^\P{Cc}\t]|[\u2028-\u202e\u2066-\u2069]/gu;

/** @param {string} selector @param {ParentNode} [within] */
export function find(selector, within = document) {
  return /** @type {HTMLElement} */ (within.querySelector(selector));
}

/** @param {string} selector */
export function field(selector) {
  return /** @type {HTMLInputElement} */ (find(selector));
}

/** Leaves unchanged text alone, so that a selection in it survives.
 * @param {Element} element @param {string} text */
export function write(element, text) {
  const shown = text.replace(STEERING, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);
  if (element.textContent !== shown) element.textContent = shown;
}

/** The content of a template, or else a new element of that name. @param {string} name */
export function make(name) {
  const template = document.querySelector(`template#${name}`);
  if (template instanceof HTMLTemplateElement) return document.importNode(template.content, true);
  const fragment = document.createDocumentFragment();
  fragment.append(document.createElement(name));
  return fragment;
}

/** Gives a list one child for each item. A child stays with its key, and keeps the focus.
 * @template T
 * @param {Element} list @param {string} template @param {T[]} items
 * @param {(item: T) => string} keyOf @param {(child: HTMLElement, item: T) => void} update */
export function fill(list, template, items, keyOf, update) {
  const focused = document.activeElement;
  const keys = items.map(keyOf);
  const old = new Map([...list.children].map((child) => [child.getAttribute("data-key"), child]));
  old.forEach((child, key) => keys.includes(key ?? "") || child.remove());
  items.forEach((item, index) => {
    const child = /** @type {HTMLElement} */ (old.get(keys[index]) ?? make(template).firstElementChild);
    child.dataset.key = keys[index];
    update(child, item);
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
  });
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {number} count */
export const exact = (count) => count.toLocaleString();

/** @param {number} amount */
export const rough = (amount) => amount.toLocaleString(undefined, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** The local time, with the date unless it is today. @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}
