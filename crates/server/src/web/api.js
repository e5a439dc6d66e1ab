// Requests to the server. The token travels only in the Authorization header.

const RETRY_MS = 1000;

export const session = { token: "", project: "", onRefused() {} };

/** The server has answered, and said no. */
export class Refusal extends Error {}

/**
 * @param {string} path from /v1/
 * @param {RequestInit & {headers?: Record<string, string>}} init
 */
async function request(path, init) {
  const url = new URL(`v1/${path}`, document.baseURI);
  if (session.project) url.searchParams.set("project", session.project);
  const response = await fetch(url, { ...init, headers: { ...init.headers, authorization: `Bearer ${session.token}` } });
  if (response.ok) return response;
  if (response.status === 401) session.onRefused();
  throw refusal(await response.json());
}

/** @param {{error: string, hint: string | null}} problem */
function refusal({ error, hint }) {
  return new Refusal(hint ? `${error}\n${hint}` : error);
}

/**
 * @template T
 * @param {string} path
 * @returns {Promise<T>}
 */
export async function get(path) {
  return (await request(path, {})).json();
}

/**
 * @param {string} path
 * @param {object} [body]
 */
export async function post(path, body = {}) {
  await request(path, { method: "POST", body: JSON.stringify(body), headers: { "content-type": "application/json" } });
}

/**
 * @typedef {object} Follower
 * @property {string} lastId where to go on from
 * @property {(events: {name: string, data: unknown}[]) => void} onEvents
 * @property {() => void} [onLost]
 */

/**
 * Reads an event stream until its `end` or the signal, and takes it up again if it breaks.
 * EventSource will not do, since it cannot send a header.
 *
 * @param {string} path
 * @param {Follower} follower
 * @param {AbortSignal} signal
 */
export async function follow(path, follower, signal) {
  while (!signal.aborted) {
    try {
      if (await read(await request(path, { signal, headers: { "last-event-id": follower.lastId } }), follower)) return;
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    if (signal.aborted) return;
    follower.onLost?.();
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/**
 * @param {Response} response
 * @param {Follower} follower
 * @returns {Promise<boolean>} whether the stream came to its `end`
 */
async function read(response, follower) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const chunk = await reader?.read();
    if (!chunk || chunk.done) return false;
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop() ?? "";
    const events = [];
    for (const block of blocks) {
      const fields = new Map(block.split("\n").map((line) => [line.split(":", 1)[0], line.slice(line.indexOf(":") + 2)]));
      const [name, data] = [fields.get("event"), fields.get("data")];
      if (name === "problem" && data) throw refusal(JSON.parse(data));
      if (name && data) events.push({ name, data: JSON.parse(data) });
      follower.lastId = fields.get("id") ?? follower.lastId;
    }
    follower.onEvents(events);
    if (events.at(-1)?.name === "end") return true;
  }
}
