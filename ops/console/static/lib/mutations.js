// Mutations. Every try of one bears the same operation id, so the host does it at most once.

import { call } from "./connection.js";
import { host } from "./host.js";
import { sha256 } from "./sha256.js";
import { Refused } from "./socket.js";
import { hostNow } from "./timing.js";

/** @import { Methods } from "protocol" */
/** @typedef {{ [M in keyof Methods]: Methods[M]["params"] extends { envelope: object } ? M : never }[keyof Methods]} Mutation */

const MAX_FENCE_RETRIES = 16;
const MAKE_A_SESSION = ["agentSession.create", "agentSession.fork", "agentSession.rewind"];
/** @type {Partial<Record<Mutation, string>>} */
const HASHED_AS = {
  "agentSession.respondToApproval": "agentSession.respondTo:approval",
  "agentSession.respondToQuestion": "agentSession.respondTo:question",
};

function randomHex() {
  const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
  return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export const newOperationId = () => `${Math.round(hostNow())}-${randomHex()}`;

export const newSessionId = () => randomHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");

/**
 * @param {unknown} value
 * @returns {string}
 */
export function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const given = Object.entries(value).filter(([, each]) => each !== undefined);
  given.sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${given.map(([name, each]) => `${JSON.stringify(name)}:${canonical(each)}`).join(",")}}`;
}

/**
 * @template {Mutation} Name
 * @param {Name} method
 * @param {string} sessionId
 * @param {Omit<Methods[Name]["params"], "envelope">} fields
 * @param {string} clientOperationId
 */
export async function mutate(method, sessionId, fields, clientOperationId = newOperationId()) {
  const hashed = { method: HASHED_AS[method] ?? method, sessionId, fields };
  const sealed = { sessionId, clientOperationId, payloadFingerprint: sha256(canonical(hashed)) };
  const isNew = MAKE_A_SESSION.includes(method);
  let expectedRuntimeFence = isNew ? null : (host.session(sessionId)?.fence ?? 1);
  for (let tries = 0; ; tries++) {
    /** @type {any} */
    const params = { ...fields, envelope: { ...sealed, expectedRuntimeFence } };
    try {
      return await call(method, params);
    } catch (error) {
      const fence = error instanceof Refused ? error.currentFence : null;
      if (typeof fence !== "number" || tries === MAX_FENCE_RETRIES) throw error;
      expectedRuntimeFence = fence;
    }
  }
}
