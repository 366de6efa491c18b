// An approval or a question: what is asked, what the Guardian said, and the ways to answer.

import { h } from "../lib/dom.js";
import { bareCommand, clip, inputOf, subjectOf } from "../lib/format.js";
import { can } from "../lib/level.js";
import { mutate } from "../lib/mutations.js";
import { filesOfCall, filesOfChanges } from "../lib/patches.js";
import { Rich } from "../lib/rendering.js";
import { Answering } from "./answering.js";
import { diffsOf } from "./calls.js";
import { offerRules, rulingView } from "./rules.js";
import { ask, button, field, form } from "./widgets.js";

/** @import { Approval, Question, Review, ToolCall } from "protocol" */
/** @typedef {{ sessionId: string, itemId: string, revision: number, body: Approval | Question }} Prompt */

const ARMING_MS = 600;
/** @type {Record<string, string>} */
const KEYS = { accept: "y", acceptForSession: "a", decline: "n" };
/** @type {Partial<Record<Review["status"], string>>} */
const WITHOUT_VERDICT = {
  inProgress: "The Guardian is reviewing this.",
  failed: "The Guardian gave no verdict: its review failed.",
  timedOut: "The Guardian gave no verdict: its review took too long.",
};

/** @type {WeakMap<Element, number>} */
const armings = new WeakMap();

/**
 * A tap or a key meant for what stood here a moment ago must not answer this.
 * @param {Element} card
 */
export function holdAnswers(card) {
  const answers = card.querySelector(".answers");
  if (!answers) return;
  answers.setAttribute("aria-disabled", "true");
  clearTimeout(armings.get(answers));
  armings.set(
    answers,
    setTimeout(() => answers.removeAttribute("aria-disabled"), ARMING_MS),
  );
}

/**
 * @param {Approval} body
 * @param {ToolCall | undefined} call
 * @param {string} cwd
 */
function actionView(body, call, cwd) {
  if (body.isPlan) return new Rich("markdown", body.detail ?? "").element;
  const where = (call && inputOf(call).cwd) ?? (body.wanted?.command && body.wanted.directory);
  const files = body.changes?.length
    ? filesOfChanges(body.changes, cwd)
    : call?.category === "edit" && filesOfCall(call, cwd);
  const detail = bareCommand(body.detail ?? "");
  const language = !call || call.category === "command" ? "bash" : "";
  return [
    ...(files ? diffsOf(files) : [new Rich("code", detail, language).element]),
    where && typeof where === "string" && where !== cwd && h("p", "", "In ", h("code", "", where)),
    body.reason && body.reason !== body.detail && h("p", "reason", `Reason: ${body.reason}`),
  ];
}

/** @param {Prompt} prompt */
function verdictView({ sessionId, itemId, body }) {
  const review = body.kind === "approval" ? body.review : null;
  if (!review?.assessment) {
    const words = review && WITHOUT_VERDICT[review.status];
    return words && h("p", "verdict", words);
  }
  const { outcome, riskLevel, userAuthorization, rationale } = review.assessment;
  const override = () => mutate("agentSession.overrideDenial", sessionId, { itemId });
  const after = review.overriddenBy
    ? h("small", "", `Overridden by ${review.overriddenBy}, for the next try.`)
    : can("approve") && h("div", "answers", button("Override, and allow it once", override));
  return h(
    "div",
    `verdict ${outcome}`,
    h("b", "", `${outcome === "allow" ? "Allowed" : "Denied"} by the Guardian `),
    h("small", "", `· ${riskLevel} risk, authorization ${userAuthorization}`),
    h("p", "", rationale),
    review.status === "denied" && after,
  );
}

/** @param {Approval | Question} body */
export function outcomeOf(body) {
  const { state, selectedOptionId: chosen, resolvedBy } = body.resolution;
  if (state === "cancelled") return { words: "No longer asked", isYes: false };
  const by =
    { host: "the host", guardian: "the Guardian", rule: "a rule" }[resolvedBy ?? ""] ?? resolvedBy;
  if (body.kind === "question" && chosen !== null)
    return { words: `Answered by ${by}`, isYes: true };
  const yes = { accept: "Allowed", acceptForSession: "Allowed for this session" }[chosen ?? ""];
  return { words: `${yes ?? "Denied"} by ${by}`, isYes: Boolean(yes) };
}

/**
 * @param {Prompt} prompt
 * @param {string} cwd
 */
function answersView({ sessionId, itemId, revision, body }, cwd) {
  /** @param {string} optionId */
  const answering = (optionId) => ({ itemId, expectedRevision: revision, optionId });
  const about = body.kind === "approval" ? subjectOf(body, cwd) : body.question;
  const sender = new Answering(clip(about, 60));
  /** @type {(label: string, key: string | undefined, work: () => unknown, look?: string) => HTMLElement} */
  const keyed = (label, key, work, look) =>
    button([label, key && h("kbd", { "aria-hidden": "true" }, key)], work, {
      "data-key": key,
      class: look,
    });
  if (body.kind === "question") {
    /** @param {string} text */
    const answer = (text) =>
      sender.give({
        label: clip(text, 40),
        send: () => mutate("agentSession.respondToQuestion", sessionId, answering(text)),
      });
    const options = body.options.map(({ id, label, description }, at) => {
      const own = keyed(label, at < 9 ? String(at + 1) : undefined, () => answer(id));
      return h("div", "option", own, description !== label && h("small", "", description));
    });
    const text = h("input", {
      required: true,
      "aria-label": "Your own answer",
      placeholder: "Your own answer",
    });
    return h(
      "div",
      "answers",
      options,
      body.freeTextQuestionId && form("Answer", () => answer(text.value), [text]),
      sender.note,
    );
  }
  /** @type {(optionId: string, reason?: string) => unknown} */
  const answer = (optionId, reason) =>
    sender.give({
      label: body.options.find(({ id }) => id === optionId)?.label ?? optionId,
      send: () =>
        mutate("agentSession.respondToApproval", sessionId, { ...answering(optionId), reason }),
    });
  const explain = () => {
    const reason = h("textarea", { required: true, rows: 3, maxlength: 16_384 });
    ask(
      body.isPlan ? "Change the plan" : `Deny: ${clip(about, 60)}`,
      body.isPlan ? "Send" : "Deny",
      () => answer("decline", reason.value),
      field("What the agent should do instead", reason),
    );
  };
  const offer = () => offerRules(sessionId, itemId, () => answer("accept"));
  const mayOffer = body.wanted && !body.ruling && can("console");
  return h(
    "div",
    "answers",
    body.options.flatMap(({ id, label }) => [
      id === "decline" && mayOffer && keyed("Always in this project", "p", offer),
      keyed(label, KEYS[id], () => answer(id), id === "accept" ? "primary" : ""),
    ]),
    body.options.some(({ id }) => id === "decline") &&
      keyed(body.isPlan ? "Ask for changes" : "Deny, and say why", "r", explain),
    sender.note,
  );
}

/**
 * @param {Prompt} prompt
 * @param {ToolCall | undefined} call
 * @param {string} cwd
 */
export function promptView(prompt, call, cwd) {
  const { body } = prompt;
  const isOpen = body.resolution.state === "pending";
  const own = h(
    "div",
    "prompt",
    h("p", "asked", body.kind === "approval" ? body.title : body.question),
    body.kind === "approval" && actionView(body, call, cwd),
    body.kind === "approval" && rulingView(body),
    verdictView(prompt),
    isOpen &&
      (can("approve") ? answersView(prompt, cwd) : h("small", "", "This browser cannot answer.")),
  );
  holdAnswers(own);
  return own;
}
