// What each session is doing, or how it ended.

import { call } from "../lib/connection.js";
import { arrange, h, Parts, redraw } from "../lib/dom.js";
import { agentName, clip, gist, nameOf, nodeOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { saidIn } from "../lib/journal.js";
import { every, paced } from "../lib/timing.js";
import { asTree, isAtWork } from "../lib/tree.js";
import { goalProgress } from "./goal.js";
import { nodeList } from "./nodes.js";
import { turnEnding } from "./rows.js";
import { addressOf, facts, spending, statusLabel } from "./widgets.js";

/** @import { Item, Session } from "protocol" */

const MAX_AT_WORK = 24;
const RECENT = 6;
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
  if (awaited && isAtWork(session)) return { text: `Waiting for ${awaited}.`, tone: "" };
  if (isAtWork(session)) {
    const { page } = await call("agentSession.history", { sessionId, direction: "tail", limit: 4 });
    return { text: page.items.map((item) => inBrief(item, cwd)).findLast(Boolean) ?? "", tone: "" };
  }
  const { turn } = await call("agentSession.turn", { sessionId });
  if (!turn || turn.state === "running") return { text: "", tone: "" };
  const { words, tone } = turnEnding(turn);
  return { text: turn.final?.text.replace(/\*\*|`/g, "") || words, tone };
}

/** @param {string} sessionId */
function tile(sessionId) {
  const [head, latest, foot] = [h("div"), h("div", "latest"), h("div")];
  const element = h("a", { class: "card tile", href: addressOf(sessionId) }, head, latest, foot);
  const load = paced(REFRESH_MS, async () => {
    const session = host.session(sessionId);
    const found = session && (await latestOf(session).catch(() => null));
    if (found) redraw(latest, found, () => h("span", found.tone, clip(found.text, 240)));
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
    if (session !== shown || (isAtWork(session) && !document.hidden)) load();
    shown = session;
  };
  return { element, update };
}

/** @param {AbortSignal} signal */
export function overview(signal) {
  /** @type {Parts<ReturnType<typeof tile>>} */
  const parts = new Parts();
  const [working, recent] = ["At work", "Recent"].map((title) =>
    h("section", "", h("h2", "", title), h("div", "tiles")),
  );
  const draw = () => {
    const listed = [...host.sessions.values()].filter(
      (each) => !each.archived && each.source !== "guardian",
    );
    const ordered = asTree(listed).map((each) => each.session);
    parts.nextRound();
    /** @type {(section: HTMLElement, sessions: Session[]) => void} */
    const show = (section, sessions) => {
      const tiles = sessions.map((session) => {
        const own = parts.get(session.sessionId, () => tile(session.sessionId));
        own.update(session);
        return own.element;
      });
      section.hidden = !tiles.length;
      arrange(section.children[1], tiles);
    };
    show(working, ordered.filter(isAtWork).slice(0, MAX_AT_WORK));
    show(
      recent,
      listed
        .filter((each) => !isAtWork(each))
        .sort((a, b) => b.updatedAt - a.updatedAt)
        .slice(0, RECENT),
    );
  };
  host.watch(signal, draw);
  every(REFRESH_MS, signal, draw);
  return [working, recent, nodeList(signal)];
}
