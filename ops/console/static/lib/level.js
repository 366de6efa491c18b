// What this browser may do. The host decides; this only keeps a page from offering the rest.

import { link } from "./connection.js";

const LEVELS = /** @type {const} */ (["read", "approve", "run", "console", "admin"]);

/** @type {Record<string, string>} */
const LIMITS = {
  read: "This browser can only read.",
  approve: "This browser can read, answer and stop, but not start or send.",
  run: "This browser can start and send nothing wider than the host's defaults.",
};

/** @param {(typeof LEVELS)[number]} needed */
export const can = (needed) => LEVELS.indexOf(link.level) >= LEVELS.indexOf(needed);

/** Empty for a browser that has none. */
export const limitInWords = () => LIMITS[link.level] ?? "";
