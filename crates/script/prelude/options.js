// Reads the options of agent(), exec() and checkpoint() into requests.

import { demand, isRecord, text, texts, whole } from "./checks.js";

const COMMON = ["label", "phase", "timeoutMs"];
const FILES = ["isolation", "integrate"];
const KNOWN = {
  agent: [
    ...COMMON,
    ...FILES,
    ...["schema", "agentType", "model", "tier", "strength", "effort", "thinking", "thread"],
    ...["toolset", "excludeTools", "retries", "scope", "check", "executor"],
  ],
  exec: [...COMMON, ...FILES],
  checkpoint: [...COMMON, "default", "headless", "kind", "choices"],
};
// What people write to narrow an agent. To pass over one would give it more than its author meant.
const RESTRICTION = /^(readonly|scopes?|checks?|toolsets?|(allow(ed)?|disallow(ed)?|den(y|ied)|excluded?)?tools)$/;
const TIERS = ["small", "medium", "large"];
const STRENGTHS = ["low", "medium", "high"];
const MAX_PROMPT = 4 * 1024 * 1024;
const MAX_NAME = 512;
const MAX_RETRIES = 10;

/** @param {string} what @param {unknown} value */
export function title(what, value) {
  return text(what, value).slice(0, MAX_NAME);
}

export class Options {
  /**
   * @param {keyof typeof KNOWN} caller
   * @param {unknown} subject The prompt or the command.
   * @param {unknown} given
   * @param {Prelude.Shared} shared
   */
  constructor(caller, subject, given, shared) {
    this.subject = text(`the first argument of ${caller}()`, subject);
    demand(this.subject.length <= MAX_PROMPT, `${caller}() takes at most ${MAX_PROMPT} characters`);
    given ??= {};
    demand(isRecord(given), `the options of ${caller}() must be an object`);
    this.caller = caller;
    this.given = given;
    this.shared = shared;
    for (const name of Object.keys(given)) {
      if (KNOWN[caller].includes(name)) continue;
      const unknown = `${caller}() has no option \`${name}\``;
      demand(
        !given[name] || !RESTRICTION.test(name.toLowerCase().replace(/[_-]/g, "")),
        `${unknown}; agent() is narrowed by agentType, toolset, excludeTools, scope and check`,
      );
      shared.warn(`${unknown}; it is ignored`);
    }
  }

  /**
   * Null, like undefined, leaves an option unset.
   * @template T
   * @param {string} name
   * @param {(what: string, value: any) => T} check
   */
  read(name, check) {
    const value = this.given[name] ?? undefined;
    return value === undefined ? undefined : check(`\`${name}\` of ${this.caller}()`, value);
  }

  /**
   * Other products know words that we do not, and a preference is no reason to fail a run.
   * @param {string} name
   * @param {string[]} words
   */
  preference(name, words) {
    return this.read(name, (what, value) => {
      const word = String(value).trim().toLowerCase();
      if (words.includes(word)) return word;
      this.shared.warn(`${what} is \`${value}\`, not one of ${words.join(", ")}; it is ignored`);
      return undefined;
    });
  }

  /** @param {string} name @param {unknown[]} values */
  choice(name, values) {
    return this.read(name, (what, value) => {
      demand(
        values.includes(value),
        `${what} must be ${values.map((one) => JSON.stringify(one)).join(" or ")}`,
      );
      return value;
    });
  }

  /** @param {string | undefined} phase The current one. */
  common(phase) {
    return {
      label:
        String(this.given.label ?? "").slice(0, MAX_NAME) || this.subject.trim().slice(0, 60).split("\n")[0],
      phase: this.read("phase", title) ?? phase,
      timeout_ms: this.read("timeoutMs", (what, value) => {
        demand(typeof value === "number" && value > 0, `${what} must be a number above 0`);
        return value > Number.MAX_SAFE_INTEGER ? undefined : Math.ceil(value);
      }),
    };
  }

  apart() {
    const isolated = this.choice("isolation", ["worktree"]) !== undefined;
    return !(this.choice("integrate", [true, false]) ?? !isolated);
  }

  retries() {
    return this.read("retries", (what, value) => whole(what, value, 0, MAX_RETRIES));
  }

  /** @param {string | undefined} model The phase's or the script's. */
  terms(model) {
    const { efforts } = this.shared.setup;
    const strength = TIERS[STRENGTHS.indexOf(this.preference("strength", STRENGTHS) ?? "")];
    const thinking = this.preference("thinking", [...efforts, "true", "false"]);
    const chosen = this.read("model", text) ?? this.preference("tier", TIERS) ?? strength ?? model;
    return {
      role: this.read("agentType", text),
      model: chosen === "inherit" ? undefined : chosen,
      effort:
        this.preference("effort", efforts) ?? { true: "medium", false: "off" }[thinking ?? ""] ?? thinking,
      schema: this.read("schema", (what, value) => {
        demand(isRecord(value), `${what} must be a JSON Schema object`);
        return value;
      }),
      toolset: this.read("toolset", text),
      exclude_tools: this.read("excludeTools", texts),
      scope: this.read("scope", (what, value) => {
        const globs = texts(what, value);
        // No globs would mean the whole project, the opposite of what an empty list says.
        demand(globs.length > 0, `${what} must name at least one path`);
        return globs;
      }),
      check: this.read("check", text),
      executor: this.read("executor", text),
    };
  }

  question() {
    const choices = this.read("choices", texts) ?? [];
    const kind =
      this.choice("kind", ["confirm", "input", "select"]) ?? (choices.length > 0 ? "select" : "confirm");
    demand(kind !== "select" || choices.length > 0, "a checkpoint of kind `select` needs `choices`");
    const aborts = this.choice("headless", ["default", "abort"]) === "abort";
    const fallback = aborts || this.given.default === undefined ? [] : [this.given.default];
    return { aborts, checkpoint: { prompt: this.subject, kind, choices, fallback } };
  }
}
