// A journal as rows, each of which is drawn again only when its own item has changed.

import { h, Parts, redraw } from "../lib/dom.js";
import { clip, compact, duration, subjectOf } from "../lib/format.js";
import { costInWords } from "../lib/money.js";
import { callRow, outputBlock } from "./calls.js";
import { messageRow } from "./messages.js";
import { outcomeOf, promptView } from "./prompts.js";
import { rewindAfter } from "./rewind.js";
import { withCode } from "./tasks.js";
import { todoList } from "./todos.js";
import { fold } from "./widgets.js";

/** @import { Approval, Item, Question, Session, Status, Submission, ToolCall, Turn } from "protocol" */
/** @import { Journal } from "../lib/journal.js" */
/** @typedef {{ element: HTMLElement, update: (body: any, submission?: Submission) => void, item?: Item, sent?: Submission, changes?: unknown }} Row */

/** @param {Turn} turn */
export function turnEnding({ state, startedAt, completedAt, error, usage, cost }) {
  if (state === "unverifiable") return { words: "How this turn ended is unknown", tone: "bad" };
  const took = startedAt && completedAt ? duration(completedAt - startedAt) : null;
  const used = [usage?.totalTokens && `${compact(usage.totalTokens)} tokens`, costInWords(cost)];
  const tokens = used.map((each) => (each ? ` · ${each}` : "")).join("");
  const after = took ? ` after ${took}` : "";
  if (error) return { words: `Failed${after}: ${error.message}`, tone: "bad" };
  if (state === "interrupted") return { words: `Stopped${after}${tokens}`, tone: "needs" };
  return { words: `${took ? `Worked for ${took}` : "Done"}${tokens}`, tone: "" };
}

/** @param {Status} status */
function noteView({ text, tone, goal, providerFrame, presentation, todos }) {
  if (presentation === "failed-check") {
    const [said, output] = text.split(/\n(.*)/s);
    return [h("p", "note bad", said), output && outputBlock(output)];
  }
  if (todos) return fold([h("span", "gist", text)], () => todoList(todos), { class: "call aside" });
  const look = tone === "warning" ? "needs" : goal?.status === "complete" ? "good" : "";
  if (!providerFrame) return h("p", `note ${look}`, clip(text, 2000));
  return fold([h("span", "gist", text)], () => h("pre", "output", providerFrame.payload.head), {
    class: "call aside",
  });
}

/**
 * @param {Session} session
 * @param {Item} item
 * @param {Approval | Question} body
 * @param {ToolCall | undefined} call
 */
function askedView({ sessionId, cwd }, { itemId, revision }, body, call) {
  const whole = () => promptView({ sessionId, itemId, revision, body }, call, cwd);
  if (body.resolution.state === "pending") return h("div", "card open", whole());
  if (body.kind === "approval" && body.review?.status === "denied")
    return h("div", "card", whole());
  const { words, isYes } = outcomeOf(body);
  const answer = body.resolution.selectedOptionId;
  const about =
    body.kind === "approval"
      ? subjectOf(body, cwd)
      : `${body.question} ${answer ? `→ ${answer}` : ""}`;
  return fold(
    [h("b", isYes ? "good" : "needs", words), h("span", "gist", clip(about, 300))],
    whole,
    { class: "call" },
  );
}

/**
 * A queued message is stored at once, but belongs to the turn that it starts.
 * @param {Journal} journal
 */
function inOrderOfDelivery({ items, submissions, hasNewer }) {
  const starts = items.filter(({ body }) => body.kind === "status" && body.turnLifecycle);
  const startOf = new Map(starts.map((item) => [item.turnId, item.sequence]));
  /** @param {Item} item */
  const place = ({ itemId, turnId, sequence, body }) => {
    const state = submissions.get(itemId)?.dispatchState;
    if (state === "pending" && !hasNewer) return Number.MAX_SAFE_INTEGER;
    const isUsers = body.kind === "message" && body.role === "user";
    return isUsers ? Math.max(sequence, startOf.get(turnId) ?? 0) : sequence;
  };
  return items.toSorted((a, b) => place(a) - place(b));
}

export class Rows {
  /** @type {Parts<Row>} */
  #rows = new Parts();
  /** @type {Map<string, unknown>} By a call's id. Its approval knows more of them than it does. */
  #askedChanges = new Map();

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
  }

  /** @param {Journal} journal */
  of(journal) {
    const { turns, hasNewer } = journal;
    const items = inOrderOfDelivery(journal);
    const lastOfTurn = new Map(items.map((item) => [item.turnId, item]));
    const denials = new Set(
      items.map(({ body }) => body.kind === "approval" && body.review?.assessment?.rationale),
    );
    this.#askedChanges.clear();
    for (const { body } of items)
      if (body.kind === "approval" && body.toolItemId && body.changes?.length)
        this.#askedChanges.set(body.toolItemId, body.changes);
    this.#rows.nextRound();
    return items.flatMap((item) => {
      const { body } = item;
      // The verdict stands with its approval already.
      const repeats =
        body.kind === "status" &&
        body.presentation === "guardian-warning" &&
        denials.has(body.text.replace(/^.*?: /, ""));
      const own =
        repeats || (body.kind === "status" && body.turnLifecycle) ? [] : [this.#row(item, journal)];
      const turn = lastOfTurn.get(item.turnId) === item && turns.get(item.turnId ?? "");
      const mayGoOn = hasNewer && item === items.at(-1);
      return turn && turn.state !== "running" && !mayGoOn ? [...own, this.#ending(turn)] : own;
    });
  }

  /** @param {Turn} turn */
  #ending(turn) {
    const { element } = this.#rows.get(turn.turnId, () => ({ element: h("div"), update() {} }));
    element.dataset.turn = turn.turnId;
    const { words, tone } = turnEnding(turn);
    const { sessionId, hasCheckpoints } = this.session;
    redraw(element, words, () =>
      h(
        "div",
        "turn-end",
        h("p", `ending ${tone}`, h("span", "", withCode(words))),
        hasCheckpoints && rewindAfter(sessionId, turn.turnId),
      ),
    );
    return element;
  }

  /**
   * @param {Item} item
   * @param {Journal} journal
   */
  #row(item, journal) {
    const { body } = item;
    const sent = journal.submissions.get(item.itemId);
    const row = this.#rows.get(`${item.sequence}:${body.kind}`, () => {
      if (body.kind === "message") return messageRow(body, this.session.sessionId);
      return body.kind === "tool-call"
        ? callRow(this.session, item.sequence)
        : { element: h("div"), update() {} };
    });
    if (body.kind === "approval" || body.kind === "question") {
      const toolId = body.kind === "approval" && body.toolItemId;
      const tool = journal.items.find((each) => each.itemId === toolId)?.body;
      const call = tool?.kind === "tool-call" ? tool : undefined;
      redraw(row.element, [item.revision, Boolean(call)], () =>
        askedView(this.session, item, body, call),
      );
    } else if (body.kind === "tool-call") {
      const changes = this.#askedChanges.get(item.itemId);
      if (row.item !== item || row.changes !== changes)
        row.update(changes ? { ...body, input: { changes, isAsked: true } } : body);
      row.changes = changes;
    } else if (row.item !== item || row.sent !== sent) {
      if (body.kind === "status") redraw(row.element, item.revision, () => noteView(body));
      else row.update(body, sent);
    }
    if (!row.item) row.element.dataset.sequence = String(item.sequence);
    Object.assign(row, { item, sent });
    return row.element;
  }
}
