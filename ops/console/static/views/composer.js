// Writing to a session: send, steer or queue; stop; and the model for the next turn.

import { call } from "../lib/connection.js";
import { h, redraw } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { can, limitInWords } from "../lib/level.js";
import { mutate } from "../lib/mutations.js";
import { runCommand } from "../lib/slash.js";
import { paced } from "../lib/timing.js";
import { isAtWork, isQueued } from "../lib/tree.js";
import { send } from "../lib/unsent.js";
import { takenBack } from "./messages.js";
import { suggestions } from "./suggestions.js";
import { busy, button, choice, complain } from "./widgets.js";
import { Writing } from "./writing.js";

/** @import { Session } from "protocol" */

/**
 * An active goal is paused first, or it would start the next turn.
 * @param {string} sessionId
 */
async function stop(sessionId) {
  if (host.session(sessionId)?.goal?.status === "active") {
    await mutate("agentSession.threadGoal", sessionId, {
      change: { kind: "status", status: "paused" },
    });
  }
  const { turn } = await call("agentSession.turn", { sessionId });
  const subagents = host.session(sessionId)?.status.subagents ?? false;
  if (turn && (turn.state === "running" || subagents))
    await mutate("agentSession.cancel", sessionId, { turnId: turn.turnId, subagents });
}

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
function modelControls(sessionId, signal) {
  const own = h("div", "models");
  let failures = 0;
  /** @type {(key: "model" | "effort", label: string, options: [string, string][], chosen?: string | null) => HTMLElement} */
  const control = (key, label, options, chosen) => {
    /** @type {[string, string][]} */
    const unlisted = options.some(([value]) => value === chosen)
      ? []
      : [[chosen ?? "", chosen || "Default"]];
    const select = choice([...unlisted, ...options], chosen ?? "", {
      "aria-label": label,
      title: `${label} for the next turn`,
    });
    select.addEventListener("change", async () => {
      await mutate("agentSession.setOption", sessionId, { key, value: select.value }).catch(
        (error) => {
          failures++;
          complain(error);
        },
      );
      load();
    });
    return select;
  };
  const load = paced(500, async () => {
    const options = await call("agentSession.options", { sessionId }).catch(() => null);
    if (!options) return;
    if (!options.models.length) return redraw(own, null, () => null);
    const { models, current } = options;
    const model = models.find((each) => each.id === current.model);
    redraw(own, [options, failures], () => [
      control(
        "model",
        "Model",
        models.map(({ id, label }) => [id, label]),
        current.model,
      ),
      model?.efforts.length
        ? control(
            "effort",
            "Effort",
            model.efforts.map(({ value, label }) => [value, label]),
            current.effort ?? model.defaultEffort,
          )
        : null,
    ]);
  });
  /** @type {Session | undefined} The host sends it again when anyone changes an option. */
  let loadedFor;
  host.watch(signal, () => {
    if (host.session(sessionId) !== loadedFor) load();
    loadedFor = host.session(sessionId);
  });
  return own;
}

/**
 * Up and Down go through earlier messages, while the field is empty or holds one of them.
 * @param {KeyboardEvent} event
 * @param {HTMLTextAreaElement} text
 * @param {() => string[]} history
 */
function recalls({ key, shiftKey }, text, history) {
  const step = { ArrowUp: -1, ArrowDown: 1 }[key];
  const passed =
    step === 1 ? text.value.slice(text.selectionEnd) : text.value.slice(0, text.selectionStart);
  if (!step || shiftKey || passed.includes("\n")) return false;
  const all = [...new Set([...history(), ""].reverse())].reverse();
  const next = all.includes(text.value) ? all[all.indexOf(text.value) + step] : undefined;
  if (next !== undefined) text.value = next;
  return next !== undefined;
}

/** @param {string} sessionId */
const stopButton = (sessionId) =>
  button("Stop", () => stop(sessionId), {
    class: "bad",
    title: "Interrupts the turn, and pauses a goal",
  });

/**
 * In place of the composer, for a browser that may not send.
 * @param {Session} first
 * @param {AbortSignal} signal
 */
function withoutSending(first, signal) {
  const actions = h("div", "actions");
  host.watch(signal, () => {
    const mayStop = can("approve") && isAtWork(host.session(first.sessionId) ?? first);
    redraw(actions, mayStop, () => mayStop && stopButton(first.sessionId));
  });
  return h("div", "composer", h("div", "tools", h("small", "limit", limitInWords()), actions));
}

/**
 * @param {Session} first
 * @param {() => void} sent
 * @param {() => string[]} history What the person has said here, oldest first.
 * @param {AbortSignal} signal
 */
export function composer(first, sent, history, signal) {
  const { sessionId } = first;
  if (first.source === "guardian")
    return h("p", "empty", "This is a reviewer of the Guardian's, and takes no messages.");
  if (!can("run")) return withoutSending(first, signal);
  const writing = new Writing(sessionId, { rows: 1, "aria-label": "Message", "data-key": "m" });
  const actions = h("div", "actions");
  const offers = suggestions(sessionId, writing.text);
  takenBack.addEventListener(
    "edit",
    (event) => {
      const { detail } = /** @type {CustomEvent<string>} */ (event);
      writing.text.value = [detail, writing.text.value].filter(Boolean).join("\n");
      writing.text.dispatchEvent(new Event("input"));
      writing.text.focus();
    },
    { signal },
  );
  /** @param {boolean} queue */
  const submit = (queue) =>
    busy(actions, async () => {
      if (writing.isEmpty) return writing.text.focus();
      await writing.submit(sessionId, async (blocks) => {
        const text = blocks.length === 1 && blocks[0].type === "text" ? blocks[0].text : "";
        if (!(text.startsWith("/") && (await runCommand(sessionId, text))))
          send(sessionId, blocks, queue);
      });
      sent();
    });
  writing.text.addEventListener("keydown", (event) => {
    if (offers.takesKey(event) || recalls(event, writing.text, history))
      return event.preventDefault();
    if (event.key === "Escape" && !event.isComposing) {
      if (isAtWork(host.session(sessionId) ?? first)) stop(sessionId).catch(complain);
      else writing.text.closest("main")?.focus();
    }
    const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard) return;
    event.preventDefault();
    submit(event.altKey);
  });
  /** @type {(label: string, queue: boolean, title: string, look?: string) => HTMLElement} */
  const sender = (label, queue, title, look) =>
    h("button", { class: look, title, onclick: () => submit(queue) }, label);
  host.watch(signal, () => {
    const session = host.session(sessionId) ?? first;
    const awaitsPlan =
      session.isPlanning && session.status.activeFlags?.includes("waitingOnApproval");
    const hasNoTurn = isQueued(session) || session.landing?.state === "working" || awaitsPlan;
    const [atWork, steers] = [
      isAtWork(session) && !hasNoTurn,
      session.capabilities?.steer !== false,
    ];
    writing.text.placeholder =
      atWork && steers ? "Steer the turn, or queue a message" : "Write a message, / or @";
    if (session.archived) writing.text.placeholder = "Unarchive it, in the menu, to go on";
    writing.attach.hidden = session.capabilities?.images === false;
    redraw(actions, [atWork, steers], () => {
      if (!atWork) return sender("Send", false, "Enter", "primary");
      return [
        stopButton(sessionId),
        sender("Queue", true, "Waits for the turn to end (Alt+Enter)", steers ? "" : "primary"),
        steers && sender("Steer", false, "Reaches the agent during this turn (Enter)", "primary"),
      ];
    });
  });
  const tools = h("div", "tools", writing.attach, modelControls(sessionId, signal), actions);
  return h("div", "composer", offers.element, writing.images, writing.text, tools);
}
