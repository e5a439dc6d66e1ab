// Who ran when. Only the rows in view have their spans fetched.

import { get } from "./api.js";
import { byId, complain, fill, make } from "./dom.js";
import { duration } from "./format.js";
import { changed, isDriven } from "./model.js";

/** A browser has six connections to a server, and the event streams and the user's actions need theirs. */
const MAX_FETCHES = 2;
const TICKS = 4;

/** @type {Map<string, {of: Agent, spans: Span[]}>} */
const lanes = new Map();
/** @type {Set<string>} */
const fetching = new Set();

/**
 * Fetches for the rows that have nothing yet, and then for the stale ones.
 *
 * @param {Agent[]} inView
 */
export function refreshLanes(inView) {
  const stale = inView.filter((agent) => lanes.get(agent.id)?.of !== agent && !fetching.has(agent.id));
  stale.sort((left, right) => Number(lanes.has(left.id)) - Number(lanes.has(right.id)));
  stale.slice(0, MAX_FETCHES - fetching.size).forEach(fetchLane);
}

/** @param {Agent} agent */
async function fetchLane(agent) {
  fetching.add(agent.id);
  /** @type {{spans: Span[]} | void} */
  const timeline = await get(`agents/${agent.id}/timeline`).catch(complain);
  lanes.set(agent.id, { of: agent, spans: timeline?.spans ?? [] });
  fetching.delete(agent.id);
  changed();
}

/**
 * @param {Agent[]} tree the root first
 * @returns {Period}
 */
export function periodOf(tree) {
  // Times of agents are in whole seconds.
  const last = tree.reduce((latest, agent) => Math.max(latest, Date.parse(agent.updated_at) + 1000), 0);
  const now = Math.ceil(Date.now() / 1000) * 1000;
  return { start: Date.parse(tree[0].created_at), end: tree.some(isDriven) ? Math.max(last, now) : last };
}

/** @param {Period} period */
export function paintAxis({ start, end }) {
  const ticks = Array.from({ length: TICKS }, (_, index) => make("span", "", duration(((end - start) * index) / TICKS)));
  fill(byId("axis"), ...ticks);
}

/** @type {WeakMap<Element, {spans: Span[], end: number}>} */
const painted = new WeakMap();

/**
 * @param {Element} lane
 * @param {Agent} agent
 * @param {Period} period
 */
export function paintLane(lane, agent, { start, end }) {
  const spans = lanes.get(agent.id)?.spans;
  if (!spans || (painted.get(lane)?.spans === spans && painted.get(lane)?.end === end)) return;
  painted.set(lane, { spans, end });
  const openEnd = isDriven(agent) ? end : Date.parse(agent.updated_at);
  const bars = spans.map((span) => {
    const [bar, length] = [make("i", span.activity), Math.max(0, (span.end ?? openEnd) - span.start)];
    bar.style.left = `${(100 * (span.start - start)) / (end - start)}%`;
    bar.style.width = `${(100 * length) / (end - start)}%`;
    bar.title = `${span.activity}, ${duration(length)}`;
    return bar;
  });
  lane.replaceChildren(...bars);
}
