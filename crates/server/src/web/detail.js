// The panel of the selected agent.

import { get, post } from "./api.js";
import { loadChanges } from "./changes.js";
import { act, byId, complain, field, fill, make } from "./dom.js";
import { badge, count, money, tokens } from "./format.js";
import { agents, changed, hasEnded, isDriven, onChange, view } from "./model.js";
import { Transcript } from "./transcript.js";

const TABS = ["transcript", "changes", "contract"];

let tab = TABS[0];
let transcript = new Transcript();
/** @type {Agent | undefined} */
let shown;
/** What the open tab has been loaded for. */
let loaded = "";
/** @type {Map<string, string>} unsent messages, so that none goes to another agent than it was written for */
const drafts = new Map();

/** @param {Agent} agent */
function paintHeader(agent) {
  const { id, kind, role, model, steps, usage, status } = agent;
  const work = kind === "agent" ? [model, count(steps, "step")] : [];
  const about = [id, role, ...work, `${tokens(usage)} tokens`, money(usage.cost_usd, usage.estimated)];
  fill(byId("agent-title"), agent.title);
  fill(byId("agent-about"), about.join(" · "));
  fill(byId("agent-status"), badge(agent));
  fill(byId("agent-error"), agent.error);
  fill(byId("changes-tab"), "Changes", agent.changes.length > 0 && make("span", "count", `${agent.changes.length}`));
  fill(byId("send"), hasEnded(agent) ? "Continue" : "Send");
  field("message").placeholder = hasEnded(agent) ? "Give it a further assignment" : "Steer it: read before its next step";
  byId("agent-error").hidden = !agent.error;
  byId("pause").hidden = !isDriven(agent);
  byId("resume").hidden = isDriven(agent) || status === "completed";
  byId("cancel").hidden = hasEnded(agent);
  byId("steer").hidden = kind !== "agent";
}

/** @param {Agent} agent */
async function loadContract(agent) {
  /** @type {Details} */
  const { contract, limits, key, owner, session, forked_from, tags, warnings, output } = await get(`agents/${agent.id}`);
  const facts = { output, warnings, ...contract, ...limits, key, owner, session, forked_from, tags };
  /** @type {(value: unknown) => string} */
  const words = (value) => {
    if (value === null || value === false) return "";
    if (Array.isArray(value)) return value.map(words).join(", ");
    return typeof value === "object" ? JSON.stringify(value, null, 2) : value === true ? "yes" : `${value}`;
  };
  const pairs = Object.entries(facts).flatMap(([name, value]) => {
    const text = name === "output" && value !== null ? JSON.stringify(value, null, 2) : words(value);
    return text ? [make("dt", "", name.replaceAll("_", " ")), make("dd", "text", text)] : [];
  });
  return () => fill(byId("contract"), make("dl", "", ...pairs));
}

/** @param {Agent} agent */
function paintTab(agent) {
  for (const name of TABS) {
    const button = byId(`${name}-tab`);
    [byId(name).hidden, button.ariaSelected, button.tabIndex] = [name !== tab, `${name === tab}`, name === tab ? 0 : -1];
  }
  // A hidden tab gives its connections back: a browser has six for all its tabs.
  if (tab === "transcript" && !document.hidden) transcript.catchUp(agent);
  else transcript.stop();
  const wanted = JSON.stringify([tab, agent.id, agent.status, agent.steps, agent.changes, agent.integrated]);
  if (loaded === wanted) return;
  loaded = wanted;
  if (tab === "transcript") return;
  (tab === "changes" ? loadChanges : loadContract)(agent).then((paint) => loaded === wanted && paint(), complain);
}

/** @param {Agent | undefined} agent */
function turnTo(agent) {
  transcript.stop();
  transcript = new Transcript();
  if (shown) drafts.set(shown.id, field("message").value);
  field("message").value = drafts.get(agent?.id ?? "") ?? "";
  // Nothing can be integrated before its diff is on the page.
  byId("landing").hidden = true;
  for (const id of ["files", "fate", "contract"]) fill(byId(id));
}

function paint() {
  const agent = agents.get(view.selected);
  byId("detail").hidden = !agent;
  if (agent?.id !== shown?.id) turnTo(agent);
  if (agent && agent !== shown) paintHeader(agent);
  shown = agent;
  if (agent) paintTab(agent);
}

TABS.forEach((name, index) => {
  const button = byId(`${name}-tab`);
  button.addEventListener("click", () => {
    tab = name;
    changed();
  });
  button.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = byId(`${TABS[(index + step) % TABS.length]}-tab`);
    next.focus();
    next.click();
  });
});

act(byId("pause"), "click", () => post(`agents/${view.selected}/pause`));
act(byId("resume"), "click", () => post(`agents/${view.selected}/resume`));
act(byId("cancel"), "click", async () => {
  if (confirm("Cancel this agent and all below it? Partial work is kept.")) await post(`agents/${view.selected}/cancel`);
});
act(byId("steer"), "submit", async () => {
  const [agent, text] = [shown, field("message").value];
  if (!agent) return;
  const isSteering = !hasEnded(agent);
  await (isSteering ? post(`agents/${agent.id}/send`, { message: text }) : post(`agents/${agent.id}/continue`, { prompt: text }));
  drafts.delete(agent.id);
  if (shown?.id !== agent.id) return;
  field("message").value = "";
  if (isSteering) field("message").placeholder = "Sent: it is read before the next step";
});
field("message").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("send").click();
});
// No frame is painted in a hidden tab.
document.addEventListener("visibilitychange", paint);
onChange(paint);
