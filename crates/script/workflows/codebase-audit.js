export const meta = {
  name: "codebase-audit",
  description: "Divides a codebase into areas, audits each, and checks what the auditors found",
  whenToUse: "args: a folder, or {scope, checks, focus, areas}.",
  phases: [{ title: "Map" }, { title: "Audit" }, { title: "Verify" }, { title: "Report" }],
};

const given = typeof args === "string" ? { scope: args } : (args ?? {});
const scope = given.scope ?? given.root ?? "the whole project";
const checks = [
  given.checks ?? ["correctness", "security", "error handling", "dead or repeated code", "tests"],
].flat();
const READER = { integrate: false, excludeTools: ["edit", "write"] };

/** @param {string} name @param {Record<string, object>} properties @param {number} minItems @param {number} maxItems */
function listOf(name, properties, minItems, maxItems) {
  const items = { type: "object", properties, required: Object.keys(properties) };
  return {
    type: "object",
    properties: { [name]: { type: "array", items, minItems, maxItems } },
    required: [name],
  };
}

const TEXT = { type: "string" };
const AREAS = listOf("areas", { name: TEXT, paths: { type: "array", items: TEXT } }, 1, given.areas ?? 6);
const FINDING = {
  where: { ...TEXT, description: "FILE:LINE" },
  severity: { enum: ["high", "medium", "low"] },
  problem: TEXT,
};
const FINDINGS = listOf("findings", { ...FINDING, evidence: TEXT, fix: TEXT }, 0, 8);

/** @typedef {{name: string, paths: string[]}} Area */

/** @param {Area} area */
function inspect(area) {
  const prompt =
    `Audit ${area.name} (${area.paths.join(", ")}) for: ${checks.join(", ")}.` +
    `${given.focus ? ` Above all: ${given.focus}` : ""}\n` +
    "Read the code. Report the problems that matter most, each with evidence. Change nothing.";
  return agent(prompt, { ...READER, label: area.name, phase: "Audit", schema: FINDINGS });
}

/** @param {{where: string}} finding */
async function confirm(finding) {
  const options = { ...READER, label: finding.where, phase: "Verify", model: "inherit", reviewers: 1 };
  const { real, total } = await verify(finding, options);
  return { ...finding, verdict: total === 0 ? "unverified" : real ? "confirmed" : "refuted" };
}

async function audit() {
  const map = await agent(
    `Divide ${scope} into areas that one auditor each can read. Together they cover all of its own source; ` +
      "leave out generated and vendored files.",
    { ...READER, label: "map", schema: AREAS },
  );
  if (!map) throw new Error("the codebase could not be mapped, so nothing was audited");
  /** @type {Area[]} */
  const areas = map.areas;
  const byArea = await pipeline(
    areas,
    inspect,
    (answer) => answer && Promise.all(answer.findings.map(confirm)),
  );
  const missing = areas.filter((_, index) => !byArea[index]).map((area) => area.name);
  if (missing.length === areas.length) throw new Error("every auditor failed, so nothing was audited");
  const findings = byArea.flat().filter((finding) => finding && finding.verdict !== "refuted");
  const unverified = findings.filter((finding) => finding.verdict === "unverified").length;

  phase("Report");
  const report = await agent(
    "Write the report of this audit: the state of the code in a paragraph, then what to fix, in order. " +
      "Add no findings. Say which are unverified, and which areas were not audited.\n\n" +
      JSON.stringify({ scope, checks, areas, notAudited: missing, findings }),
    { ...READER, label: "report" },
  );
  const complete = missing.length === 0 && unverified === 0 && report !== null;
  const covered = `${areas.length - missing.length} of ${areas.length} areas audited`;
  const summary = `${complete ? "" : "INCOMPLETE: "}${covered}; ${findings.length} findings, ${unverified} of them unverified.`;
  return { summary, complete, report, findings, missing };
}

// @ts-expect-error A script is the body of a function.
return audit();
