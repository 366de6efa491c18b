// A stretch of one session's journal. It follows the session while it reaches the end.

import { call, follow } from "./connection.js";

/** @import { Batch, Cursor, Item, Message, Page, Submission, Turn } from "protocol" */

const PAGE = 60;
const MAX_ITEMS = 360;
const WRITES_PER_CALL = 200;
const GROWING_KEPT = 1024; // more than a host will send appends for

/** @param {Message} message */
export function textOf(message) {
  return message.blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

/**
 * Without the envelope in which one agent's prompt reaches another.
 * @param {Message} message
 */
export function saidIn(message) {
  const inner = message.delegation && /<input>([^<>]*)<\/input>/.exec(textOf(message))?.[1];
  if (!inner) return textOf(message);
  return inner.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

export class Journal {
  /** @type {Item[]} */
  items = [];
  /** @type {Map<string, Submission>} By the message's item id. */
  submissions = new Map();
  /** @type {Map<string, Turn>} A turn's own item may lie before the stretch. */
  turns = new Map();
  hasOlder = false;
  hasNewer = false;
  isLoaded = false;
  /** Whether new items may push the oldest out. If not, following stops when it is full. */
  isAtEnd = () => true;
  /** @type {Cursor | undefined} The last write taken in. */
  #cursor;
  /** @type {Map<string, Item>} Messages as the subscription last sent them. */
  #growing = new Map();
  #following = new AbortController();
  #visits = 0; // an answer for an earlier place is dropped
  #sessionId;
  #signal;
  #changed;
  #failed;

  /**
   * @param {string} sessionId
   * @param {AbortSignal} signal
   * @param {() => void} changed
   * @param {(error: unknown) => void} failed
   */
  constructor(sessionId, signal, changed, failed) {
    this.#sessionId = sessionId;
    this.#signal = signal;
    this.#changed = changed;
    this.#failed = failed;
    signal.addEventListener("abort", () => this.#following.abort());
  }

  toEnd() {
    this.#visits++;
    this.#cursor = undefined;
    this.#follow();
  }

  /** @param {number} sequence */
  async toItem(sequence) {
    const { page: tail } = await this.#history("tail", undefined, 1);
    const cursor = { epoch: tail.epoch, sequence: Math.min(sequence, tail.liveCursor.sequence) };
    this.#restart((await this.#history("before", cursor, PAGE)).page);
    this.#stopAt({ ...cursor, sequence: Math.max(0, cursor.sequence - 1) });
    await this.loadNewer();
  }

  async loadOlder() {
    const [first, visit] = [this.items[0], this.#visits];
    if (!this.#cursor || !first) return;
    const from = { epoch: this.#cursor.epoch, sequence: first.sequence };
    const { ok, page } = await this.#history("before", from, PAGE);
    if (visit !== this.#visits || first.sequence !== this.items[0]?.sequence) return;
    if (!ok) return this.toEnd();
    this.hasOlder = page.hasOlder;
    this.#take(page.items, page.submissions, 0);
    this.#dropNewest();
    this.#changed();
  }

  async loadNewer() {
    const [visit, wanted] = [this.#visits, this.items.length + PAGE];
    while (this.hasNewer && this.items.length < wanted && !this.#signal.aborted) {
      const { ok, page } = await this.#history("after", this.#cursor, WRITES_PER_CALL);
      if (visit !== this.#visits) return;
      if (!ok) return this.toEnd();
      this.#cursor = page.window.nextCursor;
      this.#take(page.items, page.submissions);
      if (!page.hasNewer) this.#follow();
    }
    this.#dropOldest();
    this.#changed();
  }

  /**
   * @param {Page["direction"]} direction
   * @param {Cursor | undefined} cursor
   * @param {number} limit
   */
  #history(direction, cursor, limit) {
    return call("agentSession.history", { sessionId: this.#sessionId, direction, cursor, limit });
  }

  #follow() {
    this.#following.abort();
    if (this.#signal.aborted) return;
    this.#following = new AbortController();
    this.hasNewer = false;
    const sessionId = this.#sessionId;
    /** @param {import("./socket.js").Frame} frame */
    const hear = (frame) => {
      if (frame.type === "batch") this.#apply(frame.batch);
      else if (frame.type === "snapshot" || frame.type === "reset") this.#restart(frame.page);
      this.#changed();
    };
    const params = () => ({ sessionId, cursor: this.#cursor });
    follow("agentSession", params, hear, this.#following.signal).catch(this.#failed);
    call("agentSession.turn", { sessionId }).then(({ turn }) => {
      if (turn && !this.turns.has(turn.turnId)) this.turns.set(turn.turnId, turn);
      this.#changed();
    }, this.#failed);
  }

  /** @param {Cursor} cursor */
  #stopAt(cursor) {
    this.#following.abort();
    this.#cursor = cursor;
    this.hasNewer = true;
  }

  /** @param {Page} page */
  #restart(page) {
    this.items = [];
    this.hasOlder = page.hasOlder;
    this.isLoaded = true;
    this.#cursor = page.liveCursor;
    this.#remember(page.items);
    this.#take(page.items, page.submissions);
  }

  /** @param {Batch} batch */
  #apply({ items, appends, submissions, cursor }) {
    const grown = (appends ?? []).flatMap(({ itemId, revision, text }) => {
      const item = this.#growing.get(itemId);
      if (item?.body.kind !== "message") return [];
      const blocks = [{ type: /** @type {const} */ ("text"), text: textOf(item.body) + text }];
      return [{ ...item, revision, body: { ...item.body, blocks } }];
    });
    this.#cursor = cursor;
    this.#remember([...items, ...grown]);
    this.#take([...items, ...grown], submissions);
    if (this.isAtEnd()) this.#dropOldest();
    else this.#dropNewest();
  }

  /** @param {Item[]} items */
  #remember(items) {
    for (const item of items.filter((each) => each.body.kind === "message")) {
      this.#growing.delete(item.itemId);
      this.#growing.set(item.itemId, item);
    }
    for (const id of this.#growing.keys()) {
      if (this.#growing.size <= GROWING_KEPT) break;
      this.#growing.delete(id);
    }
  }

  /**
   * Items go by sequence, which a message keeps when it gets its lasting id.
   * @param {Item[]} items
   * @param {Submission[]} submissions
   * @param {number} from The least sequence that belongs to the stretch.
   */
  #take(items, submissions, from = this.hasOlder ? (this.items[0]?.sequence ?? 0) : 0) {
    const held = new Map(this.items.map((item) => [item.sequence, item]));
    for (const item of items) {
      if (item.revision < (held.get(item.sequence)?.revision ?? 0)) continue;
      const turn = item.body.kind === "status" && item.body.turnLifecycle;
      if (turn) this.turns.set(turn.turnId, turn);
      if (item.sequence >= from) held.set(item.sequence, item);
    }
    this.items = [...held.values()].sort((a, b) => a.sequence - b.sequence);
    for (const each of submissions) this.submissions.set(`host:${each.clientMessageId}`, each);
  }

  #dropOldest() {
    if (this.items.length <= MAX_ITEMS) return;
    this.#forget(this.items.splice(0, this.items.length - MAX_ITEMS));
    this.hasOlder = true;
  }

  #dropNewest() {
    if (this.items.length <= MAX_ITEMS || !this.#cursor) return;
    this.#forget(this.items.splice(MAX_ITEMS));
    this.#stopAt({ epoch: this.#cursor.epoch, sequence: this.items[MAX_ITEMS - 1].sequence });
  }

  /** @param {Item[]} dropped */
  #forget(dropped) {
    const shownTurns = new Set(this.items.map((item) => item.turnId));
    for (const { itemId, turnId } of dropped) {
      this.submissions.delete(itemId);
      if (turnId && !shownTurns.has(turnId)) this.turns.delete(turnId);
    }
  }
}
