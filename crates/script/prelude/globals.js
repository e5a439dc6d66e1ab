// The globals of one execution of a script. A nested workflow has its own phases, threads and `args`.

import { coded, demand, show, text } from "./checks.js";
import { flow } from "./flow.js";
import { helpers } from "./helpers.js";
import { Options, title } from "./options.js";

/**
 * @param {Prelude.Shared} shared
 * @param {Prelude.Compiled} script
 * @param {unknown} args
 * @param {{ phase: string | undefined }} [caller] Given for a nested workflow.
 * @returns {object}
 */
export function globalsOf(shared, script, args, caller) {
  const { meta } = script;
  const frame = shared.nextFrame();
  /** @type {string | undefined} */
  let current = meta.phases[0]?.title ?? caller?.phase;
  /** The output tokens that each phase with a budget has left. @type {Map<string | undefined, { left: number }>} */
  const allowances = new Map();
  const busyThreads = new Set();

  /** @param {object} request */
  const call = (request) => shared.call({ ...request, script: script.number });

  /** @type {typeof globalThis.phase} */
  function phase(name, options) {
    const next = title("a phase's title", name);
    if (next !== current) shared.phase(next);
    current = next;
    if (options?.budget && options.budget > 0) allowances.set(current, { left: options.budget });
  }

  /** @param {unknown} prompt @param {unknown} [given] */
  function agent(prompt, given) {
    const options = new Options("agent", prompt, given, shared);
    const common = options.common(current);
    const model = meta.phases.find((declared) => declared.title === common.phase)?.model ?? meta.model;
    const work = { agent: { prompt, terms: options.terms(model ?? undefined) } };
    const apart = options.apart();
    const name = options.read("thread", text);
    demand(!(name && apart), "a call on a thread cannot keep its edits apart: the next would not find them");
    demand(!busyThreads.has(name), `thread \`${name}\` is busy; await its last call before making the next`);
    const allowance = allowances.get(common.phase);
    if (allowance && allowance.left <= 0) {
      const error = new Error(`phase \`${common.phase}\` has used up its budget`);
      return Promise.reject(coded("TOKEN_BUDGET_EXHAUSTED", error));
    }

    const ended = call({
      ...common,
      work,
      apart,
      retries: options.retries(),
      thread: name && `${frame}/${name}`,
    });
    if (name) busyThreads.add(name);
    return ended.then(({ value, tokens }) => {
      busyThreads.delete(name);
      if (allowance) allowance.left -= tokens;
      return value;
    });
  }

  /** @type {typeof globalThis.exec} */
  function exec(command, given) {
    const options = new Options("exec", command, given, shared);
    const ended = call({ ...options.common(current), work: { command }, apart: options.apart() });
    return ended.then(({ value, error }) => value ?? { ok: false, exitCode: null, output: error });
  }

  /** @type {typeof globalThis.checkpoint} */
  function checkpoint(prompt, given) {
    const options = new Options("checkpoint", prompt, given, shared);
    const { aborts, checkpoint } = options.question();
    const common = options.common(current);
    const nobody = new Error(`nobody answered the checkpoint \`${common.label}\``);
    return call({ ...common, work: { checkpoint } }).then(({ value, unanswered }) => {
      if (!unanswered) return value;
      if (aborts) throw coded("WORKFLOW_ABORTED", nobody);
      shared.warn(`${nobody.message}, and it has no default; that counts as a no`);
      return checkpoint.kind === "confirm" ? false : null;
    });
  }

  /** @type {typeof globalThis.workflow} */
  async function workflow(which, nestedArgs) {
    demand(!caller, "a nested workflow cannot call workflow()");
    const path = typeof which === "string" ? undefined : which?.scriptPath;
    const given = text("a workflow's name or `scriptPath`", path ?? Object(which).name ?? which);
    const how = path ? "path" : /\bexport\s+const\s+meta\b/.test(given) ? "source" : "name";
    const nested = shared.load(how, given);
    // A copy, as from the command line: neither script can change the other's data.
    const copy = nestedArgs === undefined ? undefined : JSON.parse(JSON.stringify(nestedArgs));
    return (await nested.bind(globalsOf(shared, nested, copy, { phase: current }))()) ?? null;
  }

  /** @param {unknown[]} values */
  const log = (...values) => shared.log(values.map(show).join(" "));
  const { setup } = shared;
  return {
    ...flow(shared, phase),
    ...helpers(agent, shared),
    ...{ agent, args, checkpoint, exec, log, phase, workflow },
    budget: Object.freeze({
      get total() {
        return setup.budget.total;
      },
      spent: () => setup.budget.spent,
      remaining: () => Math.max(0, (setup.budget.total ?? Infinity) - setup.budget.spent),
    }),
    console: { log, info: log, warn: log, error: log, debug: log },
    cwd: setup.cwd,
    process: { cwd: () => setup.cwd },
  };
}
