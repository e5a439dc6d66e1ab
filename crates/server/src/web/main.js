// Signing in, the event stream, and the address: #project=ROOT&agent=ID.

import { follow, get, session } from "./api.js";
import "./detail.js";
import { byId, complain, field, fill } from "./dom.js";
import "./inbox.js";
import { agents, changed, learn, view } from "./model.js";
import { loadRoots, newestRoots } from "./roots.js";
import "./tree.js";

const TOKEN_KEY = "token";

let stream = new AbortController();
let hasLoaded = false;
/** @type {Set<string>} the roots whose trees are known whole */
const trees = new Set();

/** @type {import("./api.js").Follower} */
const follower = {
  lastId: "",
  onEvents(events) {
    const wasEmpty = agents.size === 0;
    for (const { name, data } of events) {
      if (name === "agent") agents.set(/** @type {Agent} */ (data).id, /** @type {Agent} */ (data));
      if (name === "inbox") view.inbox = /** @type {Item[]} */ (data);
    }
    showConnection(true);
    changed();
    if (hasLoaded && wasEmpty) openAddress().catch(complain);
    // Only now can no change fall between a list and the stream.
    if (!hasLoaded && follower.lastId) {
      hasLoaded = true;
      loadRoots().then(openAddress).catch(complain);
    }
  },
  onLost: () => showConnection(false),
};

/** @param {boolean} isLive */
function showConnection(isLive) {
  const [element, className] = [byId("connection"), `status ${isLive ? "completed" : "failed"}`];
  if (element.className === className) return;
  element.className = className;
  fill(element, isLive ? "Live" : "Connection lost. Trying again…");
}

function listen() {
  stream.abort();
  if (document.hidden) return;
  stream = new AbortController();
  follow("events", follower, stream.signal).catch((error) => {
    showConnection(false);
    if (!byId("app").hidden) complain(error);
  });
}

function address() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {string} id */
async function agentWithId(id) {
  /** @type {Agent} */
  const agent = agents.get(id) ?? (await get(`agents/${encodeURIComponent(id)}`));
  return agent;
}

async function openAddress() {
  const [asked, id] = [location.hash, address().get("agent") ?? newestRoots()[0]?.id];
  if (!id) return;
  const agent = await agentWithId(id);
  let root = agent;
  while (root.parent) root = await agentWithId(root.parent);
  if (!trees.has(root.id)) {
    /** @type {{agents: Agent[]}} */
    const tree = await get(`agents/${root.id}/tree`);
    // The root keeps its place among the roots.
    learn(tree.agents.slice(agents.has(root.id) ? 1 : 0));
    trees.add(root.id);
  }
  if (location.hash !== asked) return;
  [view.root, view.selected] = [root.id, agent.id];
  changed();
}

/** Moves a token out of the address, before it can be bookmarked or shared. */
function takeToken() {
  if (!location.hash.startsWith("#token=")) return false;
  sessionStorage.setItem(TOKEN_KEY, decodeURIComponent(location.hash.slice("#token=".length)));
  history.replaceState(null, "", location.pathname);
  return true;
}

/** @param {boolean} wasRefused */
function askForToken(wasRefused) {
  sessionStorage.removeItem(TOKEN_KEY);
  [byId("app").hidden, byId("sign-in").hidden, byId("refused").hidden] = [true, false, !wasRefused];
  field("token").focus();
}

async function start() {
  takeToken();
  session.token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  if (!/^[!-~]+$/.test(session.token)) return askForToken(session.token !== "");
  /** @type {{projects: string[]}} */
  const { projects } = await get("projects");
  const names = projects.map((path) => path.split("/").at(-1) || path);
  const isClear = new Set(names).size === names.length;
  fill(byId("project"), ...projects.map((path, index) => new Option(isClear ? names[index] : path, path)));
  session.project = address().get("project") ?? "";
  field("project").value = session.project || projects[0];
  byId("app").hidden = false;
  document.addEventListener("visibilitychange", listen);
  listen();
}

session.onRefused = () => askForToken(true);
byId("dismiss").addEventListener("click", () => (byId("notice").hidden = true));
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, field("token").value.trim());
  location.reload();
});
field("project").addEventListener("change", () => {
  location.hash = `${new URLSearchParams({ project: field("project").value })}`;
});
addEventListener("hashchange", () => {
  if (takeToken() || (address().get("project") ?? "") !== session.project) location.reload();
  else if (hasLoaded) openAddress().catch(complain);
});
start().catch((error) => byId("sign-in").hidden && complain(error));
