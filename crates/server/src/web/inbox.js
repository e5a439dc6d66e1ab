// What waits for a person.

import { post } from "./api.js";
import { act, byId, keep, make } from "./dom.js";
import { addressOf, agents, onChange, view } from "./model.js";

/** Later ones move up as these are answered. */
const MAX_SHOWN = 50;

/**
 * @param {string} label
 * @param {string} className
 * @param {string} path
 * @param {object} [body]
 */
function button(label, className, path, body) {
  const element = make("button", className, label);
  element.type = "button";
  act(element, "click", () => post(path, body));
  return element;
}

/** @param {Item} item */
function createItem({ id, agent, role, kind, text }) {
  const [link, form] = [make("a", "", agents.get(agent)?.title ?? agent), make("form", "actions")];
  link.href = addressOf(agent);
  if (kind === "approval") {
    form.append(
      button("Approve", "primary", `inbox/${id}/approve`),
      button("Approve all of this kind in its tree", "", `inbox/${id}/approve`, { tree: true }),
    );
  } else {
    const answer = make("input", "");
    [answer.required, answer.placeholder, answer.ariaLabel] = [true, "Your answer", "Your answer"];
    form.append(answer, make("button", "primary", "Answer"));
    act(form, "submit", () => post(`inbox/${id}/answer`, { text: answer.value }));
  }
  form.append(button("Deny", "danger", `inbox/${id}/deny`));
  const asks = make("strong", "", kind === "approval" ? "Approval" : "Question");
  return make("article", kind, make("header", "", asks, link, make("span", "role", role)), make("p", "text", text), form);
}

onChange(() => {
  /** @type {[string, Item][]} */
  const entries = view.inbox.slice(0, MAX_SHOWN).map((item) => [item.id, item]);
  keep(byId("inbox"), entries, createItem);
  byId("inbox").hidden = entries.length === 0;
  document.title = entries.length ? `(${view.inbox.length}) Subcontract` : "Subcontract";
});
