export const meta = {
  name: "adversarial-review",
  description:
    "Tries to break a change or a plan, and keeps only the findings that survive attempts to refute them",
  whenToUse:
    "args: a git range, or {range, task, reviewers, threshold}. A task without a range is reviewed as it stands.",
  phases: [{ title: "Attack" }, { title: "Refute" }],
};

const ATTACKS = [
  "inputs: empty, huge, malformed and hostile ones, and every boundary",
  "timing: races, retries, cancellation, and a crash between any two steps",
  "assumptions: what it takes for granted about its callers, its data and its environment",
];
const FINDINGS = {
  type: "object",
  properties: {
    findings: {
      type: "array",
      maxItems: 10,
      items: {
        type: "object",
        properties: { title: { type: "string" }, where: { type: "string" }, scenario: { type: "string" } },
        required: ["title", "where", "scenario"],
      },
    },
  },
  required: ["findings"],
};
const UNKNOWN_RANGE = "`git branch -a` shows the names; a shallow clone must fetch both ends and their base";
const READER = { integrate: false, excludeTools: ["edit", "write"] };

const {
  range,
  task,
  reviewers = 3,
  threshold = 0.5,
  ...others
} = typeof args === "string" ? { range: args } : (args ?? {});

async function describeSubject() {
  if (task && !range) return `The subject: ${task}`;
  const [stray] = Object.keys(others);
  // A misspelt `range` must not pass for a clean review of something else.
  if (stray && !range) throw new Error(`\`${stray}\` is not one of the args: range, task, reviewers, threshold`);
  const name = String(range || "HEAD").trim();
  if (!/^[\p{L}\p{N}_.@][\p{L}\p{N}_./~^@{}!+-]*$/u.test(name)) {
    throw new Error(`\`${name}\` is not a git range; give one such as main...HEAD, or {"task": "…"}`);
  }
  const untracked = /\.\.|\^!/.test(name)
    ? ""
    : " && git ls-files --others --exclude-standard --full-name :/";
  const files = await exec(`git diff --name-only '${name}' --${untracked}`, {
    label: `git diff ${name}`,
    integrate: false,
  });
  if (!files.ok) throw new Error(`cannot read the range ${name}: ${files.output.trim()}\n${UNKNOWN_RANGE}`);
  const purpose = task ? `\nIt is meant to do this: ${task}` : "";
  const list = files.output.trim().slice(0, 20_000);
  return (
    list &&
    `The subject is the change that \`git diff ${name}\` shows, new files included:\n${list}${purpose}`
  );
}

async function review() {
  const subject = await describeSubject();
  if (!subject)
    return {
      summary: "Nothing to review: the range has no changes.",
      complete: true,
      findings: [],
      refuted: [],
      missing: [],
    };

  /** @type {string[]} */
  const missing = [];
  const attack = (/** @type {string} */ side) =>
    agent(
      `${subject}\n\nMake it fail through ${side}. For each way that you find, give the exact scenario and ` +
        "what goes wrong; run it if you can. Leave out matters of taste. Change nothing.",
      { ...READER, label: side.split(":")[0], phase: "Attack", schema: FINDINGS },
    );
  const refute = async (/** @type {{title: string, where: string, scenario: string}} */ finding) => {
    const { real, total, votes } = await verify(
      `${subject}\n\nIt fails at ${finding.where}: ${finding.scenario}`,
      {
        ...{ ...READER, reviewers, threshold },
        ...{ label: finding.title, phase: "Refute", model: "inherit" },
        lens: [
          "reproduce the scenario",
          "find the guard that prevents it",
          "ask whether the scenario can arise at all",
        ],
      },
    );
    return { ...finding, verdict: real ? "confirmed" : total < reviewers ? "unverified" : "refuted", votes };
  };
  const bySide = await pipeline(
    ATTACKS,
    attack,
    (answer) => answer && Promise.all(answer.findings.map(refute)),
  );
  ATTACKS.forEach((side, index) => bySide[index] ?? missing.push(side));
  if (missing.length === ATTACKS.length)
    throw new Error("every attack failed to run, so nothing was reviewed");

  const judged = (/** @type {string} */ verdict) =>
    bySide.flat().filter((finding) => finding?.verdict === verdict);
  const [confirmed, unverified, refuted] = ["confirmed", "unverified", "refuted"].map(judged);
  const complete = missing.length + unverified.length === 0;
  const gaps = complete
    ? ""
    : `INCOMPLETE: ${missing.length} attacks did not run, ${unverified.length} findings unverified. `;
  const summary = `${gaps}${confirmed.length} findings survived, ${refuted.length} were refuted.`;
  return { summary, complete, findings: [...confirmed, ...unverified], refuted, missing };
}

// @ts-expect-error A script is the body of a function.
return review();
