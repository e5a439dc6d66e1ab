// The list of the project's roots, newest first.

import { get } from "./api.js";
import { act, byId, fill, keep, make } from "./dom.js";
import { badge, money } from "./format.js";
import { addressOf, agents, changed, learn, oldestFirst, onChange, view } from "./model.js";

const PAGE = 50;
let shown = 0;
/** @type {string | null} */
let next = null;

export async function loadRoots() {
  if (shown === 0 || next) {
    /** @type {{agents: Agent[], next: string | null}} */
    const page = await get(`agents?limit=${PAGE}${next ? `&before=${next}` : ""}`);
    next = page.next;
    learn(page.agents.reverse());
  }
  shown += PAGE;
  changed();
}

export function newestRoots() {
  return oldestFirst([...agents.values()].filter((agent) => !agent.parent)).reverse();
}

/** @type {WeakMap<HTMLElement, Agent>} */
const painted = new WeakMap();

/**
 * @param {HTMLElement} item
 * @param {Agent} root
 */
function paintRoot(item, root) {
  const link = /** @type {HTMLAnchorElement} */ (item.firstElementChild);
  link.href = addressOf(root.id);
  link.ariaCurrent = root.id === view.root ? "true" : null;
  if (painted.get(item) === root) return;
  painted.set(item, root);
  const cost = make("span", "figure", money(root.usage.cost_usd, root.usage.estimated));
  fill(link, make("span", "task", root.title), badge(root), cost);
}

onChange(() => {
  const roots = newestRoots();
  /** @type {[string, Agent][]} */
  const entries = roots.slice(0, shown).map((root) => [root.id, root]);
  keep(byId("roots"), entries, () => make("li", "", make("a", "")), paintRoot);
  byId("older").hidden = !next && roots.length <= shown;
  byId("empty").hidden = shown === 0 || roots.length > 0;
});

act(byId("older"), "click", loadRoots);
