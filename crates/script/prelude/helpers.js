// Common patterns, built on agent(). Their prompts are part of their calls' keys.

import { demand, show, texts, whole } from "./checks.js";

const MAX_VOICES = 64;
const MAX_ROUNDS = 100_000;

/** @param {Record<string, object>} properties */
function object(properties) {
  return { type: "object", properties, required: Object.keys(properties) };
}

const VOTE = object({ reason: { type: "string" }, real: { type: "boolean" } });
const JUDGMENT = object({ reason: { type: "string" }, score: { type: "number", minimum: 0, maximum: 1 } });
const GAPS = object({ missing: { type: "array", items: { type: "string" } }, complete: { type: "boolean" } });

/** @param {typeof globalThis.agent} agent @param {Prelude.Shared} shared */
export function helpers(agent, shared) {
  /**
   * The answers of those who gave one.
   * @param {number} count
   * @param {(index: number) => Promise<any>} ask
   */
  async function poll(count, ask) {
    const answers = await Promise.all(Array.from({ length: count }, (_, index) => ask(index)));
    return answers.filter((answer) => answer !== null);
  }

  /** @type {typeof globalThis.verify} */
  async function verify(item, { reviewers = 2, threshold = 0.5, lens = [], strength = "low", ...rest } = {}) {
    const lenses = texts("`lens` of verify()", lens);
    const votes = await poll(whole("`reviewers` of verify()", reviewers, 1, MAX_VOICES), (index) => {
      const angle = lenses.length > 0 ? ` Look at it from this side: ${lenses[index % lenses.length]}.` : "";
      const prompt =
        "Someone made the claim below. Look for the evidence that would prove it wrong. " +
        `Answer real: true only if you checked it and it stands.${angle}\n\n${show(item)}`;
      return agent(prompt, { label: `verify ${index + 1}`, strength, ...rest, schema: VOTE });
    });
    const realCount = votes.filter((vote) => vote.real).length;
    return {
      real: votes.length > 0 && realCount / votes.length >= threshold,
      realCount,
      total: votes.length,
      votes,
    };
  }

  /** @type {typeof globalThis.judgePanel} */
  async function judgePanel(
    attempts,
    { judges = 3, rubric = "Correct, complete and clear.", strength = "low", ...rest } = {},
  ) {
    demand(Array.isArray(attempts), "judgePanel() takes an array of attempts");
    whole("`judges` of judgePanel()", judges, 1, MAX_VOICES);
    const judged = attempts.map(async (attempt, index) => {
      const prompt = `Score this work from 0 (useless) to 1 (flawless).\n\nRubric: ${rubric}\n\nWork:\n${show(attempt)}`;
      const judgments = await poll(judges, (judge) =>
        agent(prompt, { label: `judge ${index + 1}.${judge + 1}`, strength, ...rest, schema: JUDGMENT }),
      );
      const sum = judgments.reduce((total, judgment) => total + judgment.score, 0);
      return { index, attempt, score: sum / Math.max(judgments.length, 1), judgments };
    });
    return (await Promise.all(judged)).sort((left, right) => right.score - left.score)[0];
  }

  /** @type {typeof globalThis.loopUntilDry} */
  async function loopUntilDry({ round, key = show, consecutiveEmpty = 2, maxRounds = 50 }) {
    demand(typeof round === "function", "loopUntilDry() needs a `round` function");
    whole("`consecutiveEmpty` of loopUntilDry()", consecutiveEmpty, 1, MAX_ROUNDS);
    const found = new Map();
    for (let index = 0, empty = 0; empty < consecutiveEmpty; index++) {
      if (index >= maxRounds) {
        shared.warn(`loopUntilDry() stopped after ${maxRounds} rounds, before it ran dry`);
        break;
      }
      const before = found.size;
      try {
        for (const item of (await round(index)) ?? []) {
          const identity = key(item);
          if (!found.has(identity)) found.set(identity, item);
        }
      } catch (error) {
        if (Object(error).code !== "TOKEN_BUDGET_EXHAUSTED") throw error;
        shared.warn("loopUntilDry() used up its phase's budget before it ran dry");
        break;
      }
      empty = found.size > before ? 0 : empty + 1;
    }
    return [...found.values()];
  }

  /** @type {typeof globalThis.completenessCheck} */
  function completenessCheck(task, results, { strength = "medium", ...rest } = {}) {
    const prompt =
      "Compare the results with the task. List what the task asks for and the results lack.\n\n" +
      `Task:\n${show(task)}\n\nResults:\n${show(results)}`;
    return agent(prompt, { label: "completeness", strength, ...rest, schema: GAPS });
  }

  /** @type {typeof globalThis.gate} */
  async function gate(work, validator, { attempts = 3 } = {}) {
    whole("`attempts`", attempts, 1, MAX_ROUNDS);
    let feedback;
    for (let index = 0; ; index++) {
      const value = await work(feedback, index);
      const verdict = await validator(value);
      const ok = Boolean(verdict?.ok);
      if (ok || index + 1 === attempts) return { ok, value, attempts: index + 1 };
      feedback = verdict?.feedback;
    }
  }

  /** @type {typeof globalThis.retry} */
  async function retry(work, { attempts, until = () => true } = {}) {
    const last = await gate(
      (_, index) => work(index),
      async (value) => ({ ok: await until(value) }),
      { attempts },
    );
    return last.value;
  }

  return { verify, judgePanel, loopUntilDry, completenessCheck, gate, retry };
}
