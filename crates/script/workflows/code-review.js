export const meta = {
  name: "code-review",
  description: "Reviews a git range from several sides, and has each finding checked by a second agent",
  whenToUse:
    "args: a git range, or {range, diff, focus, lenses, reviewers}. Without a range: the uncommitted changes.",
  phases: [{ title: "Read" }, { title: "Find" }, { title: "Verify" }],
};

const LENSES = [
  "correctness: wrong results, missed cases, broken callers, races and error paths",
  "security: untrusted input, injection, secrets and missing permission checks",
  "design: needless complexity, logic that the project already has, and code in the wrong layer",
  "efficiency: work that grows faster than the input, and repeated or blocking I/O",
  "tests: changed behaviour that no test would catch, and tests that cannot fail",
];
const SEVERITIES = ["high", "medium", "low"];
const FINDINGS = {
  type: "object",
  properties: {
    findings: {
      type: "array",
      maxItems: 10,
      items: {
        type: "object",
        properties: {
          file: { type: "string", description: "From the project's root" },
          line: { type: "integer" },
          severity: { enum: SEVERITIES },
          title: { type: "string" },
          evidence: {
            type: "string",
            description: "The input or state that shows it, and what then goes wrong",
          },
          fix: { type: "string" },
        },
        required: ["file", "line", "severity", "title", "evidence", "fix"],
      },
    },
  },
  required: ["findings"],
};
const UNKNOWN_RANGE = "`git branch -a` shows the names; a shallow clone must fetch both ends and their base";
const READER = { integrate: false, excludeTools: ["edit", "write"] };
const ARGS = ["range", "diff", "focus", "lenses", "reviewers", "threshold"];
const INLINE_DIFF = 60_000;

/** @typedef {{file: string, line: number, severity: string, title: string, evidence: string, fix: string}} Finding */

const given = typeof args === "string" ? { range: args } : (args ?? {});
const range = String(given.range || "HEAD").trim();

/** What the reviewers are told of the change; null if there is none. */
async function readChange() {
  const stray = Object.keys(given).find((name) => !ARGS.includes(name));
  // A misspelt `range` must not pass for a clean review of something else.
  if (stray && !given.range && given.diff === undefined) {
    throw new Error(`\`${stray}\` is not one of the args: ${ARGS.join(", ")}`);
  }
  if (typeof given.diff === "string") return given.diff.trim() ? `The change:\n${given.diff}` : null;
  if (!/^[\p{L}\p{N}_.@][\p{L}\p{N}_./~^@{}!+-]*$/u.test(range)) {
    throw new Error(`\`${range}\` is not a git range; give one such as main...HEAD`);
  }
  // Without `..` or `^!` git compares with the working tree, and then new files are part of the change.
  const listNew = "git ls-files --others --exclude-standard --full-name :/ | sed 's/^/New file: /'";
  const diff = `git diff --no-color --no-ext-diff '${range}' --`;
  const command = /\.\.|\^!/.test(range) ? diff : `${diff} && ${listNew}`;
  const { ok, output } = await exec(command, { label: `git diff ${range}`, integrate: false });
  if (!ok) throw new Error(`cannot read the range ${range}: ${output.trim()}\n${UNKNOWN_RANGE}`);
  if (!output.trim()) return null;
  const cut = output.length > INLINE_DIFF ? "\n[The change is longer. Run the command for the rest.]" : "";
  return `The change, from \`${command}\`:\n${output.slice(0, INLINE_DIFF)}${cut}`;
}

/** @param {string} change @param {string} lens */
function find(change, lens) {
  const focus = given.focus ? ` Above all: ${given.focus}` : "";
  const prompt =
    `${change}\n\nReview this change for ${lens}.${focus}\n` +
    "Read the code around it and its callers before you judge. Report only faults that the change brings in " +
    "and that you can show with a concrete case, the worst first. An empty list is a good answer. Change nothing.";
  return agent(prompt, { ...READER, label: lens.split(":")[0], schema: FINDINGS });
}

/** A finding is refuted only if every reviewer had a say. @param {Finding} finding */
async function check(finding) {
  const reviewers = given.reviewers ?? 1;
  const place = `${finding.file}:${finding.line}`;
  const source = given.diff ? `this change:\n${given.diff}\n` : `\`git diff ${range}\`.`;
  const claim = `A fault in ${source}\n${place}: ${finding.title}\n${finding.evidence}`;
  const { real, total, votes } = await verify(claim, {
    ...READER,
    label: place,
    model: "inherit",
    reviewers,
    threshold: given.threshold,
    lens: [
      "whether the code really does this",
      "whether a caller can reach it",
      "whether it is guarded elsewhere",
    ],
  });
  const verdict = real ? "confirmed" : total === reviewers ? "refuted" : "unverified";
  return { ...finding, verdict, reasons: votes.map((vote) => vote.reason) };
}

async function review() {
  const change = await readChange();
  const subject = typeof given.diff === "string" ? "the given diff" : range;
  if (change === null) {
    return {
      summary: `Nothing to review: ${subject} has no changes.`,
      complete: true,
      findings: [],
      refuted: [],
      missing: [],
    };
  }

  phase("Find");
  /** @type {string[]} */
  const lenses = given.lenses?.length ? [given.lenses].flat() : LENSES;
  const answers = await parallel(lenses.map((lens) => () => find(change, lens)));
  const missing = lenses.filter((_, index) => !answers[index]);
  if (missing.length === lenses.length) throw new Error("every reviewer failed, so nothing was reviewed");
  /** @type {Finding[]} */
  const all = answers.flatMap((answer) => answer?.findings ?? []);
  const distinct = new Map(all.map((one) => [`${one.file}:${one.line}:${one.title.toLowerCase()}`, one]));

  phase("Verify");
  const checked = await Promise.all([...distinct.values()].map(check));
  checked.sort((left, right) => SEVERITIES.indexOf(left.severity) - SEVERITIES.indexOf(right.severity));
  const findings = checked.filter((finding) => finding.verdict !== "refuted");
  const unverified = findings.filter((finding) => finding.verdict === "unverified").length;
  const complete = missing.length === 0 && unverified === 0;
  const gaps = complete
    ? ""
    : `INCOMPLETE: ${missing.length} of ${lenses.length} reviewers failed, ${unverified} findings unverified. `;
  const refuted = checked.filter((finding) => finding.verdict === "refuted");
  const summary = `${gaps}${findings.length - unverified} confirmed and ${refuted.length} refuted in ${subject}.`;
  return { summary, complete, findings, refuted, missing };
}

// @ts-expect-error A script is the body of a function.
return review();
