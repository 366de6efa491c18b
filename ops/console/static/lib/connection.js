// Calls and subscriptions that ride out a lost connection or a restarting host.

import { keep, recall } from "./kept.js";
import { Lost, Refused, Socket } from "./socket.js";
import { pause, setHostClock } from "./timing.js";

/** @import { Methods } from "protocol" */
/** @import { Frame } from "./socket.js" */
/** @typedef {{ code: string }} Invitation From a one-time link. */

const CAPABILITIES = ["agent-session.structured.v1", "agent-session.append.v1"];
const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 2000;
const QUIET_MS = 15_000;
const DEAD_MS = 45_000;

/** Fires `change`. */
export const link = Object.assign(new EventTarget(), {
  /** @type {"connecting" | "open" | "lost" | "refused"} */
  state: "connecting",
  browserId: "",
  /** @type {NonNullable<import("protocol").Initialized["level"]>} */
  level: "read",
});

/** @type {Socket | null} */
let current = null;

/** @param {typeof link.state} state */
function enter(state) {
  link.state = state;
  link.dispatchEvent(new Event("change"));
}

function browserName() {
  /** @param {string[]} names */
  const find = (names) => names.find((name) => navigator.userAgent.includes(name));
  const program = find(["Firefox", "Edg", "Chrome", "Safari"])?.replace("Edg", "Edge");
  const system = find(["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"]);
  return `${program ?? "A browser"}${system ? ` on ${system}` : ""}`;
}

/**
 * Null if the host does not know the secret.
 * @param {string} authToken
 */
async function greet(authToken) {
  const socket = new Socket(new URL("rpc", location.href).href.replace(/^http/, "ws"));
  const giveUp = setTimeout(() => socket.abandon(), QUIET_MS);
  const hello = { clientId: browserName(), clientCapabilities: CAPABILITIES, authToken };
  try {
    await socket.settled;
    const welcome = await socket.call("initialize", { ...hello, clientKind: "console" });
    return {
      socket,
      key: welcome.browserKey,
      id: welcome.browserId,
      level: welcome.level ?? "console",
    };
  } catch (error) {
    socket.abandon();
    if (error instanceof Refused) return null;
    throw error;
  } finally {
    clearTimeout(giveUp);
  }
}

/**
 * A link is always spent, so that nobody else can use it. If this browser has a key already, it
 * keeps that one, unless the link is of another level.
 * @param {Invitation | null} invitation
 */
async function signIn(invitation) {
  const key = recall("key");
  const known = key ? await greet(key) : null;
  const invited = invitation && (await greet(invitation.code));
  const [own, spare] =
    !invited || invited.level === known?.level ? [known, invited] : [invited, known];
  if (own?.key) keep("key", own.key);
  await spare?.socket.call("browsers.revoke", { id: spare.id }).catch(() => {});
  spare?.socket.abandon();
  // Another tab has used such a link, and this page was drawn for the level before.
  if (own && link.browserId && own.level !== link.level) location.reload();
  if (own) Object.assign(link, { browserId: own.id, level: own.level });
  return own?.socket ?? null;
}

/**
 * A phone that has slept, or changed networks, is never told that its socket is dead.
 * @param {Socket} socket
 */
async function watch(socket) {
  let asked = false;
  const timer = setInterval(() => {
    const quietMs = Date.now() - socket.heardAt;
    if (asked && quietMs > DEAD_MS) socket.abandon();
    asked = quietMs > QUIET_MS;
    if (asked) socket.call("notifications.list", {}).catch(() => {});
  }, QUIET_MS / 3);
  await socket.lost;
  clearInterval(timer);
}

/**
 * Returns only once the host has refused this browser.
 * @param {Invitation | null} invitation
 */
export async function stayConnected(invitation) {
  for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_MS)) {
    try {
      current = await signIn(link.browserId ? null : invitation);
      if (!current) return enter("refused");
      enter("open");
      await watch(current);
      delayMs = FIRST_RETRY_MS;
    } catch (error) {
      if (!(error instanceof Lost)) throw error;
    }
    enter("lost");
    await pause(delayMs);
  }
}

export async function openSocket() {
  while (!current || current.isLost) {
    await new Promise((resolve) => link.addEventListener("change", resolve, { once: true }));
  }
  return current;
}

/**
 * A host that is restarting or stopping an agent will soon be done. A full disk may not be.
 * @param {unknown} error
 */
function isPassing(error) {
  if (!(error instanceof Refused)) return error instanceof Lost;
  const isStopping = error.code === "execution_owner_unavailable" && /shutting/.test(error.message);
  return isStopping || error.code === "execution_owner_reconciling";
}

/**
 * @template {keyof Methods} Name
 * @param {Name} method
 * @param {Methods[Name]["params"]} params
 * @returns {Promise<Methods[Name]["result"]>}
 */
export async function call(method, params) {
  for (let delayMs = FIRST_RETRY_MS; ; delayMs = Math.min(2 * delayMs, MAX_RETRY_MS)) {
    try {
      const result = await (await openSocket()).call(method, params);
      if (result.refusal) throw new Refused(result.refusal);
      return result;
    } catch (error) {
      if (!isPassing(error)) throw error;
      await pause(delayMs);
    }
  }
}

/**
 * Subscribes again after every end, until `signal` or a refusal. A closed session may reopen.
 * @param {"host" | "agentSession"} scope
 * @param {() => { sessionId?: string, cursor?: unknown }} params Asked for each subscription.
 * @param {(frame: Frame, isFirst: boolean) => void} hear
 * @param {AbortSignal} signal
 */
export async function follow(scope, params, hear, signal) {
  while (!signal.aborted) {
    const socket = await openSocket();
    const given = params();
    let end = () => {};
    const ended = new Promise((resolve) => {
      end = () => resolve(null);
    });
    let heard = 0;
    signal.addEventListener("abort", end);
    link.addEventListener("change", end);
    try {
      const { subscriptionId } = await socket.call(`${scope}.subscribe`, given, (frame) => {
        if ("hostNow" in frame) setHostClock(frame.hostNow);
        if (frame.type === "end") end();
        else if (!signal.aborted) hear(frame, heard++ === 0);
      });
      if (!signal.aborted) await ended;
      socket.listeners.delete(subscriptionId);
      await socket.call(`${scope}.unsubscribe`, { sessionId: given.sessionId, subscriptionId });
    } catch (error) {
      if (!isPassing(error)) throw error;
    } finally {
      signal.removeEventListener("abort", end);
      link.removeEventListener("change", end);
    }
    await pause(FIRST_RETRY_MS);
  }
}
