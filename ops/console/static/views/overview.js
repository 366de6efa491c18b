// What each session that is at work is doing.

import { call } from "../lib/connection.js";
import { arrange, h, Parts, redraw } from "../lib/dom.js";
import { agentName, clip, gist, nameOf, nodeOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { saidIn } from "../lib/journal.js";
import { every, paced } from "../lib/timing.js";
import { asTree, isAtWork, isQueued } from "../lib/tree.js";
import { goalProgress } from "./goal.js";
import { addressOf, facts, spending, statusLabel } from "./widgets.js";

/** @import { Item, Session } from "protocol" */

const MAX_AT_WORK = 24;
const REFRESH_MS = 2000;

/**
 * An item in one line, if it says something.
 * @param {Item} item
 * @param {string} cwd
 */
export function inBrief({ body }, cwd) {
  if (body.kind === "tool-call") return `${body.summary.label} ${gist(body, cwd)}`;
  const isSaid = body.kind === "message" && (!body.origin || body.delegation);
  return isSaid ? saidIn(body).replace(/\*\*|`/g, "") : "";
}

/** @param {Session} session */
async function latestOf(session) {
  const { sessionId, cwd } = session;
  const awaited = session.status.waitingFor?.text ?? session.status.waitingOn;
  if (awaited) return `Waiting for ${awaited}.`;
  const { page } = await call("agentSession.history", { sessionId, direction: "tail", limit: 4 });
  return page.items.map((item) => inBrief(item, cwd)).findLast(Boolean) ?? "";
}

/** @param {string} sessionId */
function tile(sessionId) {
  const [head, latest, foot] = [h("div"), h("div", "latest"), h("div")];
  const element = h("a", { class: "card tile", href: addressOf(sessionId) }, head, latest, foot);
  const load = paced(REFRESH_MS, async () => {
    const session = host.session(sessionId);
    const found = session && (await latestOf(session).catch(() => null));
    if (typeof found === "string") redraw(latest, found, () => clip(found, 240));
  });
  /** @type {Session | undefined} */
  let shown;
  /** @param {Session} session */
  const update = (session) => {
    const about = facts(
      statusLabel(session),
      agentName(session.agent),
      nodeOf(session),
      spending(session),
    );
    redraw(head, [nameOf(session), about.textContent], () => [
      h("b", "name", nameOf(session)),
      about,
    ]);
    redraw(foot, session.goal ?? null, () => session.goal && goalProgress(session.goal));
    // Streamed text changes nothing in the session itself.
    if (session !== shown || !document.hidden) load();
    shown = session;
  };
  return { element, update };
}

/** @param {AbortSignal} signal */
export function atWork(signal) {
  /** @type {Parts<ReturnType<typeof tile>>} */
  const parts = new Parts();
  const list = h("div", "tiles");
  const section = h("section", "", h("h2", "", "At work"), list);
  const draw = () => {
    const listed = [...host.sessions.values()].filter(
      (each) => !each.archived && each.source !== "guardian" && !isQueued(each),
    );
    const working = asTree(listed).filter(({ session }) => isAtWork(session));
    parts.nextRound();
    const tiles = working.slice(0, MAX_AT_WORK).map(({ session }) => {
      const own = parts.get(session.sessionId, () => tile(session.sessionId));
      own.update(session);
      return own.element;
    });
    section.hidden = !tiles.length;
    arrange(list, tiles);
  };
  host.watch(signal, draw);
  every(REFRESH_MS, signal, draw);
  return section;
}
