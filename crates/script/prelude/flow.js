// parallel(), pipeline() and orchestrate(): they keep errors from the script, and report each one.

import { demand, isRecord, show, text, texts, whole } from "./checks.js";

const POLICIES = ["skip-dependents", "continue", "fail-fast"];

/** @param {Workflow.Task[]} tasks @returns {Workflow.Task[][]} */
function layersOf(tasks) {
  demand(Array.isArray(tasks), "orchestrate() takes an array of tasks");
  const ids = new Set();
  for (const task of tasks) {
    demand(
      isRecord(task) && typeof task.run === "function",
      "each task of orchestrate() needs a `run` function",
    );
    demand(!ids.has(text("a task's `id`", task.id)), `two tasks have the id \`${task.id}\``);
    whole("a task's `retries`", task.retries ?? 0, 0, 10);
    ids.add(task.id);
  }
  for (const task of tasks) {
    for (const id of needs(task))
      demand(ids.has(id), `task \`${task.id}\` depends on \`${id}\`, which is no task`);
  }
  const layers = [];
  for (let left = tasks; left.length > 0; left = left.filter((task) => ids.has(task.id))) {
    const layer = left.filter((task) => !needs(task).some((id) => ids.has(id)));
    demand(layer.length > 0, `these tasks wait for each other: ${left.map((task) => task.id).join(", ")}`);
    for (const task of layer) ids.delete(task.id);
    layers.push(layer);
  }
  return layers;
}

/** @param {Workflow.Task} task */
function needs(task) {
  return texts("a task's `dependsOn`", task.dependsOn ?? []);
}

/** @param {Prelude.Shared} shared @param {(title: string) => void} phase */
export function flow(shared, phase) {
  /** @param {string} where @param {() => unknown} work @returns {Promise<any>} */
  async function orNull(where, work) {
    try {
      return await work();
    } catch (error) {
      shared.swallow(where, error);
      return null;
    }
  }

  /** @param {(() => unknown)[]} thunks */
  function parallel(thunks) {
    const fits = Array.isArray(thunks) && thunks.every((thunk) => typeof thunk === "function");
    demand(fits, "parallel() takes an array of functions, such as [() => agent(…)], and not of promises");
    return Promise.all(thunks.map((thunk, index) => orNull(`item ${index} of parallel()`, thunk)));
  }

  /** @param {unknown[]} items @param {Workflow.Stage[]} stages */
  function pipeline(items, ...stages) {
    const fits = Array.isArray(items) && stages.every((stage) => typeof stage === "function");
    demand(fits, "pipeline() takes an array of items, and then a function for each stage");
    return Promise.all(
      items.map((item, index) =>
        orNull(`item ${index} of pipeline()`, async () => {
          let value = item;
          for (const stage of stages) value = await stage(value, item, index);
          return value;
        }),
      ),
    );
  }

  /**
   * @param {Workflow.Task} task
   * @param {Omit<Workflow.TaskContext, "id" | "attempt">} known
   * @returns {Promise<Workflow.TaskResult>}
   */
  async function runTask(task, known) {
    const { id, retries = 0 } = task;
    for (let attempt = 1; ; attempt++) {
      try {
        if (task.phase) phase(task.phase);
        const value = (await task.run({ id, attempt, ...known })) ?? null;
        return { id, status: "completed", value, attempts: attempt };
      } catch (error) {
        if (attempt <= retries) continue;
        shared.swallow(`task \`${id}\` of orchestrate()`, error);
        const message = error instanceof Error ? error.message : show(error);
        return { id, status: "failed", value: null, attempts: attempt, error: message };
      }
    }
  }

  /** @type {typeof globalThis.orchestrate} */
  async function orchestrate(tasks, { onError = "skip-dependents" } = {}) {
    demand(POLICIES.includes(onError), `\`onError\` of orchestrate() must be one of ${POLICIES.join(", ")}`);
    const layers = layersOf(tasks);
    /** @type {Map<string, Workflow.TaskResult>} */
    const ended = new Map();
    /** @template T @param {(result: Workflow.TaskResult | undefined) => T} pick */
    const byId = (pick) => Object.fromEntries(tasks.map(({ id }) => [id, pick(ended.get(id))]));
    const results = () => byId((result) => result?.value ?? null);

    for (const layer of layers) {
      const statuses = byId((result) => result?.status ?? "pending");
      const known = { results: Object.freeze(results()), statuses: Object.freeze(statuses) };
      /** @param {Workflow.Task} task @returns {Workflow.TaskResult | Promise<Workflow.TaskResult>} */
      const settle = (task) =>
        onError === "skip-dependents" && needs(task).some((id) => statuses[id] !== "completed")
          ? { id: task.id, status: "skipped", value: null, attempts: 0 }
          : runTask(task, known);
      for (const result of await Promise.all(layer.map(settle))) {
        if (onError === "fail-fast" && result.status === "failed") {
          throw new Error(`task \`${result.id}\` failed: ${result.error}`);
        }
        ended.set(result.id, result);
      }
    }
    return { results: results(), tasks: byId((result) => /** @type {Workflow.TaskResult} */ (result)) };
  }

  return { parallel, pipeline, orchestrate };
}
