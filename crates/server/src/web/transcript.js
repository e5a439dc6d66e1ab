// The selected agent's transcript, as it grows.

import { follow } from "./api.js";
import { byId, fill, folded, make } from "./dom.js";
import { money, statusText } from "./format.js";
import { addressOf, agents, changed } from "./model.js";

const panel = byId("transcript");
const SUMMARY_LETTERS = 200;

/** @typedef {{summary: HTMLElement, result: HTMLElement}} CallView */

/** One agent's transcript, and how far it has been read. */
export class Transcript {
  lastId = "";
  /** @type {AbortController | null} */
  #stream = null;
  /** @type {Agent | null} the state for which the stream was last opened */
  #openedFor = null;
  /** @type {Map<string, CallView>} */
  #calls = new Map();

  constructor() {
    panel.replaceChildren();
  }

  /**
   * A stream ends when its agent comes to rest, so each later change opens another.
   *
   * @param {Agent} agent
   */
  async catchUp(agent) {
    if (this.#stream || this.#openedFor === agent) return;
    const stream = (this.#stream = new AbortController());
    this.#openedFor = agent;
    await follow(`agents/${agent.id}/events`, this, stream.signal).catch((error) => fill(panel, note(error.message)));
    if (this.#stream === stream) this.#stream = null;
    changed();
  }

  stop() {
    this.#stream?.abort();
    this.#stream = this.#openedFor = null;
  }

  /** @param {{name: string, data: unknown}[]} events */
  onEvents(events) {
    if (!this.#stream) return;
    const isAtEnd = panel.scrollHeight - panel.scrollTop - panel.clientHeight < 40;
    for (const { name, data } of events) {
      if (name === "log") panel.append(...this.#show(/** @type {Entry} */ (data)));
    }
    if (isAtEnd) panel.scrollTop = panel.scrollHeight;
  }

  /**
   * @param {Entry} entry
   * @returns {HTMLElement[]}
   */
  #show(entry) {
    switch (entry.type) {
      case "prompt":
        return [speech("prompt", "Prompt", entry.text)];
      case "message":
        return [speech("prompt", `From ${entry.from}`, entry.text)];
      case "reply": {
        const heading = `Step ${entry.step} · ${money(entry.usage.cost_usd, entry.usage.estimated)}`;
        return [speech("reply", heading, entry.text), ...entry.calls.map((call) => this.#call(call))];
      }
      case "said":
        return [speech("reply", "Said", entry.text)];
      case "call":
        return [this.#call(entry)];
      case "terminal":
        return [note("To watch: ", make("code", "", entry.attach))];
      case "result": {
        const call = this.#calls.get(entry.call);
        call?.summary.classList.add(entry.failed ? "failed" : "done");
        if (call) fill(call.result, entry.text);
        return [];
      }
      case "child":
        return [note("Started ", link(entry.child))];
      case "forked":
        return [note("Forked from ", link(entry.from))];
      case "compacted":
        return [folded(make("summary", "", "The history was compacted"), () => [make("pre", "", entry.text)])];
      case "warning":
        return [make("p", "note warning", entry.text)];
      case "request_failed":
        return [make("p", "note warning", `A request failed: ${entry.error}`)];
      case "phase":
        return [note(`Phase ${entry.name}: ${entry.status}`)];
      case "script":
        return scriptLine(entry.record);
      case "settled":
        return [note(`Its changes: ${typeof entry.fate === "string" ? entry.fate : Object.entries(entry.fate)[0].join(" ")}`)];
      case "stopped":
        return [note(statusText(entry), entry.error && ` · ${entry.error}`)];
      case "resumed":
        return [note("resumed")];
      default:
        return [];
    }
  }

  /** @param {{id: string, tool: string, arguments: unknown}} call */
  #call({ id, tool, arguments: given }) {
    /** @type {Record<string, unknown>} */
    const fields = Object(given);
    const gist = fields.description ?? fields.command ?? fields.pattern ?? fields.path ?? Object.values(fields)[0] ?? "";
    const words = typeof gist === "string" ? gist : JSON.stringify(gist);
    const summary = make("summary", "call", make("b", "", tool), " ", words.slice(0, SUMMARY_LETTERS));
    const result = make("pre", "result");
    this.#calls.set(id, { summary, result });
    return folded(summary, () => [make("pre", "", JSON.stringify(given, null, 2)), result]);
  }
}

/**
 * @param {string} className
 * @param {string} heading
 * @param {string} text
 */
function speech(className, heading, text) {
  return make("article", className, make("h3", "", heading), text !== "" && make("p", "text", text));
}

/** @param {import("./dom.js").Child[]} children */
function note(...children) {
  return make("p", "note", ...children);
}

/** @param {string} id */
function link(id) {
  const element = make("a", "", agents.get(id)?.title ?? id);
  element.href = addressOf(id);
  return element;
}

/** @param {ScriptRecord} record */
function scriptLine({ called, phase, logged, warned }) {
  if (called) return [note(`Called ${called.kind}: ${called.label}`)];
  if (phase) return [speech("reply", `Phase ${phase}`, "")];
  if (warned) return [make("p", "note warning", warned)];
  return logged ? [make("p", "text", logged)] : [];
}
