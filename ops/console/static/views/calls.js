// A tool call: one line, which unfolds into its input and output.

import { h, redraw } from "../lib/dom.js";
import { clip, duration, gist, inputOf } from "../lib/format.js";
import { filesOfCall } from "../lib/patches.js";
import { Rich } from "../lib/rendering.js";
import { lineCounts } from "./widgets.js";

/** @import { ToolCall } from "protocol" */

/**
 * @param {ToolCall} call
 * @param {string} cwd
 */
export function diffsOf(call, cwd) {
  return filesOfCall(call, cwd).map(({ path, note, hunks }) => {
    const heading = h("div", "file-name", h("code", "", path), note && h("small", "", note));
    return h("div", "file", heading, new Rich("diff", hunks, path).element);
  });
}

/**
 * @param {ToolCall} call
 * @param {string} cwd
 */
function inputView(call, cwd) {
  if (call.category === "edit") return diffsOf(call, cwd);
  if (call.category === "command") return new Rich("code", gist(call, cwd), "bash").element;
  const hasInput = Object.keys(inputOf(call)).length > 0;
  return hasInput && new Rich("code", JSON.stringify(call.input, null, 2), "json").element;
}

/** @param {ToolCall} call */
function outputView({ output }) {
  if (!output?.head) return null;
  // Of a line that a progress bar has redrawn, only the last state matters.
  const lines = output.head.trimEnd().split(/\r?\n/);
  const text = lines.map((line) => line.replace(/\r+$/, "").split("\r").pop()).join("\n");
  const cut = `Cut off: ${output.byteLength.toLocaleString("en")} bytes in all.`;
  return [h("pre", "output", text), output.truncated && h("small", "", cut)];
}

/**
 * @param {ToolCall} call
 * @param {string} cwd
 */
function summaryView(call, cwd) {
  const failure = call.exitCode ? `exit ${call.exitCode}` : "not completed";
  const took = call.durationMs && call.durationMs >= 1000 ? duration(call.durationMs) : null;
  return [
    h("span", { class: `mark ${call.state}`, role: "img", "aria-label": call.state }),
    h("b", "", call.summary.label),
    h("code", "gist", clip(gist(call, cwd), 200)),
    call.category === "edit" && lineCounts(filesOfCall(call, cwd)),
    call.state === "failed" ? h("small", "bad", failure) : took && h("small", "", took),
  ];
}

/** @param {string} cwd */
export function callRow(cwd) {
  const [summary, input, output] = [h("summary"), h("div"), h("div")];
  const element = h("details", "call", summary, h("div", "", input, output));
  /** @type {ToolCall} */
  let shown;
  const draw = () => {
    redraw(summary, [shown.state, shown.summary], () => summaryView(shown, cwd));
    if (!element.open) return;
    redraw(input, shown.input, () => inputView(shown, cwd));
    redraw(output, shown.output?.digest ?? null, () => outputView(shown));
  };
  element.addEventListener("toggle", draw);
  /** @param {ToolCall} call */
  const update = (call) => {
    shown = call;
    draw();
  };
  return { element, update };
}
