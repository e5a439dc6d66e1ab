// Who ran when. Only the rows in view have their spans fetched.

import { get } from "./api.js";
import { byId, complain, fill, make } from "./dom.js";
import { duration, needsPerson } from "./format.js";
import { changed, isDriven } from "./model.js";

/** A browser has six connections to a server, and the event streams and the user's actions need theirs. */
const MAX_FETCHES = 2;
const TICKS = 4;
const TICK_SECONDS = [0.5, 1, 2, 3, 5, 8, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 480, 600, 900, 1200, 1800, 2700];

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

/**
 * The period, lengthened so that its ticks are round.
 *
 * @param {Period} period
 */
export function axisOf({ start, end }) {
  const least = (end - start) / TICKS / 1000;
  const tick = TICK_SECONDS.find((seconds) => seconds >= least) ?? Math.ceil(least / 3600) * 3600;
  return { start, end: start + tick * TICKS * 1000, now: end };
}

/** @param {Period} period */
export function paintAxis({ start, end }) {
  const ticks = Array.from({ length: TICKS }, (_, index) => make("span", "", duration(((end - start) * index) / TICKS)));
  fill(byId("axis"), ...ticks);
}

/** @type {WeakMap<Element, {spans: Span[], now: number}>} */
const painted = new WeakMap();

/**
 * @param {Element} lane
 * @param {Agent} agent
 * @param {Axis} axis
 */
export function paintLane(lane, agent, { start, end, now }) {
  const spans = lanes.get(agent.id)?.spans;
  if (!spans || (painted.get(lane)?.spans === spans && painted.get(lane)?.now === now)) return;
  painted.set(lane, { spans, now });
  const openEnd = isDriven(agent) ? now : Date.parse(agent.updated_at);
  const bars = spans.map((span) => {
    const activity = span.end === null && span.activity === "tools" && needsPerson(agent) ? "asking" : span.activity;
    const [bar, length] = [make("i", activity), Math.max(0, (span.end ?? openEnd) - span.start)];
    bar.style.left = `${(100 * (span.start - start)) / (end - start)}%`;
    bar.style.width = `${(100 * length) / (end - start)}%`;
    bar.title = `${activity}, ${duration(length)}`;
    return bar;
  });
  lane.replaceChildren(...bars);
}
