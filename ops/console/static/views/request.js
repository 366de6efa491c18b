// One card of the inbox: whose request it is, what led up to it, and the request itself.

import { call } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { agentName, baseName, clip, messageOf, nameOf, projectOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { since } from "../lib/timing.js";
import { inBrief } from "./overview.js";
import { promptView } from "./prompts.js";
import { addressOf, facts } from "./widgets.js";

/** @import { Item, Waiting } from "protocol" */

const PAGE = 40;
const MAX_PAGES = 25;
const LEAD_UP = 2;

/**
 * The end of the journal, back to the request and the call that it is about.
 * @param {Waiting} prompt
 */
async function itemsAround({ sessionId, itemId, body }) {
  const needed = [itemId, body.kind === "approval" && body.toolItemId].filter(Boolean);
  let { page } = await call("agentSession.history", { sessionId, direction: "tail", limit: PAGE });
  let items = page.items;
  for (let pages = 1; page.hasOlder && pages < MAX_PAGES; pages++) {
    if (needed.every((id) => items.some((item) => item.itemId === id))) break;
    const cursor = page.window.nextCursor;
    ({ page } = await call("agentSession.history", {
      sessionId,
      direction: "before",
      cursor,
      limit: PAGE,
    }));
    items = [...page.items, ...items];
  }
  return items;
}

/**
 * @param {Item[]} earlier
 * @param {string} cwd
 */
function leadUp(earlier, cwd) {
  const hasHappened = (/** @type {Item} */ { body }) =>
    !("state" in body && body.state === "running");
  const said = earlier.filter((item) => hasHappened(item) && inBrief(item, cwd));
  const request = said.findLastIndex(({ body }) => body.kind === "message" && body.role === "user");
  const shown = [...said.slice(request, request + 1), ...said.slice(request + 1).slice(-LEAD_UP)];
  const lines = shown.flatMap((item) => {
    const who = item === said[request] ? "Task" : item.body.kind === "message" ? "Agent" : "Used";
    return [h("dt", "", who), h("dd", "", clip(inBrief(item, cwd), 240))];
  });
  return lines.length > 0 && h("dl", "lead-up", lines);
}

/** @param {Waiting} prompt */
async function contentOf(prompt) {
  const { sessionId, itemId, body, parents = [] } = prompt;
  const session = host.session(sessionId) ?? (await host.fetch(sessionId));
  const items = await itemsAround(prompt);
  const at = items.findIndex((item) => item.itemId === itemId);
  const tool = items.find((item) => body.kind === "approval" && item.itemId === body.toolItemId);
  const earlier = items.slice(0, Math.max(0, at)).filter((item) => item !== tool);
  const chain = [...parents.flatMap((id) => host.session(id) ?? []), session];
  const links = chain.flatMap((each) => [
    " › ",
    h("a", { href: addressOf(each.sessionId) }, nameOf(each)),
  ]);
  const isOpen = body.resolution.state === "pending";
  const waited = isOpen
    ? h("span", "", "waiting ", since(prompt.observedAt, "for"))
    : since(prompt.observedAt, "ago");
  const next = items[at + 1]?.body;
  const warning =
    isOpen && next?.kind === "status" && next.presentation === "guardian-warning" && next.text;
  const view = promptView(
    prompt,
    tool?.body.kind === "tool-call" ? tool.body : undefined,
    session.cwd,
  );
  const verdict = view.querySelector(".verdict");
  if (verdict && warning) fill(verdict, warning);
  return [
    h(
      "div",
      "bar",
      h("h3", "", links.slice(1)),
      facts(agentName(session.agent), baseName(projectOf(session)), waited),
    ),
    leadUp(earlier, session.cwd),
    view,
  ];
}

/**
 * It cannot be answered until all that it is about is on show.
 * @param {Waiting} prompt
 * @param {() => void} loaded
 */
export function requestCard(prompt, loaded) {
  const isOpen = prompt.body.resolution.state === "pending";
  const own = h(
    "article",
    { class: `card ${isOpen ? "open" : ""}`, tabindex: -1 },
    h("p", "empty", "Loading…"),
  );
  contentOf(prompt)
    .then(
      (content) => fill(own, content),
      (error) => fill(own, h("a", { href: addressOf(prompt.sessionId) }, messageOf(error))),
    )
    .then(loaded);
  return own;
}
