// Building the page. Text only ever becomes a text node, and the CSP forbids all else.

/** Controls, and the marks that reorder text, which could disguise a command that waits for approval. */
const INVISIBLE = /(?![\n\t])\p{Cc}|[\u202a-\u202e\u2066-\u2069]/gu;

/** @param {string} text */
function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(INVISIBLE, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`);
}

/** @typedef {Node | string | false | null} Child */

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (typeof child === "string" ? visible(child) : child || [])));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * An input, a select or a text area.
 *
 * @param {string} id
 */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * A section whose content is built when it is first opened.
 *
 * @param {HTMLElement} summary
 * @param {() => Node[]} content
 */
export function folded(summary, content) {
  const details = make("details", "", summary);
  details.addEventListener("toggle", () => details.append(...content()), { once: true });
  return details;
}

/**
 * Keeps one element for each key, so that focus, typed text and a click under way survive an update.
 *
 * @template T
 * @param {HTMLElement} parent
 * @param {[string, T][]} entries
 * @param {(value: T) => HTMLElement} create
 * @param {(element: HTMLElement, value: T) => void} [update]
 */
export function keep(parent, entries, create, update) {
  const [wanted, known] = [new Map(entries), new Map()];
  for (const child of [...parent.children]) {
    const key = child.getAttribute("data-key") ?? "";
    if (wanted.has(key)) known.set(key, child);
    else child.remove();
  }
  entries.forEach(([key, value], index) => {
    const element = known.get(key) ?? create(value);
    element.dataset.key = key;
    update?.(element, value);
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
}

/** @param {unknown} error */
export function complain(error) {
  fill(byId("notice-text"), error instanceof Error ? error.message : String(error));
  byId("notice").hidden = false;
}

/**
 * Runs an action once at a time, and shows why if it fails.
 *
 * @param {HTMLElement} control
 * @param {"click" | "submit"} type
 * @param {() => Promise<unknown>} action
 */
export function act(control, type, action) {
  control.addEventListener(type, (event) => {
    event.preventDefault();
    // The second half of a double click could land on the item that has moved up.
    if (control.ariaBusy || (event instanceof MouseEvent && event.detail > 1)) return;
    control.ariaBusy = "true";
    byId("notice").hidden = true;
    action()
      .catch(complain)
      .finally(() => (control.ariaBusy = null));
  });
}
