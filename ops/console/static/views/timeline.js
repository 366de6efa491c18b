// A session's replay: who did what and when. Any entry can say what led to it.

import { call } from "../lib/connection.js";
import { arrange, fill, h, Parts } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { Place } from "../lib/scrolling.js";
import { paced } from "../lib/timing.js";
import { button, complain } from "./widgets.js";

/** @import { Session, TimelineEntry } from "protocol" */

const REFRESH_MS = 2000;
const MAX_ENTRIES = 5000;

/** @param {TimelineEntry} entry */
function cells({ seq, at, party, who, text, trouble }) {
  const when = new Date(at);
  return [
    h("code", "seq", seq),
    h("span", { class: "when", title: when.toLocaleString() }, when.toLocaleTimeString("en-GB")),
    h("b", `who ${party}`, who),
    h("span", `what ${trouble ? "bad" : ""}`, text),
  ];
}

/**
 * @param {string} sessionId
 * @param {TimelineEntry} entry
 */
function entryView(sessionId, entry) {
  const causes = h("div", "causes");
  const explain = async () => {
    const opens = !causes.children.length;
    const found = opens
      ? (await call("agentSession.timeline", { sessionId, why: entry.seq })).entries
      : [];
    fill(
      causes,
      opens && h("small", "", "What led to it:"),
      found.map((each) => h("div", "entry", cells(each))),
    );
    why.setAttribute("aria-expanded", String(opens));
  };
  const why = button("Why?", explain, {
    class: "bare",
    "aria-expanded": "false",
    "aria-label": `Why ${entry.seq}?`,
  });
  return h("div", "", h("div", "entry", cells(entry), why), causes);
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function timeline({ sessionId }, signal) {
  const list = h("div", "timeline");
  /** @type {Parts<HTMLElement>} */
  const parts = new Parts();
  /** @type {TimelineEntry[]} */
  let entries = [];
  /** @type {number | null} */
  let before = null;
  let follows = true;
  const draw = () =>
    place.during(() => {
      parts.nextRound();
      arrange(
        list,
        entries.map((each) => parts.get(each.seq + each.text, () => entryView(sessionId, each))),
      );
      earlier.hidden = before === null;
      latest.hidden = follows;
    });
  /** @param {number | null} from */
  const load = async (from) => {
    const page = await call("agentSession.timeline", { sessionId, before: from });
    if (from === null && !follows) return;
    entries = from === null ? page.entries : [...page.entries, ...entries].slice(0, MAX_ENTRIES);
    before = page.before;
    draw();
  };
  /** @param {boolean} toEnd */
  const turnTo = (toEnd) => () => {
    follows = place.isAtEnd = toEnd;
    return load(toEnd ? null : before);
  };
  const earlier = button("Show earlier", turnTo(false), { hidden: true });
  const latest = button("Back to the latest", turnTo(true), { hidden: true });
  const content = h(
    "div",
    "page wide",
    h("div", "actions", earlier),
    list,
    h("div", "actions", latest),
  );
  const viewport = h("div", "scroll", content);
  const place = new Place(viewport, content, list, () => !follows);
  const refresh = paced(REFRESH_MS, () => signal.aborted || !follows || load(null).catch(complain));
  /** @type {Session | undefined} */
  let loadedFor;
  host.watch(signal, () => {
    if (loadedFor !== host.session(sessionId)) refresh();
    loadedFor = host.session(sessionId);
  });
  return viewport;
}
