// What was spent, by day and by what, and how much of each account's quota is used.

import { call } from "../lib/connection.js";
import { h, redraw } from "../lib/dom.js";
import { agentName, compact, duration, messageOf } from "../lib/format.js";
import { costInWords, dollars } from "../lib/money.js";
import { every, hostNow, since } from "../lib/timing.js";
import { addressOf, choice, facts } from "./widgets.js";

/** @import { Cap, HostUsage, Quota, UsageRow } from "protocol" */

const REFRESH_MS = 15_000;
const MAX_ROWS = 200;
const DAY_MS = 24 * 3600 * 1000;
const SHORT_DATE = new Intl.DateTimeFormat("en", {
  month: "short",
  day: "numeric",
  timeZone: "UTC",
});
/** @type {[HostUsage["by"], string][]} */
const GROUPINGS = [
  ["project", "By project"],
  ["agent", "By agent"],
  ["model", "By model"],
  ["session", "By session"],
  ["day", "By day"],
];

/** @param {UsageRow} row */
const costOf = (row) => costInWords({ ...row, tokens: row.totalTokens }) ?? "";

/**
 * The days are the host's, whatever this browser's zone is.
 * @param {HostUsage} usage
 */
function chart({ rows, today, dailyCap }) {
  const byDay = new Map(rows.map((row) => [row.key, row]));
  const days = Array.from(
    { length: 30 },
    (_, at) => new Date(Date.parse(today) - (29 - at) * DAY_MS),
  );
  const most = Math.max(dailyCap?.usd ?? 0, ...rows.map((row) => row.usd));
  const bars = days.map((day) => {
    const row = byDay.get(day.toISOString().slice(0, 10));
    const words = `${SHORT_DATE.format(day)}: ${row ? costOf(row) : "nothing"}`;
    const bar = h("span", { class: row?.usd ? "" : row ? "unpriced" : "none" });
    bar.style.height = `${most && (100 * (row?.usd ?? 0)) / most}%`;
    return h("li", { title: words }, bar, h("span", "unseen", words));
  });
  const top = most > 0 && `${dollars(most)}${most === dailyCap?.usd ? ", the daily cap" : ""}`;
  return [
    h("small", "", top),
    h("ol", { class: "chart", "aria-label": "Cost by day" }, bars),
    h("div", "bar", h("small", "", SHORT_DATE.format(days[0])), h("small", "", "Today")),
  ];
}

/**
 * @param {string} label
 * @param {number} percent
 */
const meter = (label, percent) =>
  h("progress", { value: Math.min(100, percent), max: 100, "aria-label": label });

/** @param {Cap} cap */
function dailyCapOf({ usd, spentUsd }) {
  const words = `Today: ${dollars(spentUsd)} of the daily cap of ${dollars(usd)}`;
  const tone = spentUsd >= usd ? "needs" : "";
  return h(
    "p",
    "meter",
    meter("Daily cap", usd ? (100 * spentUsd) / usd : 100),
    h("span", tone, words),
  );
}

/** @param {Quota} quota */
function quotaOf({ agent, home, node, window, readAt }) {
  const { name, usedPercent, minutes, resetsAt, isSpent } = window;
  const left = resetsAt ? resetsAt - hostNow() : null;
  const isOver = left !== null && left <= 0;
  const span = minutes ? ` (${duration(minutes * 60_000).replace(" 0m", "")})` : "";
  const percent = isOver ? null : isSpent ? 100 : (usedPercent ?? null);
  const state = isSpent
    ? h("b", "needs", "spent")
    : percent !== null && `${Math.round(percent)}% used`;
  return h(
    "div",
    "card tile",
    h("b", "name", `${agentName(agent)}, ${name}${span}`),
    percent !== null && h("p", "meter", meter(`${name} of ${agent}`, percent)),
    facts(
      isOver ? "reset since" : state,
      left !== null && !isOver && `resets in ${duration(left)}`,
      h("span", "", "read ", since(readAt, "ago")),
      node && `on ${node}`,
      h("code", "", home),
    ),
  );
}

/** @param {HostUsage} usage */
function table({ by, rows, rowsLeftOut }) {
  /** @param {UsageRow} row */
  const nameOf = ({ key, title }) => {
    if (by !== "session") return key || "(unknown)";
    return title === null ? "(deleted)" : h("a", { href: addressOf(key) }, title || "New session");
  };
  const head = ["", "Input", "Cached", "Stored", "Output", "Cost"].map((words) =>
    h("th", { scope: "col" }, words || h("span", "unseen", by)),
  );
  const lines = rows.slice(0, MAX_ROWS).map((row) => {
    const counts = [row.inputTokens, row.cachedInputTokens, row.cacheWriteTokens, row.outputTokens];
    const cells = [...counts.map(compact), costOf(row)].map((words) => h("td", "", words));
    return h("tr", "", h("th", { scope: "row" }, nameOf(row)), cells);
  });
  const more = rowsLeftOut + Math.max(0, rows.length - MAX_ROWS);
  return [
    h("table", "amounts", h("thead", "", h("tr", "", head)), h("tbody", "", lines)),
    more > 0 && h("small", "", `And ${more.toLocaleString("en")} more, which cost less.`),
  ];
}

/** @param {HostUsage} usage */
function sumOf({ totalUsd, totalTokens, unpricedTokens, onSubscription, dailyCap }) {
  const plan = "Work on a subscription is shown as what the API would have cost.";
  const advice = "Give their models a price under [prices] in config.toml.";
  return [
    h(
      "p",
      "",
      h("b", "total", dollars(totalUsd)),
      ` for ${compact(totalTokens - unpricedTokens)} tokens in 30 days`,
    ),
    dailyCap && dailyCapOf(dailyCap),
    onSubscription && h("small", "", plan),
    unpricedTokens > 0 &&
      h("p", "flag", `${compact(unpricedTokens)} more tokens have no price. ${advice}`),
  ];
}

/** @param {AbortSignal} signal */
export function usagePage(signal) {
  const [sum, days, quotas, rows] = [h("div", "stack"), h("div"), h("section"), h("div", "card")];
  const by = choice(GROUPINGS, "project", { "aria-label": "Grouping" });
  const load = async () => {
    const grouping = /** @type {HostUsage["by"]} */ (by.value);
    const [daily, grouped] = await Promise.all([
      call("host.usage", {}),
      call("host.usage", { by: grouping }),
    ]);
    const tiles = daily.quotas.map(quotaOf);
    redraw(sum, daily, () => sumOf(daily));
    redraw(days, [daily.rows, daily.today, daily.dailyCap], () => chart(daily));
    redraw(
      quotas,
      tiles.map((each) => each.textContent),
      () => tiles.length > 0 && [h("h2", "", "Quota"), h("div", "tiles", tiles)],
    );
    if (grouping === by.value)
      redraw(rows, grouped, () =>
        grouped.rows.length ? table(grouped) : "Nothing has been spent.",
      );
  };
  const refresh = () =>
    load().catch((error) =>
      redraw(sum, messageOf(error), () => h("p", "trouble", messageOf(error))),
    );
  by.addEventListener("change", refresh);
  every(REFRESH_MS, signal, () => document.hidden || refresh());
  refresh();
  const page = h(
    "div",
    "page",
    h("h1", "", "Usage"),
    h("div", "card stack", sum, days),
    quotas,
    h("section", "stack", h("div", "bar", h("h2", "", "What it went on"), by), rows),
  );
  return h("div", "scroll", page);
}
