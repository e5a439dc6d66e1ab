// Starts a task, disconnects, and collects it from a second server. Arguments: BINARY legacy|auto
import assert from "node:assert/strict";
import process from "node:process";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

/** @typedef {{ id: string, status: string, report: string | null }} Agent */

const [command, mode] = process.argv.slice(2);

async function connect() {
  const versionNegotiation = /** @type {const} */ ({ mode: mode === "auto" ? "auto" : "legacy" });
  const client = new Client({ name: "reconnect", version: "1" }, { versionNegotiation });
  const env = /** @type {Record<string, string>} */ (process.env);
  await client.connect(new StdioClientTransport({ command, args: ["mcp"], env }));
  return client;
}

/**
 * @param {Client} client
 * @param {string} name
 * @param {Record<string, unknown>} args
 */
async function call(client, name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  return /** @type {Agent & { agents: Agent[] }} */ (result.structuredContent);
}

const first = await connect();
assert.equal((await first.listTools()).tools.length, 13);
const { id } = await call(first, "task", { prompt: "Look", background: true });
await first.close();

const second = await connect();
const [found] = (await call(second, "list", {})).agents;
assert.equal(found.id, id);
assert.equal(found.report, null);
process.stdout.write("found again\n");
const [done] = (await call(second, "wait", { ids: [id] })).agents;
process.stdout.write(`${second.getNegotiatedProtocolVersion()}: ${done.report}\n`);
await second.close();
