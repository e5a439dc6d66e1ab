// Runs the conformance scenarios that apply to a real server. Arguments: URL TOKEN
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import process from "node:process";
import { URL } from "node:url";

const [OLD, NEW, EXTENSION] = ["2025-11-25", "2026-07-28", null];

/**
 * Each with its revision, and the checks that need a test server's own tools, prompts or resources.
 * @type {[scenario: string, revision: string | null, ...untestable: string[]][]}
 */
const SCENARIOS = [
  ["server-initialize", OLD],
  ["server-session-lifecycle", OLD],
  ["ping", OLD],
  ["tools-list", OLD],
  ["tools-list", NEW],
  ["server-sse-polling", OLD],
  ["server-sse-multiple-streams", OLD],
  ["server-sse-multiple-streams", NEW],
  ["dns-rebinding-protection", OLD],
  ["dns-rebinding-protection", NEW],
  ["http-header-validation", NEW],
  ["input-required-result-unsupported-methods", NEW],
  ["input-required-result-validate-input", NEW],
  [
    "server-stateless",
    NEW,
    "sep-2575-http-server-no-independent-requests-on-stream",
    "sep-2575-missing-capability-http-400",
    "sep-2575-server-no-log-without-loglevel",
    "sep-2575-server-rejects-undeclared-capability",
  ],
  [
    "caching",
    NEW,
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
  ],
  [
    "tasks-capability-negotiation",
    EXTENSION,
    "sep-2663-server-rejects-undeclared-client",
    "tasks-per-request-meta-opt-in",
  ],
  [
    "tasks-dispatch-and-envelope",
    EXTENSION,
    "sep-2663-durable-create-strong-consistency",
    "sep-2663-legacy-task-param-ignored",
    "tasks-immediate-result-shortcut",
    "tasks-result-type-complete-on-non-task-responses",
    "tasks-server-directed-creation-no-hint",
  ],
  [
    "tasks-request-headers",
    EXTENSION,
    "sep-2663-routing-headers-accepted-on-tasks-get",
    "sep-2663-server-rejects-mismatched-mcp-name-on-tasks-get",
    "tasks-headers-tolerate-mcp-method-on-tools-call",
  ],
];

const [url, token] = process.argv.slice(2);
const suite = path.join(import.meta.dirname, "node_modules/@modelcontextprotocol/conformance/dist/index.js");

// The suite sends no token, so this adds it. Host and Origin pass as they are.
const proxy = http.createServer((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${token}` };
  const onward = http.request(new URL("/mcp", url), { method: request.method, headers }, (answer) => {
    response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
    answer.pipe(response);
  });
  onward.on("error", () => response.destroy());
  response.on("close", () => onward.destroy());
  request.pipe(onward);
});
await once(proxy.listen(0, "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (proxy.address());

/**
 * The suite takes seconds to start, so it runs whole, once a revision. Gives the folder of its results.
 * @param {string | null} revision
 */
async function runSuite(revision) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "conformance-"));
  const flags = ["--url", `http://127.0.0.1:${port}/mcp`, "--suite", "all", "--output-dir", folder];
  const version = revision ? ["--spec-version", revision] : [];
  await once(spawn(process.execPath, [suite, "server", ...flags, ...version], { stdio: "inherit" }), "exit");
  return /** @type {const} */ ([revision, folder]);
}

const folders = new Map(await Promise.all([OLD, NEW, EXTENSION].map(runSuite)));
for (const [scenario, revision, ...untestable] of SCENARIOS) {
  const [file] = fs.globSync(`${folders.get(revision)}/server-${scenario}-[0-9]*/checks.json`);
  /** @type {{ id: string, status: string }[]} */
  const checks = JSON.parse(fs.readFileSync(file, "utf8"));
  const failed = checks.filter((check) => check.status === "FAILURE").map((check) => check.id);
  assert.deepEqual(failed.sort(), untestable, `${scenario} ${revision}`);
  assert.ok(checks.some((check) => check.status === "SUCCESS"), `${scenario} checked nothing`);
}
proxy.close().closeAllConnections();
