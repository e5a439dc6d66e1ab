// Numbers, times and statuses as words.

import { make } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/**
 * @param {number | null} usd
 * @param {boolean} [estimated]
 * @param {number} [largest] of a column, whose figures then have the same places
 */
export function money(usd, estimated, largest = usd ?? 0) {
  if (usd === null) return "unknown";
  return `${estimated ? "~" : ""}$${usd.toFixed(largest > 0 && largest < 0.1 ? 4 : 2)}`;
}

/** @param {Usage} usage */
export function tokens({ input_tokens, output_tokens }) {
  return input_tokens === null || output_tokens === null ? "unknown" : compact.format(input_tokens + output_tokens);
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 59.5) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))}s`;
  const [whole, minutes] = [Math.round(seconds), Math.floor(Math.round(seconds) / 60)];
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {{status: Status, reason: string | null}} agent */
export function statusText({ status, reason }) {
  return reason ? `${status}: ${reason}` : status;
}

/** @param {{reason: string | null}} agent */
export function needsPerson({ reason }) {
  return reason === "approval" || reason === "question";
}

/** @param {{status: Status, reason: string | null}} agent */
export function badge(agent) {
  const element = make("span", `status ${needsPerson(agent) ? "asking" : agent.status}`, statusText(agent));
  element.title = statusText(agent);
  return element;
}
