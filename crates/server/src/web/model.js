// What the page knows, and which agent is selected.

/** @type {Map<string, Agent>} in the order of their making, as far as it is known */
export const agents = new Map();

export const view = { root: "", selected: "", inbox: /** @type {Item[]} */ ([]) };

/** @type {(() => void)[]} */
const painters = [];
let isDue = false;

/** @param {() => void} paint */
export function onChange(paint) {
  painters.push(paint);
}

/** However often it is called, the page is painted once a frame. */
export function changed() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    painters.forEach((paint) => paint());
  });
}

/**
 * Adds what was fetched, oldest first. What the event stream has told is never older for long, so it stays.
 *
 * @param {Agent[]} fetched
 */
export function learn(fetched) {
  for (const agent of fetched) {
    const known = agents.get(agent.id) ?? agent;
    agents.delete(agent.id);
    agents.set(agent.id, known);
  }
  changed();
}

/** @param {Agent[]} some */
export function oldestFirst(some) {
  return some.sort((left, right) => Number(left.created_at > right.created_at) - Number(left.created_at < right.created_at));
}

/** @param {Agent} agent */
export function hasEnded({ status }) {
  return status === "completed" || status === "failed" || status === "cancelled";
}

/** @param {Agent} agent */
export function isDriven({ status }) {
  return status === "queued" || status === "running" || status === "waiting";
}

/**
 * The address of the page with this agent selected.
 *
 * @param {string} id
 */
export function addressOf(id) {
  const state = new URLSearchParams(location.hash.slice(1));
  state.set("agent", id);
  return `#${state}`;
}

/**
 * Selects an agent of the tree that is shown.
 *
 * @param {string} id
 */
export function select(id) {
  view.selected = id;
  history.replaceState(null, "", addressOf(id));
  changed();
}
