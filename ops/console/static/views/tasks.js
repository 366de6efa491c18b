// What can be done with a task, and where a session stands in the queue or in its landing.

import { h, redraw } from "../lib/dom.js";
import { clip } from "../lib/format.js";
import { host } from "../lib/host.js";
import { can } from "../lib/level.js";
import { whyHalted } from "../lib/money.js";
import { mutate } from "../lib/mutations.js";
import { isAtWork, isQueued } from "../lib/tree.js";
import { raiseButton } from "./caps.js";
import { addressOf, ask, button, choice, field } from "./widgets.js";
import { plainInput } from "./workspace.js";

/** @import { Landing, Session } from "protocol" */

/** @type {[string, string][]} */
export const WAYS = [
  ["merge", "Merge it"],
  ["pr", "Open a pull request"],
];

/** @param {string} sessionId */
export const retryButton = (sessionId, label = "Try again") =>
  can("run") && button(label, () => mutate("agentSession.retry", sessionId, {}));

/** @param {string} sessionId */
export const cancelButton = (sessionId) =>
  can("run") &&
  button("Cancel", () => mutate("agentSession.cancelTask", sessionId, {}), {
    title: "“Try again” puts it back",
  });

/**
 * @param {string} sessionId
 * @param {string} label
 */
export const reviewLink = (sessionId, label = "Review") =>
  h("a", { class: "button", href: `${addressOf(sessionId)}/changes` }, label);

/** @param {string | null | undefined} url */
export const pullLink = (url) =>
  /^https?:\/\//.test(url ?? "") &&
  h("a", { class: "button", href: url, target: "_blank", rel: "noreferrer" }, "Pull request");

/** @param {string} text The host puts commands in backticks. */
export const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", "", part) : part));

/** @param {Session} session */
export const mayLand = (session) =>
  can("run") &&
  Boolean(session.worktree ?? session.clone) &&
  !session.archived &&
  !isAtWork(session);

/** @param {Session} session */
export function askToLand({ sessionId, landing, worktree, goal }) {
  const how = choice(WAYS, landing?.how ?? "merge");
  const into = plainInput(landing?.into ?? worktree?.onto ?? "The branch that it started from");
  const check = plainInput(landing?.check ?? goal?.check ?? "The project's, if it has one");
  const squash = h("input", { type: "checkbox" });
  const squashing = h("label", "tick", squash, "Squash it into one commit");
  const offer = () => {
    squashing.hidden = how.value !== "merge";
  };
  how.addEventListener("change", offer);
  offer();
  const land = () =>
    mutate("agentSession.land", sessionId, {
      how: how.value === "pr" ? "pr" : "merge",
      into: into.value.trim() || undefined,
      check: check.value.trim() || undefined,
      squash: (squash.checked && !squashing.hidden) || undefined,
    });
  ask(
    "Land this work",
    "Land",
    land,
    h("div", "side-by-side", field("How", how), field("Into", into)),
    can("console") && field("Check", check, "A command that must exit 0 first."),
    squashing,
  );
}

/**
 * @param {Landing} landing
 * @returns {[string, string]} The words, and their tone.
 */
function landingInWords({ state, how, into, commit, url, attempts }) {
  const where = into ? ` on ${into}` : "";
  /** @type {Record<Landing["state"], [string, string]>} */
  const known = {
    planned: [`${how === "pr" ? "Opens a pull request" : `Lands${where}`} when it is done`, ""],
    working: [how === "pr" ? "Pushing" : `Landing${where}`, "working"],
    held: ["The landing waits", "needs"],
    sentBack: [`Sent back (attempt ${attempts})`, "working"],
    open: [url ? "Its pull request is open" : "Pushed", "good"],
    landed: [`Landed${where}${commit ? ` at ${commit.slice(0, 7)}` : ""}`, "good"],
    unchanged: ["Nothing to land", ""],
    needsPerson: ["Not landed", "needs"],
  };
  return known[state];
}

/**
 * @param {Session} session
 * @returns {[string, string, string | null | undefined] | null} Words, tone and reason.
 */
function standingOf(session) {
  const { task, landing } = session;
  const { outcome, reason, isHeldUp } = task?.standing ?? {};
  if (session.halt) return ["Stopped", "needs", whyHalted(session.halt)];
  if (isQueued(session)) return isHeldUp ? ["Held up", "needs", reason] : ["Queued", "", reason];
  if (outcome === "failed" || session.failure) return ["Failed", "bad", session.failure ?? reason];
  if (outcome === "cancelled") return ["Cancelled", "", reason];
  return landing ? [...landingInWords(landing), landing.reason] : null;
}

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
export function taskBar(sessionId, signal) {
  const [about, actions] = [h("div", "about"), h("div", "actions")];
  const own = h("section", { class: "task", "aria-label": "Task" }, about, actions);
  host.watch(signal, () => {
    const session = host.session(sessionId);
    const standing = session && standingOf(session);
    own.hidden = !standing;
    if (!session || !standing) return;
    const [words, tone, reason] = standing;
    const { task, landing } = session;
    const outcome = task?.standing.outcome ?? (session.failure ? "failed" : "");
    const isStopped = ["held", "needsPerson"].includes(landing?.state ?? "");
    const mayRetry = isStopped || ["failed", "cancelled"].includes(outcome);
    const mayCancel = ["waiting", "running"].includes(outcome) || landing?.state === "working";
    const awaited = task?.after?.find((each) => reason?.includes(each.slice(0, 8)));
    const gone = landing?.deletedTests?.join(", ");
    redraw(about, [standing, gone], () => [
      h("b", tone, `${words}.`),
      " ",
      reason && h("span", "reason", withCode(clip(reason, 600))),
      awaited && h("a", { href: addressOf(awaited) }, "See that task"),
      gone && h("p", "flag", `Deletes tests: ${clip(gone, 240)}`),
    ]);
    redraw(actions, [mayRetry, mayCancel, landing?.url, landing?.state, session.halt], () => [
      session.halt && raiseButton(sessionId, session.halt),
      pullLink(landing?.url),
      landing?.state === "needsPerson" &&
        !location.hash.endsWith("/changes") &&
        reviewLink(sessionId),
      mayRetry ? retryButton(sessionId) : mayCancel && cancelButton(sessionId),
    ]);
  });
  return own;
}
