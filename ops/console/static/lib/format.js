// Numbers, times and names in words.

/** @import { Approval, Goal, Session, ToolCall } from "protocol" */

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const COLOUR = /\x1b\[[0-9;]*m/g;
// Control characters, and those that reorder a line so that a command reads as another.
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const UNSAFE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function printable(text) {
  return speltOut(text.replace(COLOUR, "").replaceAll("\r\n", "\n"));
}

/**
 * For a command or a diff, of which nothing may be dropped.
 * @param {string} text
 */
export const speltOut = (text) =>
  text.replace(UNSAFE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);

/**
 * On one line.
 * @param {string} text
 * @param {number} most
 */
export function clip(text, most) {
  const line = text
    .slice(0, 8 * most)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > most ? `${line.slice(0, most - 1)}…` : line;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${Math.floor(hours / 24)}d`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export const compact = (number) => COMPACT.format(number);

/** @param {Session} session */
export const nameOf = (session) => clip(session.title || session.preview, 120) || "New session";

/** @param {string} agent */
export const agentName = (agent) => (agent === "demo" ? "demo (scripted)" : agent);

/**
 * For a worktree or a clone, the folder or URL that it was made from.
 * @param {Session} session
 */
export const projectOf = ({ clone, worktree, cwd }) =>
  clone?.url ?? worktree?.repository.replace(/\/\.git$/, "") ?? cwd;

/** @param {Session} session */
export const nodeOf = ({ node }) => (node ? `on ${node}` : null);

/** @param {string} path */
export const baseName = (path) => path.split("/").pop() || "/";

/**
 * @param {string} path
 * @param {string} cwd
 */
export const within = (path, cwd) =>
  path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path;

/** @type {Record<Goal["status"], string>} */
export const GOAL_WORDS = {
  active: "active",
  paused: "paused",
  blocked: "blocked",
  usageLimited: "usage limited",
  budgetLimited: "out of budget",
  complete: "complete",
};

// One quoted word in which the shell expands nothing. Anything else is shown as it came.
const WRAPPED = /^(?:(?:\/usr)?\/bin\/)?(?:ba|z)?sh -l?c (?:'([^']*)'|"([^"$`\\]*)"|([\w./-]+))$/;

/**
 * Without the `bash -lc '…'` that agents wrap around it.
 * @param {string} command
 */
export function bareCommand(command) {
  const found = WRAPPED.exec(command);
  return found ? (found[1] ?? found[2] ?? found[3] ?? "") : command;
}

/**
 * @param {ToolCall} call
 * @returns {Record<string, any>}
 */
export const inputOf = (call) => Object(call.input);

/**
 * @param {ToolCall} call
 * @param {string} cwd
 */
export function gist(call, cwd) {
  const { command } = inputOf(call);
  if (call.category === "command" && typeof command === "string") return bareCommand(command);
  const values = Object.values(inputOf(call)).filter((value) => typeof value !== "object");
  if (call.category === "mcp" && values.length) return values.join(" · ");
  return call.summary.paths?.map((path) => within(path, cwd)).join(", ") || call.summary.body;
}

/**
 * @param {Approval} asked
 * @param {string} cwd
 */
export const subjectOf = ({ changes, detail, title }, cwd) =>
  changes?.map(({ path }) => within(path, cwd)).join(", ") || bareCommand(detail ?? title);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
