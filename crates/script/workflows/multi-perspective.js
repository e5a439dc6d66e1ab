export const meta = {
  name: "multi-perspective",
  description:
    "Weighs a question from independent points of view, and shows where they agree and where they do not",
  whenToUse: "args: the topic, or {topic, perspectives}.",
  phases: [{ title: "Weigh" }, { title: "Conclude" }],
};

const PERSPECTIVES = [
  "the person who will use it",
  "the engineer who will maintain it",
  "the person on call when it fails",
  "the one who pays for it",
  "a sceptic who would rather do nothing",
];
const READER = { integrate: false, excludeTools: ["edit", "write"] };

async function weigh() {
  const given = typeof args === "string" ? { topic: args } : (args ?? {});
  if (!given.topic) throw new Error(`there is no topic; give --args '{"topic": "…"}'`);
  /** @type {string[]} */
  const perspectives = given.perspectives?.length ? [given.perspectives].flat() : PERSPECTIVES;

  const texts = await pipeline(perspectives, (perspective) =>
    agent(
      `The topic: ${given.topic}\n\nJudge it as ${perspective}, and only so: others speak for the rest. ` +
        "Look at the project's files where they bear on it. Give your position, your strongest reasons, " +
        "and the fact that would change your mind.",
      { ...READER, label: perspective },
    ),
  );
  const views = perspectives.flatMap((perspective, index) =>
    texts[index] ? [{ perspective, view: texts[index] }] : [],
  );
  const missing = perspectives.filter((_, index) => !texts[index]);
  if (views.length === 0) throw new Error("no perspective gave an answer");

  phase("Conclude");
  const report = await agent(
    `The topic: ${given.topic}\n\nThese views were written independently. Say where they agree, where they ` +
      "truly differ and what would settle that, then recommend one course. Name any view that is missing.\n\n" +
      JSON.stringify({ views, missing }),
    { ...READER, label: "conclusion" },
  );
  const complete = missing.length === 0 && report !== null;
  const summary = `${complete ? "" : "INCOMPLETE: "}${views.length} of ${perspectives.length} perspectives answered.`;
  return { summary, complete, report, views, missing };
}

// @ts-expect-error A script is the body of a function.
return weigh();
