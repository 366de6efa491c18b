// Searching everything said.

import { call } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { clip, messageOf } from "../lib/format.js";
import { paced, since } from "../lib/timing.js";
import { addressOf, button, facts } from "./widgets.js";

/** @import { Match } from "protocol" */

/**
 * The last search as it was left for one of its matches, for when Back returns to it.
 * @type {{ text: string, matches: Match[], next: number | null, at: number, top: number } | null}
 */
let left = null;

/** @param {Match} match */
function matchView({ sessionId, sequence, title, kind, at, excerpt }) {
  const pieces = excerpt.map((piece, index) => (index % 2 ? h("mark", "", piece) : piece));
  const heading = h(
    "div",
    "bar",
    h("b", "name", clip(title, 120) || "New session"),
    facts(kind, since(at, "ago")),
  );
  const words = new Set(excerpt.filter((_, index) => index % 2));
  const place = ["", "at", sequence, ...words].map(encodeURIComponent).join("/");
  const href = addressOf(sessionId) + (kind === "title" ? "" : place);
  return h("a", { class: "card tile", href }, heading, h("p", "", pieces));
}

/**
 * @param {string} initial
 * @param {AbortSignal} signal
 */
export function searchPage(initial, signal) {
  const input = h("input", {
    type: "search",
    maxlength: 500,
    value: initial,
    "aria-label": "Search for",
    placeholder: 'Words, or "a phrase"',
    "data-focus": true,
  });
  const [list, note] = [h("div", "stack"), h("p", { class: "empty", role: "status" })];
  /** @type {number | null} */
  let next = null;
  /** @type {Match[]} */
  let matches = [];

  /**
   * @param {Match[]} found
   * @param {number | null} cursor
   */
  const add = (found, cursor) => {
    matches.push(...found);
    list.append(...found.map(matchView));
    next = cursor;
    more.hidden = next === null;
  };
  /** @param {number | null} cursor */
  const load = async (cursor) => {
    const text = input.value;
    const found = await call("text.search", { text, cursor });
    if (text !== input.value) return;
    if (cursor === null) {
      matches = [];
      fill(list);
    }
    add(found.matches, found.nextCursor);
    const ifNone = text.trim()
      ? "Nothing matches."
      : "Titles, messages, commands and their output, in every session.";
    fill(
      note,
      found.complete ? !list.children.length && ifNone : "Still indexing, so there may be more…",
    );
    if (!found.complete && cursor === null) search();
  };
  const more = button("Show more", () => load(next), { hidden: true });
  const search = paced(250, async () => {
    if (signal.aborted) return;
    history.replaceState(null, "", `#/search/${encodeURIComponent(input.value.toWellFormed())}`);
    await load(null).catch((error) => fill(note, messageOf(error)));
  });
  input.addEventListener("input", search);
  const own = h(
    "div",
    "scroll",
    h("div", "page", h("h1", "", "Search"), input, list, note, h("div", "actions", more)),
  );
  list.addEventListener("click", (event) => {
    const at = [...list.children].findIndex((each) => event.composedPath().includes(each));
    if (at >= 0) left = { text: input.value, matches, next, at, top: own.scrollTop };
  });
  if (left?.text === initial) {
    const { top, at } = left;
    add(left.matches, left.next);
    input.removeAttribute("data-focus");
    list.children[at].setAttribute("data-focus", "");
    queueMicrotask(() => own.scrollTo(0, top));
    left = null;
  } else search();
  return own;
}
