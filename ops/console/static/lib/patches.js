// Splitting changes by file.

import { inputOf, within } from "./format.js";

/** @import { ToolCall } from "protocol" */
/** @typedef {{ path: string, note: string, hunks: string }} FileChange */

export const WRITTEN_WHOLE = "written whole";

/**
 * @param {string} diff As git prints it, or with only `---` and `+++` before each file.
 * @returns {FileChange[]}
 */
export function filesOfDiff(diff) {
  const start = diff.startsWith("diff --git ")
    ? /(?<=\n)(?=diff --git )/
    : /(?<=\n)(?=--- a\/.*\n\+\+\+ b\/)/;
  return diff
    .split(start)
    .filter(Boolean)
    .map((part) => {
      const header =
        /^(?:(?:diff|index|old|new|deleted|rename|copy|\w*similarity) .*\n)*(?:--- .*\n\+\+\+ .*\n)?/;
      const head = header.exec(part)?.[0] ?? "";
      const names = [
        /^\+\+\+ "?b\/(.*?)"?\t?$/m,
        /^--- "?a\/(.*?)"?\t?$/m,
        /^rename to "?(.*?)"?$/m,
        /^diff --git "?a\/(.*?)"? "?b\/\1"?$/m,
      ];
      const path = names.map((name) => name.exec(head)?.[1]).find(Boolean) ?? "?";
      const note = /^(new file|deleted|rename from .*|new mode .*)/m.exec(head)?.[0] ?? "";
      const hunks = part.slice(head.length);
      return {
        path: unquoted(path),
        note,
        hunks: /^Binary files /.test(hunks) ? "A binary file" : hunks,
      };
    });
}

/**
 * Git escapes quotes and backslashes in a name, and spells bytes that are not ASCII in octal.
 * @param {string} path
 */
function unquoted(path) {
  return path.replace(/(?:\\[0-3][0-7]{2})+|\\(["\\])/g, (run, escaped) => {
    if (escaped) return escaped;
    const bytes = run
      .split("\\")
      .slice(1)
      .map((digits) => Number.parseInt(digits, 8));
    return new TextDecoder().decode(new Uint8Array(bytes));
  });
}

/**
 * @param {ToolCall} call
 * @param {string} cwd
 * @returns {FileChange[]}
 */
export function filesOfCall(call, cwd) {
  const { changes, isAsked, head, byteLength } = inputOf(call);
  if (!Array.isArray(changes)) {
    const note = `too large to record (${byteLength} bytes); this is only its start`;
    return [{ path: call.summary.body, note, hunks: String(head ?? "").replaceAll("\\n", "\n") }];
  }
  // Only an approval knows whether a file that is written whole is new.
  return filesOfChanges(changes, cwd, isAsked ? undefined : WRITTEN_WHOLE);
}

/**
 * @param {Record<string, string>[]} changes
 * @param {string} cwd
 * @param {string} added What to call a file that is added.
 * @returns {FileChange[]}
 */
export function filesOfChanges(changes, cwd, added = "new file") {
  return changes.map(({ path, kind, diff, movePath }) => {
    // A file that is added or deleted comes as its content, not as a diff.
    const sign = kind === "add" ? "+" : kind === "delete" ? "-" : "";
    const lines = String(diff ?? "")
      .replace(/\n$/, "")
      .split("\n");
    const note = { add: added, delete: "deleted", replace: "replaces the file" }[kind] ?? "";
    return {
      path: within(String(path), cwd),
      note: movePath ? `moved to ${within(String(movePath), cwd)}` : note,
      hunks: lines.map((line) => sign + line).join("\n"),
    };
  });
}

/** @param {FileChange[]} files */
export function countLines(files) {
  const lines = files.flatMap((file) => file.hunks.split("\n"));
  /** @param {string} sign */
  const count = (sign) => lines.filter((line) => line.startsWith(sign)).length;
  return { added: count("+"), removed: count("-") };
}
