// A tool call: one line, which unfolds into its input and output.

import { call as request } from "../lib/connection.js";
import { fill, h, redraw } from "../lib/dom.js";
import { clip, duration, gist, inputOf } from "../lib/format.js";
import { filesOfCall, WRITTEN_WHOLE } from "../lib/patches.js";
import { Rich } from "../lib/rendering.js";
import { button, lineCounts } from "./widgets.js";

/** @import { Session, ToolCall } from "protocol" */

/** @param {import("../lib/patches.js").FileChange[]} files */
export function diffsOf(files) {
  return files.map(({ path, note, hunks }) => {
    const heading = h("div", "file-name", h("code", "", path), note && h("small", "", note));
    return h("div", "file", heading, new Rich("diff", hunks, path).element);
  });
}

/**
 * @param {ToolCall} call
 * @param {string} cwd
 */
function inputView(call, cwd) {
  if (call.category === "edit") return diffsOf(filesOfCall(call, cwd));
  const { truncated, head, byteLength } = inputOf(call);
  if (truncated === true && typeof head === "string") {
    const size = Number(byteLength).toLocaleString("en");
    return [outputBlock(head), h("small", "", `Cut off: its input has ${size} bytes in all.`)];
  }
  if (call.category === "command") return new Rich("code", gist(call, cwd), "bash").element;
  const hasInput = Object.keys(inputOf(call)).length > 0;
  return hasInput && new Rich("code", JSON.stringify(call.input, null, 2), "json").element;
}

/** @param {string} text */
export function outputBlock(text) {
  // Of a line that a progress bar has redrawn, only the last state matters.
  const lines = text.trimEnd().split(/\r?\n/);
  const last = lines.map((line) => line.replace(/\r+$/, "").split("\r").pop());
  return h("pre", { class: "output", tabindex: "0" }, last.join("\n"));
}

/**
 * @param {ToolCall} shown
 * @param {{sessionId: string, sequence: number}} where
 */
function outputView({ output }, where) {
  if (!output?.head) return null;
  const ends = output.head + (output.tail ?? "");
  if (new TextEncoder().encode(ends).length >= output.byteLength) return outputBlock(ends);
  const size = `${output.byteLength.toLocaleString("en")} bytes`;
  if (!output.tail) return [outputBlock(ends), h("small", "", `Cut off: ${size} in all.`)];
  const showAll = async () => {
    const { text, complete } = await request("agentSession.output", where);
    fill(own, outputBlock(text), !complete && h("small", "", "That is all that was kept of it."));
  };
  const end = outputBlock(output.tail.slice(output.tail.trimEnd().indexOf("\n") + 1));
  const own = h("div", "", outputBlock(output.head), button(`Show all ${size}`, showAll), end);
  requestAnimationFrame(() => end.scrollTo(0, end.scrollHeight));
  return own;
}

/**
 * @param {ToolCall} call
 * @param {string} cwd
 */
function summaryView(call, cwd) {
  const failure = call.exitCode ? `exit ${call.exitCode}` : "not completed";
  const took = call.durationMs && call.durationMs >= 1000 ? duration(call.durationMs) : null;
  const files = call.category === "edit" ? filesOfCall(call, cwd) : [];
  // How many lines such a write has removed is not known.
  const isWhole = files.length > 0 && files.every(({ note }) => note === WRITTEN_WHOLE);
  return [
    h("span", { class: `mark ${call.state}`, role: "img", "aria-label": call.state }),
    h("b", "", call.summary.label),
    h("code", "gist", clip(gist(call, cwd), 200)),
    call.category === "edit" && (isWhole ? h("small", "", WRITTEN_WHOLE) : lineCounts(files)),
    call.state === "failed" ? h("small", "bad", failure) : took && h("small", "", took),
  ];
}

/**
 * @param {Session} session
 * @param {number} sequence
 */
export function callRow({ sessionId, cwd }, sequence) {
  const [summary, input, output] = [h("summary"), h("div"), h("div")];
  const element = h("details", "call", summary, h("div", "", input, output));
  /** @type {ToolCall} */
  let shown;
  const draw = () => {
    redraw(summary, [shown.state, shown.summary, inputOf(shown).isAsked], () =>
      summaryView(shown, cwd),
    );
    if (!element.open) return;
    redraw(input, shown.input, () => inputView(shown, cwd));
    redraw(output, shown.output?.digest ?? null, () => outputView(shown, { sessionId, sequence }));
  };
  element.addEventListener("toggle", draw);
  /** @param {ToolCall} call */
  const update = (call) => {
    shown = call;
    draw();
  };
  return { element, update };
}
