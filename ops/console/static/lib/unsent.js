// Messages that the host has not acknowledged yet. They outlast a reload, and still arrive once.

import { messageOf } from "./format.js";
import { keep, keptNames, recall } from "./kept.js";
import { mutate, newOperationId } from "./mutations.js";

/** @import { UserMessage } from "protocol" */
/** @typedef {{ id: string, sessionId: string, body: UserMessage, queue: boolean, refused?: string }} Unsent */

/** Fires `change`. */
export const unsentEvents = new EventTarget();
/** @type {Map<string, Unsent>} */
const held = new Map();
/** @type {Map<string, Promise<void>>} The end of each session's line. */
const lines = new Map();

/** @param {string} sessionId */
export function unsentIn(sessionId) {
  return [...held.values()].filter((each) => each.sessionId === sessionId);
}

/** @param {Unsent} message */
function hold(message) {
  held.set(message.id, message);
  keep(`unsent.${message.id}`, message);
  unsentEvents.dispatchEvent(new Event("change"));
}

/** @param {Unsent} message */
export function discard({ id }) {
  held.delete(id);
  keep(`unsent.${id}`, null);
  unsentEvents.dispatchEvent(new Event("change"));
}

/** @param {Unsent} message */
export function deliver(message) {
  const { id, sessionId, body, queue } = message;
  const delivery = queue ? "queue-if-active" : undefined;
  hold({ ...message, refused: undefined });
  const sent = (lines.get(sessionId) ?? Promise.resolve())
    .then(() => mutate("agentSession.send", sessionId, { body, delivery }, id))
    .then(
      () => discard(message),
      (error) => hold({ ...message, refused: messageOf(error) }),
    );
  lines.set(sessionId, sent);
}

/**
 * @param {string} sessionId
 * @param {UserMessage["blocks"]} blocks
 * @param {boolean} queue
 */
export function send(sessionId, blocks, queue = false) {
  deliver({
    id: newOperationId(),
    sessionId,
    body: { kind: "message", role: "user", blocks },
    queue,
  });
}

export function resumeSending() {
  for (const message of keptNames("unsent.").map(recall).filter(Boolean)) {
    if (message.refused) hold(message);
    else deliver(message);
  }
}
