// Every session, as a tree.

import { arrange, h, Parts, redraw } from "../lib/dom.js";
import { agentName, baseName, nameOf, nodeOf, projectOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { since } from "../lib/timing.js";
import { asTree, isQueued } from "../lib/tree.js";
import { goalProgress } from "./goal.js";
import { addressOf, button, complain, facts, spending, statusLabel } from "./widgets.js";

/** @import { Session } from "protocol" */

const MAX_DEPTH_SHOWN = 4;
const ROWS_AT_A_TIME = 400; // a batch can bring thousands at once

/** @param {Session} session */
function rowContent(session) {
  return [
    h("span", "line", h("span", "name", nameOf(session)), since(session.updatedAt, "ago")),
    facts(
      statusLabel(session),
      agentName(session.agent),
      baseName(projectOf(session)),
      nodeOf(session),
    ),
    session.totalTokens ? facts(spending(session)) : null,
    session.goal && !isQueued(session) && goalProgress(session.goal),
  ];
}

/** @param {AbortSignal} signal */
export function sessionList(signal) {
  const [list, none] = [h("ul", "tree"), h("p", "empty")];
  /** @type {Parts<{ row: HTMLElement, link: HTMLElement, from?: Session, words?: string }>} */
  const parts = new Parts();
  let [archived, moreArchived, generation] = [false, false, host.generation];
  let most = ROWS_AT_A_TIME;
  const loadMore = async () => {
    most += ROWS_AT_A_TIME;
    const hasMore = await host.loadMore(archived);
    moreArchived = archived && hasMore;
    draw();
  };
  const more = button("Show more", loadMore);
  const toggle = button(
    "Archived",
    async () => {
      archived = !archived;
      await (archived ? loadMore() : draw());
    },
    { class: "bare", "aria-pressed": "false" },
  );

  let place = "";

  /** The archive is left once the page is anything but a session in it. */
  function followThePage() {
    const [, kind, id] = location.hash.split("/");
    const isArchived = kind === "s" && host.session(id ?? "")?.archived === true;
    const now = `${kind} ${id} ${isArchived}`;
    if (now !== place && !isArchived) archived = false;
    place = now;
  }

  function draw() {
    followThePage();
    toggle.setAttribute("aria-pressed", String(archived));
    if (archived && generation !== host.generation) loadMore().catch(complain);
    generation = host.generation;
    const listed = [...host.sessions.values()].filter(
      (each) => each.archived === archived && each.source !== "guardian",
    );
    const open = location.hash.split("/").slice(0, 3).join("/");
    parts.nextRound();
    const rows = asTree(listed)
      .slice(0, most)
      .map(({ session, depth }) => {
        const part = parts.get(session.sessionId, () => {
          const link = h("a", { href: addressOf(session.sessionId) });
          return { row: h("li", "", link), link };
        });
        const { words } = host.statusOf(session);
        if (part.from !== session || part.words !== words)
          redraw(part.link, [session, words], () => rowContent(session));
        Object.assign(part, { from: session, words });
        part.row.dataset.depth = String(Math.min(depth, MAX_DEPTH_SHOWN));
        part.link.ariaCurrent = open === addressOf(session.sessionId) ? "page" : null;
        return part.row;
      });
    arrange(list, rows);
    none.textContent =
      rows.length || !host.isKnown ? "" : archived ? "Nothing is archived." : "No sessions yet.";
    more.hidden = listed.length <= most && !(archived ? moreArchived : host.hasMore);
  }

  host.watch(signal, draw);
  addEventListener("hashchange", draw, { signal });
  return h(
    "section",
    "session-list",
    h("div", "bar", h("h2", "", "Sessions"), toggle),
    list,
    none,
    more,
  );
}
