// A script runs again on every resume, and must then make the same calls.

const CLOCK = "pass the time in `args`, or get it from exec('date'), which is recorded";
const CHANCE = "vary prompts by index, or pass a seed in `args`";
const TIMERS = "give the call a `timeoutMs`, or use `retries`";

/** @param {string} what @param {string} hint @returns {() => never} */
function refusal(what, hint) {
  return () => {
    throw new Error(`${what} would make a resumed run differ from the first; ${hint}`);
  };
}

export function removeClockAndChance() {
  Math.random = refusal("Math.random()", CHANCE);
  Date.now = refusal("Date.now()", CLOCK);
  const guarded = new Proxy(Date, {
    apply: refusal("Date()", CLOCK),
    construct: (target, values, subclass) =>
      values.length === 0 ? refusal("new Date()", CLOCK)() : Reflect.construct(target, values, subclass),
  });
  Date.prototype.constructor = guarded;
  Object.assign(globalThis, {
    Date: guarded,
    performance: { now: refusal("performance.now()", CLOCK) },
    crypto: {
      randomUUID: refusal("crypto.randomUUID()", CHANCE),
      getRandomValues: refusal("crypto.getRandomValues()", CHANCE),
    },
    setTimeout: refusal("setTimeout()", TIMERS),
    setInterval: refusal("setInterval()", TIMERS),
  });
}
