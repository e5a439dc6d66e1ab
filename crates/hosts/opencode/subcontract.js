// Written by `subcontract setup opencode`, which also replaces and removes it.
// It hands OpenCode's events to `subcontract hook opencode`, in the form of Claude Code's hooks.

import { spawnSync } from "node:child_process";

/** @type {{program: string, variables: Record<string, string>}} */
const INSTALLED = { program: "subcontract", variables: {} };
const TIMEOUT_MS = 15000;
const UNANSWERED =
  "You are a child agent, and your contract cannot be checked. Stop now, and answer `status: needs_context`.";

/** @param {Part[]} parts */
const textOf = (parts) => parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");

/** @param {PluginInput} input */
export const Subcontract = async ({ client, directory }) => {
  /** @type {Map<string, string>} What each child is told, by its session. */
  const told = new Map();
  /** @type {Map<string, string | undefined>} */
  const parents = new Map();

  /** @param {string} id */
  const messages = async (id) => (await client.session.messages({ path: { id } })).data ?? [];

  /**
   * @param {string} id
   * @param {string} event
   * @param {object} fields
   * @returns {Promise<HookOutput | undefined>} Undefined if the hook failed.
   */
  const ask = async (id, event, fields) => {
    if (!parents.has(id)) parents.set(id, (await client.session.get({ path: { id } })).data?.parentID);
    const parent = parents.get(id);
    const who = parent ? { session_id: parent, agent_id: id } : { session_id: id };
    const { status, stdout } = spawnSync(INSTALLED.program, ["hook", "opencode"], {
      input: JSON.stringify({ ...who, hook_event_name: event, cwd: directory, ...fields }),
      env: { ...process.env, ...INSTALLED.variables },
      encoding: "utf8",
      timeout: TIMEOUT_MS,
    });
    return status === 0 ? (JSON.parse(stdout || "{}").hookSpecificOutput ?? {}) : undefined;
  };

  return {
    /** @type {(input: {sessionID: string}, output: {parts: Part[]}) => Promise<void>} */
    "chat.message": async ({ sessionID }, { parts }) => {
      // `opencode run` puts quotes around an argument that has spaces.
      const prompt = textOf(parts).replace(/^"/, "");
      const hasLines = /^\s*subcontract_context:/m.test(prompt);
      const under_way = hasLines && (await messages(sessionID)).some(({ info }) => info.role === "assistant");
      const answer = await ask(sessionID, "UserPromptSubmit", { prompt, under_way });
      const isChild = told.has(sessionID) || process.env.SUBCONTRACT_CONTEXT || (hasLines && parents.get(sessionID));
      const words = answer ? answer.additionalContext : isChild && UNANSWERED;
      if (words) told.set(sessionID, words);
    },

    /** @type {(input: {sessionID?: string}, output: {system: string[]}) => Promise<void>} */
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const words = told.get(sessionID ?? "");
      if (words) system.push(words);
    },

    /** @type {(input: {sessionID: string, tool: string}, output: {args: unknown}) => Promise<void>} */
    "tool.execute.before": async ({ sessionID, tool }, { args }) => {
      const answer = await ask(sessionID, "PreToolUse", { tool_name: tool, tool_input: args });
      if (told.get(sessionID) === UNANSWERED || (!answer && told.has(sessionID))) throw new Error(UNANSWERED);
      if (answer?.permissionDecision === "deny") throw new Error(answer.permissionDecisionReason);
      if (answer?.additionalContext) told.set(sessionID, answer.additionalContext);
    },

    /** @param {{event: {type: string, properties: {sessionID?: string}}}} input */
    event: async ({ event }) => {
      const id = event.type === "session.idle" && event.properties.sessionID;
      if (!id || !told.has(id)) return;
      const last = (await messages(id)).findLast(({ info }) => info.role === "assistant");
      await ask(id, "Stop", { last_assistant_message: textOf(last?.parts ?? []) });
    },
  };
};
