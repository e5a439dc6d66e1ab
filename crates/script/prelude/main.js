// The port between a run's scripts and Rust. Scripts never get hold of it.

import { show } from "./checks.js";
import { removeClockAndChance } from "./determinism.js";
import { globalsOf } from "./globals.js";

const MAX_CALLS = 100_000;
const MAX_MESSAGE = 16 * 1024 * 1024;
const MAX_LINES = 10_000;
const MAX_WARNINGS = 100;

const { stringify } = JSON;

/** Cutting a string can leave half of a surrogate pair, which is no Unicode text. @param {object} message */
function encode(message) {
  const json = stringify(message);
  if (json.length > MAX_MESSAGE)
    throw new RangeError("a value that leaves the script may be 16 MiB of JSON at most");
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (escape) => (escape.length === 2 ? escape : "\ufffd"));
}

/** @param {unknown} error @param {string} [suffix] */
function remark(error, suffix = "") {
  // Out of memory, the engine may have no room left for an error, and throws null.
  const message = error === null ? "the script threw null, or ran out of memory" : show(error);
  return {
    message: message.slice(0, 65_536) + suffix,
    stack: error instanceof Error ? String(error.stack) : "",
  };
}

/** @param {Prelude.Load} load */
export function connect(load) {
  /** As JSON, so that the memory limit counts them. @type {string[]} */
  let outbox = [];
  /** @type {Map<number, (delivery: Prelude.Delivery) => void>} */
  const waiting = new Map();
  /** @type {Map<Promise<unknown>, unknown>} */
  const unhandled = new Map();
  const warnings = new Set();
  const counts = { calls: 0, frames: 0, lines: 0, swallowed: 0 };
  /** @type {Prelude.Setup} */
  let setup;
  let running = false;

  /** @param {object} message */
  const send = (message) => void outbox.push(encode(message));

  /** @param {string} message */
  function warn(message) {
    if (warnings.has(message) || warnings.size >= MAX_WARNINGS) return;
    warnings.add(message);
    send({ warning: { message, stack: new Error().stack } });
  }

  /** @param {object} message */
  function tell(message) {
    if (++counts.lines <= MAX_LINES) send(message);
    else warn(`only the first ${MAX_LINES} log lines and phases are kept`);
  }

  /** @param {string} where @param {unknown} error */
  function swallow(where, error) {
    if (++counts.swallowed <= MAX_LINES) send({ swallowed: remark(error, ` (in ${where})`) });
    else warn(`only the first ${MAX_LINES} swallowed errors are kept`);
  }

  /** @param {object} request @returns {Promise<Prelude.Delivery>} */
  function call(request) {
    const id = ++counts.calls;
    if (id > MAX_CALLS)
      throw new RangeError(`a run makes at most ${MAX_CALLS} calls; look for an endless loop`);
    send({ call: { ...request, id, place: String(new Error().stack) } });
    return new Promise((resolve) => waiting.set(id, resolve));
  }

  removeClockAndChance();
  return {
    /** @param {Prelude.Compiled} script @param {Prelude.Setup} given */
    async start(script, given) {
      setup = given;
      const shared = {
        ...{ setup, load, call, warn, swallow },
        log: (/** @type {string} */ line) => tell({ log: line }),
        phase: (/** @type {string} */ title) => tell({ phase: title }),
        nextFrame: () => ++counts.frames,
      };
      const globals = globalsOf(shared, script, setup.args);
      Object.assign(globalThis, globals);
      running = true;
      try {
        const value = await script.bind(globals)();
        if (typeof value === "function" || typeof value === "symbol") {
          throw new TypeError(`a script returns JSON, and this is a ${typeof value}`);
        }
        send({ returned: value ?? null });
      } catch (error) {
        send({ threw: remark(error) });
      }
      running = false;
    },

    /** @param {Prelude.Delivery} delivery */
    deliver(delivery) {
      setup.budget = delivery.budget;
      waiting.get(delivery.id)?.(delivery);
      waiting.delete(delivery.id);
    },

    /** @param {Promise<unknown>} promise @param {unknown} reason @param {boolean} handled */
    track(promise, reason, handled) {
      if (handled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },

    /**
     * What happened since the last time. Called when the script is idle.
     * @param {unknown[]} thrown What stopped the engine, if anything.
     * @param {string | undefined} overran The complaint, if the script was interrupted.
     */
    take(thrown, overran) {
      if (overran) {
        outbox = outbox.filter((message) => !message.startsWith('{"threw"'));
        send({ threw: { ...remark(thrown[0]), message: overran } });
      } else if (thrown.length > 0) {
        send({ threw: remark(thrown[0]) });
      } else if (waiting.size === 0) {
        for (const reason of unhandled.values()) swallow("a promise that nothing awaited", reason);
        if (running)
          send({
            threw: remark("the script waits for a promise that can never settle: no call is under way"),
          });
      }
      return outbox.splice(0);
    },
  };
}
