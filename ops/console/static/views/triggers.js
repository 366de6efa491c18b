// Schedules and webhooks: what each does, how it last ran, and its controls.

import { call } from "../lib/connection.js";
import { arrange, h, Parts, redraw } from "../lib/dom.js";
import { agentName, clip, messageOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { can } from "../lib/level.js";
import { newOperationId } from "../lib/mutations.js";
import { every, paced } from "../lib/timing.js";
import { askForSchedule, askForWebhook } from "./trigger-forms.js";
import { addressOf, ask, button, facts, fold, toast } from "./widgets.js";

/** @import { Schedule, TriggerRun, Webhook } from "protocol" */

const LOOK_EVERY_MS = 5000; // a run that starts nothing changes no session
/** @type {Record<string, [string, string]>} */
const WORDS = {
  active: ["Active", "quiet"],
  paused: ["Paused", "needs"],
  failing: ["Failing", "bad"],
  void: ["Has no secret", "bad"],
  done: ["Done", "quiet"],
  started: ["Started", ""],
  skipped: ["Skipped", "needs"],
  missed: ["Missed", "needs"],
  failed: ["Failed", "bad"],
};

/**
 * @param {number} at
 * @param {string} [timeZone]
 */
function shown(at, timeZone) {
  /** @type {Intl.DateTimeFormatOptions} */
  const form = { dateStyle: "medium", timeStyle: "short" };
  try {
    return new Date(at).toLocaleString(undefined, { ...form, timeZone });
  } catch {
    return new Date(at).toUTCString(); // the host may know a zone that this browser does not
  }
}

/**
 * @param {TriggerRun} run
 * @param {string} [zone]
 */
function runLine({ at, outcome, sessionId, reason }, zone) {
  const [words, tone] = WORDS[outcome];
  const what = sessionId ? h("a", { href: addressOf(sessionId) }, words) : h("b", tone, words);
  return h("p", "run", what, ` ${shown(at, zone)}`, reason && h("span", "reason", ` ${reason}`));
}

/** @param {Schedule} own */
const timesOf = ({ cron, at, tz, next }) => [
  cron ? h("code", "", cron) : `once, ${shown(at ?? 0, tz)}`,
  tz,
  cron && next && `next ${shown(next, tz)}`,
];

/** @param {Webhook} own */
const filterOf = ({ filter }) =>
  Object.entries(filter).map(([what, values]) => `${what.slice(0, -1)} ${values.join(" or ")}`);

/**
 * @param {Schedule | Webhook} own
 * @param {() => unknown} reload
 */
function controls(own, reload) {
  const { name } = own;
  const about = () => ({ requestId: newOperationId(), name });
  const labelled = (/** @type {string} */ label, /** @type {() => unknown} */ work) =>
    button(label, work, { "aria-label": `${label} ${name}` });
  const method = "tz" in own ? "schedules.remove" : "webhooks.remove";
  const loss = `${"tz" in own ? "" : "Its secret stops working. "}The tasks that it started stay.`;
  const remove = labelled("Remove", () =>
    ask(`Remove ${name}?`, "Remove", () => call(method, about()).then(reload), h("p", "", loss)),
  );
  if (!("tz" in own)) return [remove];
  const run = async () => {
    const { sessionId, reason } = await call("schedules.run", about());
    if (sessionId) toast(h("a", { href: addressOf(sessionId) }, `${name} has started`));
    else toast(`No task was started. ${reason}`, "bad");
    reload();
  };
  const paused = own.condition !== "paused";
  const pause = () => call("schedules.setPaused", { ...about(), paused }).then(reload);
  return [
    labelled("Run now", run),
    own.condition !== "done" && labelled(paused ? "Pause" : "Resume", pause),
    remove,
  ];
}

/**
 * @param {Schedule | Webhook} own
 * @param {() => unknown} reload
 * @param {boolean} isUnfolded
 */
function card(own, reload, isUnfolded) {
  const { name, task, runs, condition } = own;
  const [words, tone] = WORDS[condition] ?? [condition, "quiet"];
  const lines = runs.map((run) => runLine(run, "tz" in own ? own.tz : undefined));
  const inSight = runs[1] && runs[1].outcome !== "started" ? 2 : 1; // as after an outage
  const earlier = () => lines.slice(inSight);
  return [
    h("div", "bar", h("h3", "name", name), h("span", `status ${tone}`, words)),
    facts("tz" in own ? timesOf(own) : [h("code", "", own.url), ...filterOf(own)]),
    h("p", "", clip(task.text, 300)),
    facts(
      agentName(task.agent ?? ""),
      h("code", "", task.cwd ?? task.repository?.url),
      task.land && (task.land.how === "pr" ? "opens a pull request" : "merges"),
    ),
    ...lines.slice(0, inSight),
    lines.length > inSight && fold(["Earlier runs"], earlier, { open: isUnfolded }),
    can("console") && h("div", "actions", controls(own, reload)),
  ];
}

/**
 * @param {string} title
 * @param {string} ifNone
 * @param {HTMLElement} adding
 * @param {() => unknown} reload
 */
function section(title, ifNone, adding, reload) {
  const [list, none] = [h("div", "stack"), h("p", "card reason", ifNone)];
  /** @type {Parts<HTMLElement>} */
  const cards = new Parts();
  const show = (/** @type {(Schedule | Webhook)[]} */ all) => {
    cards.nextRound();
    const drawn = all.map((each) => {
      const own = cards.get(each.name, () => h("article", "card trigger"));
      const isUnfolded = Boolean(own.querySelector("details[open]"));
      redraw(own, each, () => card(each, reload, isUnfolded));
      return own;
    });
    arrange(list, drawn.length ? drawn : [none]);
  };
  const heading = h("div", "bar", h("h2", "", title), can("console") && adding);
  return { element: h("section", "stack", heading, list), show };
}

/** @param {AbortSignal} signal */
export function triggersPage(signal) {
  const trouble = h("p", { class: "trouble", role: "alert" });
  const reload = paced(500, async () => {
    try {
      schedules.show((await call("schedules.list", {})).schedules);
      webhooks.show((await call("webhooks.list", {})).webhooks);
      trouble.textContent = "";
    } catch (error) {
      trouble.textContent = messageOf(error);
    }
  });
  const schedules = section(
    "Schedules",
    "A schedule starts a task at set times, such as a dependency update each night.",
    button("Add a schedule", () => askForSchedule(reload)),
    reload,
  );
  const webhooks = section(
    "Webhooks",
    "A webhook starts a task for each signed request, such as for a labelled GitHub issue.",
    button("Add a webhook", () => askForWebhook(reload)),
    reload,
  );
  host.watch(signal, reload);
  every(LOOK_EVERY_MS, signal, reload);
  const title = h("h1", "", "Schedules and webhooks");
  return h("div", "scroll", h("div", "page", title, trouble, schedules.element, webhooks.element));
}
