// Checks of what a script passes. They throw where the call is made, so that the error has its line.

/**
 * @param {unknown} condition
 * @param {string} message
 * @returns {asserts condition}
 */
export function demand(condition, message) {
  if (!condition) throw coded("SCRIPT_VALIDATION_ERROR", new TypeError(message));
}

/** @param {string} code @param {Error} error */
export function coded(code, error) {
  return Object.assign(error, { code });
}

/** @param {unknown} value @returns {value is Record<string, any>} */
export function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** @param {string} what @param {unknown} value */
export function text(what, value) {
  demand(typeof value === "string" && value.trim() !== "", `${what} must be a string that is not empty`);
  return value;
}

/** @param {string} what @param {unknown} value */
export function texts(what, value) {
  return (Array.isArray(value) ? value : [value]).map((item) => text(what, item));
}

/** @param {string} what @param {any} value @param {number} least @param {number} most @returns {number} */
export function whole(what, value, least, most) {
  const fits = Number.isInteger(value) && value >= least && value <= most;
  demand(fits, `${what} must be a whole number from ${least} to ${most}`);
  return value;
}

/** Any value as a person or a model should read it. @param {unknown} value @returns {string} */
export function show(value) {
  if (typeof value !== "object" || value === null || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}
