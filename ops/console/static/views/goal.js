// A session's goal: its progress, and its controls.

import { h, redraw } from "../lib/dom.js";
import { clip, compact, GOAL_WORDS } from "../lib/format.js";
import { host } from "../lib/host.js";
import { can } from "../lib/level.js";
import { mutate } from "../lib/mutations.js";
import { ask, button, facts, field } from "./widgets.js";

/** @import { Goal, GoalParams } from "protocol" */

/**
 * @param {string} sessionId
 * @param {GoalParams["change"]} change
 */
export const changeGoal = (sessionId, change) =>
  mutate("agentSession.threadGoal", sessionId, { change });

/** @param {Goal | null} [goal] */
export function goalLimits(goal) {
  const budget = h("input", {
    type: "number",
    min: 1,
    max: 2 ** 50,
    value: goal?.tokenBudget,
    placeholder: "None",
  });
  const check = h("input", {
    maxlength: 4096,
    value: goal?.check,
    placeholder: "None",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const element = h(
    "div",
    "side-by-side",
    field("Token budget", budget, "The goal stops when it is spent."),
    can("console") &&
      field("Check", check, "A command that must exit 0 before the goal counts as complete."),
  );
  const read = () => ({
    tokenBudget: Number(budget.value) || null,
    check: check.value.trim() || null,
  });
  return { element, read };
}

/** @param {string} sessionId */
export function editGoal(sessionId) {
  const known = host.session(sessionId)?.goal;
  const goal = known?.status === "complete" ? null : known;
  const objective = h("textarea", { required: true, rows: 4, maxlength: 4000 });
  objective.value = goal?.objective ?? "";
  const limits = goalLimits(goal);
  const save = () => {
    const { tokenBudget, check } = limits.read();
    if (goal && tokenBudget && tokenBudget <= goal.tokensUsed) {
      throw new Error(
        `It has used ${goal.tokensUsed} tokens already. Raise the budget, or empty it.`,
      );
    }
    return changeGoal(sessionId, { kind: "set", objective: objective.value, tokenBudget, check });
  };
  const hint = "The agent takes turn after turn until it is done, stuck or out of budget.";
  ask(
    goal ? "Edit the goal" : "Set a goal",
    "Save and pursue",
    save,
    field("Objective", objective, hint),
    limits.element,
  );
}

/** @param {string} sessionId */
function askToClear(sessionId) {
  const what = "Its objective, budget and check are forgotten. To keep them, pause it instead.";
  ask("Clear the goal?", "Clear", () => changeGoal(sessionId, { kind: "clear" }), h("p", "", what));
}

/** @param {Goal} goal */
export function goalProgress({ status, tokensUsed, tokenBudget }) {
  const tone = { active: "working", paused: "", complete: "good" }[String(status)] ?? "needs";
  const spent = `${compact(tokensUsed)}${tokenBudget ? ` of ${compact(tokenBudget)}` : ""} tokens`;
  const bar =
    tokenBudget &&
    h("progress", { value: tokensUsed, max: tokenBudget, "aria-label": "Budget spent" });
  return h(
    "span",
    "goal-progress",
    h("b", tone, `Goal ${GOAL_WORDS[status]}`),
    bar,
    h("span", "", spent),
  );
}

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
export function goalBar(sessionId, signal) {
  const [about, actions] = [h("div", "about"), h("div", "actions")];
  const own = h("section", { class: "goal", "aria-label": "Goal" }, about, actions);
  /** @param {"active" | "paused"} status */
  const setTo = (status) => () => changeGoal(sessionId, { kind: "status", status });
  host.watch(signal, () => {
    const goal = host.session(sessionId)?.goal;
    own.hidden = !goal;
    if (!goal) return;
    const resumes = goal.resumesAt && `Resumes at ${new Date(goal.resumesAt).toLocaleString()}`;
    const retriesAt = host.session(sessionId)?.retriesAt;
    const retries = retriesAt && `Next try at ${new Date(retriesAt).toLocaleTimeString()}`;
    redraw(about, [goal, retriesAt], () => [
      h("p", { title: goal.objective }, goal.objective),
      facts(
        goalProgress(goal),
        goal.check && h("code", { title: goal.check }, clip(goal.check, 60)),
        goal.reason && clip(goal.reason, 160),
        resumes || retries,
      ),
    ]);
    redraw(actions, goal.status, () => [
      can("approve") &&
        goal.status === "active" &&
        button("Pause", setTo("paused"), { title: "No further turn starts" }),
      can("run") &&
        !["active", "complete", "budgetLimited"].includes(goal.status) &&
        button("Resume", setTo("active")),
      can("run") && goal.status !== "complete" && button("Edit", () => editGoal(sessionId)),
      can("run") && button("Clear", () => askToClear(sessionId)),
    ]);
  });
  return own;
}
