// What the host has: its sessions, and what waits for a person.

import { call, follow } from "./connection.js";
import { needsPerson } from "./money.js";
import { paced } from "./timing.js";
import { isQueued } from "./tree.js";

/** @import { HostFrame, Nodes, Session, Trouble, Waiting } from "protocol" */

const PAGE = 200;
const REDRAW_MS = 80;
const STALL_CHECK_MS = 20_000;
const NODES_CHECK_MS = 2000;
const TROUBLE_CHECK_MS = 2000;
const MAX_STALL_CHECKS = 100;

/** Fires `change`. Sessions go by their ids in lower case. */
class Host extends EventTarget {
  /** @type {Map<string, Session>} */
  sessions = new Map();
  /** @type {Waiting[]} */
  waiting = [];
  /** @type {Map<string, number>} When each was last updated, as it was found silent. */
  #stalled = new Map();
  /** @type {Nodes | null} */
  cluster = null;
  /** @type {Trouble[]} */
  troubles = [];
  isKnown = false;
  hasMore = false;
  /** Rises with each connection, after which views ask again for what they had fetched. */
  generation = 0;
  changed = paced(REDRAW_MS, () => this.dispatchEvent(new Event("change")));

  /** @param {string} id */
  session(id) {
    return this.sessions.get(id.toLowerCase());
  }

  /**
   * Calls `listener` now, and after every change.
   * @param {AbortSignal} signal
   * @param {() => unknown} listener
   */
  watch(signal, listener) {
    this.addEventListener("change", listener, { signal });
    listener();
  }

  /** @param {AbortSignal} signal */
  start(signal) {
    setInterval(
      paced(0, () => this.#lookForStalls()),
      STALL_CHECK_MS,
    );
    setInterval(
      paced(0, async () => this.cluster?.hasCluster && !document.hidden && this.#lookAtNodes()),
      NODES_CHECK_MS,
    );
    setInterval(
      paced(0, async () => !document.hidden && this.#lookForTroubles()),
      TROUBLE_CHECK_MS,
    );
    return follow(
      "host",
      () => ({}),
      (frame, isFirst) => {
        if (frame.type === "changes") this.#hear(frame, isFirst);
      },
      signal,
    );
  }

  /**
   * @param {HostFrame} frame
   * @param {boolean} isFirst
   */
  #hear({ sessions, removedSessionIds, approvals }, isFirst) {
    if (isFirst) {
      this.sessions.clear();
      this.hasMore = sessions.length >= PAGE;
      this.generation++;
      this.#lookAtNodes();
      this.#lookForTroubles();
    }
    for (const id of removedSessionIds) this.sessions.delete(id.toLowerCase());
    this.waiting = approvals;
    this.isKnown = true;
    this.#add(sessions);
  }

  /** @param {Session[]} sessions */
  #add(sessions) {
    for (const session of sessions) this.sessions.set(session.sessionId.toLowerCase(), session);
    this.changed();
  }

  /**
   * For one that is not among the newest, or is named as on the command line.
   * @param {string} name
   */
  async fetch(name) {
    const whole = await call("agentSession.describe", { sessionId: name }).catch(() => null);
    const found = whole || !name.trim() ? [] : (await call("agentSession.find", { name })).sessions;
    const session = whole ?? (found.length === 1 ? found[0] : null);
    if (!session) throw new Error(`There is no ${found.length ? "single " : ""}session ${name}.`);
    this.#add([session]);
    return session;
  }

  /**
   * Loads a page of sessions that are not known yet, and says whether there are more.
   * @param {boolean} archived
   */
  async loadMore(archived) {
    /** @type {string | null} */
    let cursor = null;
    for (let added = 0; added < PAGE / 2; ) {
      /** @type {import("protocol").SessionList} */
      const page = await call("agentSession.list", { archived, cursor, limit: PAGE });
      added += page.sessions.filter((each) => !this.session(each.sessionId)).length;
      cursor = page.nextCursor;
      if (!archived) this.hasMore = cursor !== null;
      this.#add(page.sessions);
      if (cursor === null) break;
    }
    return cursor !== null;
  }

  async #lookForTroubles() {
    const about = await call("host.describe", {}).catch(() => null);
    if (!about || JSON.stringify(about.troubles ?? []) === JSON.stringify(this.troubles)) return;
    this.troubles = about.troubles ?? [];
    this.changed();
  }

  async #lookAtNodes() {
    const found = await call("nodes.list", {}).catch(() => this.cluster);
    if (JSON.stringify(found) === JSON.stringify(this.cluster)) return;
    this.cluster = found;
    this.changed();
  }

  /**
   * No change is sent for a session with no agent when its node goes or comes.
   * @param {Session} session
   */
  #isNodeLost({ node, status, archived }) {
    if (!node || archived || !this.cluster) return status.waitingFor?.kind === "node";
    const state = this.cluster.nodes.find((each) => each.name === node)?.state;
    return state !== "up" && state !== "starting";
  }

  async #lookForStalls() {
    if (document.hidden) return;
    const working = [...this.sessions.values()].filter(
      (each) => each.status.type === "active" && !isQueued(each),
    );
    const found = working.slice(0, MAX_STALL_CHECKS).map(async ({ sessionId, updatedAt }) => {
      const activity = await call("agentSession.activity", { sessionId }).catch(() => null);
      return activity?.stalled ? [/** @type {const} */ ([sessionId, updatedAt])] : [];
    });
    this.#stalled = new Map((await Promise.all(found)).flat());
    this.changed();
  }

  /**
   * @param {Session} session
   * @returns {{ words: string, tone: "needs" | "working" | "bad" | "good" | "quiet" }}
   */
  statusOf(session) {
    const { sessionId, status, goal, archived, updatedAt } = session;
    if (this.#isNodeLost(session)) return { words: "Node lost", tone: "bad" };
    if (session.halt) {
      const words = session.halt.unpricedModel ? "Needs a price" : "At its cap";
      return { words, tone: needsPerson(session.halt) ? "needs" : "quiet" };
    }
    const standing = session.task?.standing;
    if (isQueued(session) && standing?.isHeldUp) return { words: "Held up", tone: "needs" };
    if (isQueued(session)) return { words: "Queued", tone: "quiet" };
    if (status.waitingFor?.kind === "room") return { words: "Waiting for room", tone: "quiet" };
    const flags = status.activeFlags ?? [];
    if (status.waitingFor?.kind === "clone" && !flags.length) {
      const { step } = status.waitingFor;
      const words = step === "checkout" ? "Checking out" : step ? "Setting up" : "Cloning";
      return { words, tone: "working" };
    }
    if (flags.includes("waitingOnApproval")) return { words: "Needs approval", tone: "needs" };
    if (flags.length) return { words: "Needs an answer", tone: "needs" };
    const landing = session.landing?.state;
    if (landing === "working") return { words: "Landing", tone: "working" };
    if (standing?.outcome === "failed") return { words: "Failed", tone: "bad" };
    if (standing?.outcome === "cancelled") return { words: "Cancelled", tone: "quiet" };
    if (status.type === "systemError")
      return { words: session.providerHandle ? "Agent died" : "Not started", tone: "bad" };
    if (session.failure && !archived) return { words: "Failed", tone: "bad" };
    if (status.type === "active" || goal?.status === "active") {
      const isStalled = this.#stalled.get(sessionId) === updatedAt;
      return isStalled ? { words: "Stalled", tone: "bad" } : { words: "Working", tone: "working" };
    }
    if (landing === "landed") return { words: "Landed", tone: "good" };
    if (landing === "open") return { words: "In review", tone: "good" };
    if (!archived && (landing === "held" || landing === "needsPerson"))
      return { words: "Not landed", tone: "needs" };
    const words = archived ? "Archived" : status.type === "idle" ? "Idle" : "At rest";
    return { words, tone: "quiet" };
  }
}

export const host = new Host();
