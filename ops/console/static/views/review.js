// Reviewing a change: comments on its lines, which go back as one message, and landing it.

import { fill, h, redraw } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { keep, recall } from "../lib/kept.js";
import { can } from "../lib/level.js";
import { send } from "../lib/unsent.js";
import { askToLand, mayLand } from "./tasks.js";
import { addressOf, ask, button, field } from "./widgets.js";

/** @typedef {{ path: string, line: number | null, isOld: boolean, text: string }} Comment */

const MAX_COMMENTS = 50;
const MAX_COMMENT_CHARS = 1000;
const MAX_NOTE_CHARS = 4000;

/** @param {Comment} comment */
function placeOf({ path, line, isOld }) {
  // The agent chose that name, and the message counts as the user's own words.
  const name = /^[\w@+./-]+$/.test(path) ? path : JSON.stringify(path);
  return line === null ? name : `${name}:${line}${isOld ? " (a removed line)" : ""}`;
}

/** They are kept in this browser until they are sent. */
export class Review extends EventTarget {
  /** @type {Comment[]} */
  #comments;
  #sessionId;

  /** @param {string} sessionId */
  constructor(sessionId) {
    super();
    this.#sessionId = sessionId;
    this.#comments = recall(`comments.${sessionId}`) ?? [];
  }

  /** @param {Comment[]} comments */
  #set(comments) {
    this.#comments = comments;
    keep(`comments.${this.#sessionId}`, comments.length ? comments : null);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Omit<Comment, "text">} place */
  #write({ path, line, isOld }) {
    const text = h("textarea", { required: true, rows: 3, maxlength: MAX_COMMENT_CHARS });
    const number = h("input", {
      type: "number",
      min: 1,
      value: line,
      placeholder: "The whole file",
    });
    const add = () => {
      if (this.#comments.length >= MAX_COMMENTS)
        throw new Error(`Send these ${MAX_COMMENTS} comments back first.`);
      const at = Number(number.value) || null;
      this.#set([
        ...this.#comments,
        { path, line: at, isOld: isOld && at === line, text: text.value },
      ]);
    };
    ask(`Comment on ${path}`, "Add", add, field("Comment", text), field("Line", number));
  }

  /** @param {Comment} comment */
  #card(comment) {
    const remove = () => this.#set(this.#comments.filter((each) => each !== comment));
    return h(
      "aside",
      { class: "comment", role: "note" },
      h("p", "plain", comment.text),
      button("×", remove, { class: "bare", "aria-label": "Remove the comment" }),
    );
  }

  /**
   * @param {string} path
   * @param {HTMLElement} diff Its lines come once the host has rendered them.
   */
  around(path, diff) {
    if (!can("run")) return diff;
    const unplaced = h("div");
    const draw = () => {
      for (const each of diff.querySelectorAll(".comment")) each.remove();
      fill(unplaced);
      for (const comment of this.#comments.filter((each) => each.path === path).reverse()) {
        const side = comment.isOld ? ".removed" : ":not(.removed)";
        const row = diff.querySelector(`${side}[data-line="${Number(comment.line)}"]`);
        if (row) row.after(this.#card(comment));
        else unplaced.prepend(this.#card(comment));
      }
    };
    new MutationObserver(draw).observe(diff, { childList: true });
    this.addEventListener("change", draw);
    draw();
    diff.classList.add("reviewed");
    diff.addEventListener("click", ({ target }) => {
      const row = target instanceof Element && target.closest("[data-line]");
      if (!(row instanceof HTMLElement) || !getSelection()?.isCollapsed) return;
      const line = Number(row.dataset.line) || null;
      this.#write({ path, line, isOld: row.classList.contains("removed") });
    });
    const whole = () => this.#write({ path, line: null, isOld: false });
    return [
      diff,
      unplaced,
      button("Comment", whole, { class: "bare", "aria-label": `Comment on ${path}` }),
    ];
  }

  #sendBack() {
    const listed = this.#comments.map(
      (each) => `- ${placeOf(each)}: ${each.text.trim().replaceAll("\n", "\n  ")}`,
    );
    const note = h("textarea", { required: !listed.length, rows: 3, maxlength: MAX_NOTE_CHARS });
    const deliver = () => {
      const comments = listed.length ? `My comments on your changes:\n\n${listed.join("\n")}` : "";
      const text = [note.value.trim(), comments].filter(Boolean).join("\n\n");
      if (!text) throw new Error("Say what should change.");
      send(this.#sessionId, [{ type: "text", text }]);
      this.#set([]);
      location.hash = addressOf(this.#sessionId);
    };
    ask(
      "Send it back to the agent",
      "Send",
      deliver,
      field(listed.length ? "Anything else" : "What should change", note),
      listed.length > 0 && h("pre", "code", listed.join("\n")),
    );
  }

  /** @param {AbortSignal} signal */
  bar(signal) {
    const own = h("div", { class: "review bar", hidden: !can("run") });
    const draw = () => {
      const [session, { length }] = [host.session(this.#sessionId), this.#comments];
      const isLandable = Boolean(session && mayLand(session));
      const isLanded = session?.landing?.state === "landed";
      const land = () => session && askToLand(session);
      const hint = length
        ? `${length} ${length === 1 ? "comment" : "comments"}`
        : "Press a line to comment.";
      redraw(own, [length, isLandable, session?.landing], () => [
        h("small", "", hint),
        h(
          "div",
          "actions",
          button("Send back", () => this.#sendBack(), { class: length ? "primary" : "" }),
          isLandable && button("Land", land, { class: length || isLanded ? "" : "primary" }),
        ),
      ]);
    };
    host.watch(signal, draw);
    this.addEventListener("change", draw);
    return own;
  }
}
