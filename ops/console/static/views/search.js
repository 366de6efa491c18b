// Searching everything said.

import { call } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { clip, messageOf } from "../lib/format.js";
import { paced, since } from "../lib/timing.js";
import { addressOf, button, facts } from "./widgets.js";

/** @import { Match } from "protocol" */

/** @param {Match} match */
function matchView({ sessionId, sequence, title, kind, at, excerpt }) {
  const pieces = excerpt.map((piece, index) => (index % 2 ? h("mark", "", piece) : piece));
  const heading = h(
    "div",
    "bar",
    h("b", "name", clip(title, 120) || "New session"),
    facts(kind, since(at, "ago")),
  );
  return h(
    "a",
    { class: "card tile", href: `${addressOf(sessionId)}/at/${sequence}` },
    heading,
    h("p", "", pieces),
  );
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

  /** @param {number | null} cursor */
  const load = async (cursor) => {
    const text = input.value;
    const found = await call("text.search", { text, cursor });
    if (text !== input.value) return;
    if (cursor === null) fill(list);
    list.append(...found.matches.map(matchView));
    next = found.nextCursor;
    more.hidden = next === null;
    const ifNone = text.trim()
      ? "Nothing matches."
      : "Messages, commands and their output, in every session.";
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
  search();
  return h(
    "div",
    "scroll",
    h("div", "page", h("h1", "", "Search"), input, list, note, h("div", "actions", more)),
  );
}
