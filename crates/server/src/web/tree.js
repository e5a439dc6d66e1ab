// The tree of one root. Only the rows in view exist, so its size does not matter.

import { byId, field, fill, keep, make } from "./dom.js";
import { badge, duration, money, statusText, tokens } from "./format.js";
import { agents, changed, isDriven, oldestFirst, onChange, select, view } from "./model.js";
import { axisOf, paintAxis, paintLane, periodOf, refreshLanes } from "./timeline.js";

/** As `.row` in tree.css. */
const ROW_PX = 34;
const SPARE_ROWS = 4;

/**
 * @typedef {object} Row
 * @property {Agent} agent
 * @property {number} depth
 * @property {boolean} folds
 * @property {boolean} isHidden an ancestor is collapsed
 * @property {number | null} cost its own, without its descendants'
 */

const scroller = byId("tree");
/** @type {Set<string>} */
const collapsed = new Set();
/** @type {Row[]} */
let rows = [];
let revealed = "";

/**
 * The root and all below it, each after its parent.
 *
 * @param {Agent} root
 */
function flatten(root) {
  /** @type {Map<string | null, Agent[]>} */
  const children = new Map();
  for (const agent of agents.values()) {
    if (!children.has(agent.parent)) children.set(agent.parent, []);
    children.get(agent.parent)?.push(agent);
  }
  /** @type {(agent: Agent, depth: number, isHidden: boolean) => Row[]} */
  const visit = (agent, depth, isHidden) => {
    const own = oldestFirst(children.get(agent.id) ?? []);
    const below = own.flatMap((child) => visit(child, depth + 1, isHidden || collapsed.has(agent.id)));
    return [{ agent, depth, isHidden, folds: own.length > 0, cost: ownCost(agent, own) }, ...below];
  };
  return visit(root, 0, false);
}

/**
 * @param {Agent} agent
 * @param {Agent[]} children
 */
function ownCost({ usage }, children) {
  const requests = children.reduce((left, child) => left - child.usage.requests, usage.requests);
  if (requests <= 0) return 0;
  const cost = children.reduce((left, child) => left - (child.usage.cost_usd ?? 0), usage.cost_usd ?? 0);
  // Requests that add nothing to the known cost have no price, unless the whole tree was free.
  return cost > 1e-10 ? cost : usage.cost_usd === 0 ? 0 : null;
}

/** @param {Row[]} all */
function arrange(all) {
  const words = field("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const byCost = field("order").value === "cost";
  if (words.length === 0 && !byCost) return all.filter((row) => !row.isHidden);
  const matches = all.filter(({ agent }) => {
    const text = [agent.id, agent.name, agent.title, agent.role, agent.model, statusText(agent)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  if (byCost) matches.sort((left, right) => (right.cost ?? 0) - (left.cost ?? 0));
  return matches.map((row) => ({ ...row, depth: 0, folds: false }));
}

/**
 * @param {Agent[]} tree
 * @param {Period} period
 */
function paintTotals(tree, { start, end }) {
  const [{ title, usage }] = tree;
  /** @param {Status} status */
  const inStatus = (status) => tree.filter((agent) => agent.status === status).length;
  const totals = {
    agents: tree.filter((agent) => agent.kind === "agent").length.toLocaleString("en"),
    running: inStatus("running"),
    completed: inStatus("completed"),
    failed: inStatus("failed"),
    cost: money(usage.cost_usd, usage.estimated),
    tokens: tokens(usage),
    time: duration(end - start),
  };
  fill(byId("title"), title);
  const pairs = Object.entries(totals).map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", `${value}`)));
  fill(byId("totals"), ...pairs);
}

/** @param {Row} row */
function createRow({ agent }) {
  const name = make("span", "name", make("span", "fold"), make("span", "task", agent.title), make("span", "role", agent.role));
  const cost = make("span", "cost", make("i", ""), make("span", "figure"));
  const element = make("div", "row", name, make("span", "state"), cost, make("span", "lane"));
  [element.id, element.role, name.title] = [`row-${agent.id}`, "treeitem", agent.title];
  element.addEventListener("pointerdown", (event) => {
    if (event.target === name.firstChild) toggle(agent.id);
    select(agent.id);
  });
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {Row} row
 * @param {Axis} axis
 * @param {number} dearest
 */
function paintRow(element, row, axis, dearest) {
  const { agent, depth, folds, cost } = row;
  const [, state, { children: [bar, figure] }, lane] = element.children;
  element.style.top = `${rows.indexOf(row) * ROW_PX}px`;
  element.style.setProperty("--depth", `${depth}`);
  element.style.setProperty("--share", `${dearest ? (cost ?? 0) / dearest : 0}`);
  element.ariaLevel = `${depth + 1}`;
  element.ariaSelected = `${agent.id === view.selected}`;
  element.ariaExpanded = folds ? `${!collapsed.has(agent.id)}` : null;
  bar.ariaHidden = lane.ariaHidden = "true";
  if (state.textContent !== statusText(agent)) fill(state, badge(agent));
  fill(figure, money(cost, agent.usage.estimated && cost !== 0, dearest));
  paintLane(lane, agent, axis);
}

function paint() {
  const root = agents.get(view.root);
  byId("board").hidden = !root;
  if (!root) return;
  const all = flatten(root);
  const tree = all.map((row) => row.agent);
  const [period, dearest] = [periodOf(tree), all.reduce((most, row) => Math.max(most, row.cost ?? 0), 0)];
  rows = arrange(all);
  byId("rows").style.height = `${rows.length * ROW_PX}px`;
  reveal();
  const first = Math.max(0, Math.floor(scroller.scrollTop / ROW_PX) - SPARE_ROWS);
  const inView = rows.slice(first, first + Math.ceil(scroller.clientHeight / ROW_PX) + 2 * SPARE_ROWS);
  /** @type {[string, Row][]} */
  const entries = inView.map((row) => [row.agent.id, row]);
  keep(byId("rows"), entries, createRow, (element, row) => paintRow(element, row, axisOf(period), dearest));
  scroller.setAttribute("aria-activedescendant", `row-${view.selected}`);
  paintTotals(tree, period);
  paintAxis(axisOf(period));
  refreshLanes(inView.map((row) => row.agent));
}

/** Scrolls to the selected row, once for each selection. */
function reveal() {
  const top = rows.findIndex((row) => row.agent.id === view.selected) * ROW_PX;
  if (revealed === view.selected || top < 0) return;
  revealed = view.selected;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_PX - scroller.clientHeight));
}

/** @param {string} id */
function toggle(id) {
  if (!collapsed.delete(id)) collapsed.add(id);
  changed();
}

scroller.addEventListener("keydown", (event) => {
  const index = rows.findIndex((row) => row.agent.id === view.selected);
  const [row, page] = [rows[index], Math.floor(scroller.clientHeight / ROW_PX)];
  /** @type {Record<string, number | undefined>} */
  const targets = {
    ArrowDown: index + 1,
    ArrowUp: index - 1,
    ArrowRight: row?.folds ? index + 1 : index,
    ArrowLeft: row?.depth ? rows.findIndex(({ agent }) => agent.id === row.agent.parent) : index,
    PageDown: index + page,
    PageUp: index - page,
    Home: 0,
    End: rows.length,
  };
  const target = targets[event.key];
  if (target === undefined || rows.length === 0 || event.altKey || event.metaKey) return;
  event.preventDefault();
  if (row?.folds && event.key === (collapsed.has(row.agent.id) ? "ArrowRight" : "ArrowLeft")) toggle(row.agent.id);
  else select(rows[Math.max(0, Math.min(rows.length - 1, target))].agent.id);
});

document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
  if (event.key !== "/" || isTyping) return;
  event.preventDefault();
  field("filter").focus();
});

for (const id of ["filter", "order"]) {
  field(id).addEventListener("input", () => {
    scroller.scrollTop = 0;
    changed();
  });
}
scroller.addEventListener("scroll", changed);
new ResizeObserver(changed).observe(scroller);
// The timeline grows with the clock, and not only with events.
setInterval(() => rows.some((row) => isDriven(row.agent)) && changed(), 1000);
onChange(paint);
