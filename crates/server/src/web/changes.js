// The selected agent's diff, with integrate and discard.

import { get, post } from "./api.js";
import { act, byId, field, fill, folded, make } from "./dom.js";
import { count } from "./format.js";
import { hasEnded, view } from "./model.js";

/** Files are open at first until this many lines are shown; a longer file is shown this many at a time. */
const LINES_AT_ONCE = 1500;

/**
 * @param {Agent} agent
 * @returns {Promise<() => void>} what paints it
 */
export async function loadChanges(agent) {
  /** @type {{diff: string}} */
  const { diff } = await get(`agents/${agent.id}/diff`);
  return () => {
    const isAtRest = hasEnded(agent) || agent.status === "paused";
    byId("landing").hidden = !isAtRest || agent.integrated || agent.changes.length === 0;
    const apart = agent.apart.length ? ` The work of these calls stayed apart: ${agent.apart.join(", ")}.` : "";
    fill(byId("fate"), fate(agent, isAtRest) + apart);
    let lines = 0;
    const files = diff.split(/^(?=diff --git )/m).filter(Boolean);
    byId("files").replaceChildren();
    for (const file of files.map((text) => text.replace(/\n$/, "").split("\n"))) {
      byId("files").append(showFile(file, (lines += file.length) <= LINES_AT_ONCE));
    }
  };
}

/**
 * @param {Agent} agent
 * @param {boolean} isAtRest
 */
function fate({ changes, integrated }, isAtRest) {
  if (changes.length === 0) return "No changes.";
  const state = integrated ? "integrated" : isAtRest ? "not integrated" : "so far";
  return `${count(changes.length, "file")} changed, ${state}.`;
}

/**
 * @param {string[]} lines
 * @param {boolean} isOpen
 */
function showFile(lines, isOpen) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@") || line === "GIT binary patch");
  const header = lines.slice(1, firstHunk < 0 ? undefined : firstHunk);
  const isBinary = lines[firstHunk] === "GIT binary patch";
  const hunks = firstHunk < 0 || isBinary ? [] : lines.slice(firstHunk);
  // Modes, renames and deletions are changes too.
  const facts = [...header.filter((line) => !/^(index |--- |\+\+\+ )/.test(line)), ...(isBinary ? ["binary file"] : [])];
  const [added, removed] = ["+", "-"].map((sign) => hunks.filter((line) => line.startsWith(sign)).length);
  const name = lines[0].replace(/^diff --git (?:a\/(.*) b\/\1$)?/, "$1");
  const summary = make("summary", "", make("span", "task", name), make("ins", "", `+${added}`), make("del", "", `−${removed}`));
  const file = folded(summary, () => [showLines([...facts, ...hunks])]);
  file.open = isOpen;
  return file;
}

/** @param {string[]} lines */
function showLines(lines) {
  const block = make("pre", "diff");
  for (const line of lines.slice(0, LINES_AT_ONCE)) {
    const tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
    block.append(make(tag, /^[-+ ]/.test(line) ? "" : "meta", line.replace(/\r$/, "")));
  }
  if (lines.length <= LINES_AT_ONCE) return block;
  const more = make("button", "quiet", `Show more (${count(lines.length - LINES_AT_ONCE, "line")} left)`);
  more.addEventListener("click", () => more.replaceWith(showLines(lines.slice(LINES_AT_ONCE))));
  return make("div", "", block, more);
}

act(byId("landing"), "submit", () =>
  post(`agents/${view.selected}/integrate`, { check: field("check").value.trim() || null, resolve: field("resolve").checked }),
);

act(byId("discard"), "click", async () => {
  if (confirm("Drop these changes for good?")) await post(`agents/${view.selected}/discard`);
});
