// The report, live: what needs a person, what failed, what is ready, landed or still waits.

import { call } from "../lib/connection.js";
import { arrange, h, Parts, redraw } from "../lib/dom.js";
import { agentName, clip, compact, duration, messageOf, nodeOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { keep, recall } from "../lib/kept.js";
import { can } from "../lib/level.js";
import { costInWords } from "../lib/money.js";
import { every, hostNow, paced, pause } from "../lib/timing.js";
import { raiseButton } from "./caps.js";
import { editGoal } from "./goal.js";
import { cancelButton, pullLink, retryButton, reviewLink, withCode } from "./tasks.js";
import { addressOf, button, choice, counted, facts, statusLabel } from "./widgets.js";

/** @import { Report, ReportRow } from "protocol" */
/** @typedef {ReportRow["outcome"]} Outcome */

const FIRST_ROWS = 6;
const MAX_ROWS = 200;
const REST_MS = 500;
const REFRESH_MS = 10_000;
const HOUR_MS = 3600 * 1000;
/** @type {[string, string][]} */
const PERIODS = [
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];
/** @type {[outcome: Outcome, heading: string, tone: string][]} */
const OUTCOMES = [
  ["needsPerson", "Needs you", "needs"],
  ["failed", "Failed", "bad"],
  ["ready", "Ready", "working"],
  ["landed", "Landed", "good"],
  ["cancelled", "Cancelled", ""],
  ["running", "Running", ""],
  ["waiting", "Waiting", ""],
];

/** @param {ReportRow} row */
function actionOf({ sessionId, next, landing, halt }) {
  if (halt) return raiseButton(sessionId, halt);
  switch (next.kind) {
    case "retry":
      return next.sessionId ? retryButton(next.sessionId, "Retry that") : retryButton(sessionId);
    case "resume":
      return can("run") && button("Raise the budget", () => editGoal(sessionId));
    case "land":
      return reviewLink(sessionId);
    case "diff":
      return reviewLink(sessionId, "Changes");
    case "open":
      return pullLink(landing?.url);
    case "queue":
      return cancelButton(sessionId);
    default:
      return null;
  }
}

/** @param {ReportRow} row */
function factsOf({ outcome, changes, check, checkPassed, seconds, tokens, cost, landing }) {
  const commit = landing?.state === "landed" && landing.commit?.slice(0, 7);
  const isUnchecked = outcome === "landed" || (outcome === "ready" && changes?.files);
  return [
    commit && `${landing.into} at ${commit}`,
    changes?.files
      ? h(
          "span",
          "",
          `${changes.files} ${changes.files === 1 ? "file" : "files"} `,
          counted(changes.insertions, changes.deletions),
        )
      : changes && landing?.state !== "unchanged" && "no changes",
    typeof checkPassed === "boolean"
      ? h(
          "span",
          { class: checkPassed ? "" : "bad", title: check },
          `check ${checkPassed ? "passed" : "failed"}`,
        )
      : isUnchecked && h("span", "needs", "unchecked"),
    seconds && duration(seconds * 1000),
    tokens && `${compact(tokens)} tokens`,
    costInWords(cost),
  ];
}

/** @param {ReportRow} row */
function flagsOf({ changes, declined = [], declinedCount = 0, earlierAgents = [], agent }) {
  const [gone, more] = [changes?.deletedTests?.join(", "), declinedCount - 2];
  const before = earlierAgents.map((each) => `${each.agent} ${each.reason}.`).join(" ");
  return [
    before && `${before} Then ${agent} took over.`,
    gone && `Deletes tests: ${clip(gone, 160)}`,
    ...declined.slice(0, 2).map((each) => `Declined: ${clip(each.action, 120)}`),
    more > 0 && `And ${more} more declined.`,
  ].map((text) => text && h("p", "flag", text));
}

/** @param {string} sessionId */
function rowTile(sessionId) {
  const [name, said, about, action] = [h("div"), h("p", "latest"), h("div"), h("div", "next")];
  const element = h("div", "card tile outcome", h("div", "", name, said, about), action);
  let answeredAt = 0;
  /** @param {ReportRow} row */
  const update = async (row) => {
    const session = host.session(sessionId);
    // For a task, the heading above it says as much.
    const state =
      session && !session.task && !session.landing
        ? [row.outcome !== "failed" && statusLabel(session), agentName(row.agent), nodeOf(session)]
        : [];
    const shown = facts(
      state,
      row.trigger && `${row.trigger.kind} ${row.trigger.name}`,
      factsOf(row),
    );
    redraw(name, row.title, () => h("a", { class: "name", href: addressOf(sessionId) }, row.title));
    redraw(about, [row, shown.textContent], () => [shown, ...flagsOf(row)]);
    redraw(action, [row.next, row.landing?.url, row.halt], () => actionOf(row));
    said.className = row.reason ? "why" : "latest";
    if (row.reason || row.outcome !== "ready") {
      answeredAt = 0;
      redraw(said, row.reason ?? "", () => withCode(row.reason ?? ""));
    } else if (answeredAt !== row.updatedAt) {
      answeredAt = row.updatedAt;
      const found = await call("agentSession.turn", { sessionId }).catch(() => null);
      const answer = clip(found?.turn?.final?.text.replace(/\*\*|`/g, "") ?? "", 240);
      if (answeredAt === row.updatedAt) redraw(said, answer, () => answer);
    }
  };
  return { element, update };
}

/** @param {Report} report */
function sumOf({ counts }) {
  const found = OUTCOMES.filter(([outcome]) => counts[outcome]).map(([outcome, heading, tone]) => {
    const count = counts[outcome];
    const words = outcome === "needsPerson" && count > 1 ? "need you" : heading.toLowerCase();
    return h("b", tone, `${count.toLocaleString("en")} ${words}`);
  });
  return found.length ? facts(found) : "Nothing has run in that time.";
}

/** @param {Report["pause"]} own */
function pauseOf(own) {
  if (!own) return null;
  const last = own.sessionId && h("a", { href: addressOf(own.sessionId) }, "See the last task");
  return h(
    "div",
    "card open bar paused",
    h(
      "p",
      "",
      h("b", "needs", "The queue is paused. "),
      own.reason ?? "Nothing new starts.",
      " ",
      last,
    ),
    can("console") && button("Resume", () => setPaused(false), { class: "primary" }),
  );
}

/** @param {boolean} paused */
async function setPaused(paused) {
  await call("queue.setPaused", { paused });
  host.changed();
}

/** @param {AbortSignal} signal */
export function liveReport(signal) {
  const [sum, paused] = [h("div", { class: "sum", role: "status" }), h("div")];
  const period = choice(PERIODS, recall("reportHours"), { "aria-label": "Period" });
  const hold = button("Pause the queue", () => setPaused(true), { class: "bare" });
  /** @type {Parts<ReturnType<typeof rowTile>>} */
  const parts = new Parts();
  const sections = OUTCOMES.map(([outcome, heading]) => {
    const [list, more] = [h("div", "stack"), button("", () => showMore())];
    const head = h("div", "bar", h("h2", "", heading), outcome === "waiting" && hold);
    const element = h(
      "section",
      { class: "report", hidden: true, "aria-label": heading },
      head,
      list,
      more,
    );
    const own = { outcome, element, list, more, most: FIRST_ROWS };
    const showMore = () => {
      own.most = Math.min(MAX_ROWS, own.most * 5);
      return refresh();
    };
    return own;
  });

  /** @param {Report} report */
  const draw = (report) => {
    redraw(sum, report.counts, () => sumOf(report));
    parts.nextRound();
    for (const { outcome, element, list, more, most } of sections) {
      const own = report.rows.filter((row) => row.outcome === outcome);
      if (outcome === "running") {
        // They have tiles of their own, for which a large batch may have left them unknown.
        for (const { sessionId } of own)
          if (!host.session(sessionId)) host.fetch(sessionId).catch(() => {});
        continue;
      }
      // A request has its own card above.
      const rows = own.filter(({ next }) => next.kind !== "approve" && next.kind !== "answer");
      const tiles = rows.slice(0, most).map((row) => {
        const tile = parts.get(row.sessionId, () => rowTile(row.sessionId));
        tile.update(row);
        return tile.element;
      });
      arrange(list, tiles);
      const left = (report.counts[outcome] ?? 0) - (own.length - rows.length) - tiles.length;
      element.hidden = !tiles.length;
      more.hidden = left <= 0;
      more.disabled = most === MAX_ROWS;
      more.textContent = `${left.toLocaleString("en")} more`;
    }
  };
  const load = async () => {
    const perOutcome = Math.min(
      MAX_ROWS,
      Math.max(...sections.map((each) => each.most)) + host.waiting.length,
    );
    const since = Math.round(hostNow() - Number(period.value) * HOUR_MS);
    const report = await call("host.report", { since, perOutcome });
    redraw(paused, report.pause ?? null, () => pauseOf(report.pause));
    hold.hidden = Boolean(report.pause) || !can("console");
    draw(report);
  };
  const refresh = () =>
    load().catch((error) =>
      redraw(sum, messageOf(error), () => h("p", "trouble", messageOf(error))),
    );
  // It reads every session, so with many it rests for longer than it has kept the host busy.
  const keepUp = paced(REST_MS, async () => {
    if (signal.aborted || document.hidden) return;
    const began = performance.now();
    await refresh();
    await pause(Math.min(REFRESH_MS, 4 * (performance.now() - began)));
  });
  period.addEventListener("change", () => {
    keep("reportHours", period.value);
    refresh();
  });
  host.watch(signal, keepUp);
  every(REFRESH_MS, signal, keepUp);
  document.addEventListener("visibilitychange", keepUp, { signal });
  /** @param {Outcome[]} outcomes */
  const of = (...outcomes) =>
    outcomes.flatMap((name) => sections.find((each) => each.outcome === name)?.element ?? []);
  return {
    period,
    head: [sum, paused],
    urgent: of("needsPerson", "failed"),
    ready: of("ready"),
    rest: of("landed", "waiting", "cancelled"),
  };
}
