// The live conversation, which loads more of the journal as either end comes near.

import { arrange, h, Parts, redraw } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { Journal, textOf } from "../lib/journal.js";
import { markWords } from "../lib/marking.js";
import { Place } from "../lib/scrolling.js";
import { paced, since } from "../lib/timing.js";
import { unsentEvents, unsentIn } from "../lib/unsent.js";
import { composer } from "./composer.js";
import { unsentView } from "./messages.js";
import { Rows } from "./rows.js";
import { button, complain } from "./widgets.js";

/** @import { Session } from "protocol" */

const LOAD_WITHIN_PX = 1500;
const REDRAW_MS = 30;

/**
 * @param {Session} first
 * @param {number | null} wanted The sequence of an item to open at.
 * @param {string[]} words What to mark in that item.
 * @param {AbortSignal} signal
 */
export function conversation(first, wanted, words, signal) {
  const { sessionId } = first;
  const [list, unsent, doing] = [h("div", "rows"), h("div", "rows"), h("div", "doing")];
  const content = h("div", "column", list, unsent, doing);
  const viewport = h(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": "Conversation" },
    content,
  );
  const rows = new Rows(first);
  /** @type {Parts<HTMLElement>} */
  const unsentRows = new Parts();
  const draw = paced(REDRAW_MS, () => signal.aborted || drawNow());
  const journal = new Journal(
    sessionId,
    signal,
    draw,
    (error) => host.session(sessionId) && complain(error),
  );
  const place = new Place(viewport, content, list, () => journal.hasNewer);
  journal.isAtEnd = () => place.isAtEnd;
  /** @type {string | undefined} */
  let wantedTurn;
  /** @type {HTMLElement | undefined} */
  let shownRequest;
  const toLatest = button("Jump to the latest", toEnd, { class: "to-latest", hidden: true });

  const history = () =>
    journal.items.flatMap(({ body }) =>
      body.kind === "message" && body.role === "user" && !body.origin ? [textOf(body)] : [],
    );

  function toEnd() {
    if (journal.hasNewer) journal.toEnd();
    viewport.scrollTop = viewport.scrollHeight;
    place.isAtEnd = true;
  }

  const loadMore = paced(0, async () => {
    if (signal.aborted || !viewport.isConnected || wanted !== null) return;
    if (journal.hasOlder && viewport.scrollTop < LOAD_WITHIN_PX)
      await journal.loadOlder().catch(complain);
    else if (journal.hasNewer && place.below < LOAD_WITHIN_PX)
      await journal.loadNewer().catch(complain);
    else return;
    drawNow();
  });

  function drawDoing() {
    const { words, tone } = host.statusOf(host.session(sessionId) ?? first);
    const turn = journal.turns.get(journal.items.findLast((item) => item.turnId)?.turnId ?? "");
    const startedAt = turn?.state === "running" && tone === "working" ? turn.startedAt : null;
    const isEmpty = journal.isLoaded && !journal.items.length && !unsent.children.length;
    const isShown =
      !journal.hasNewer && (tone === "working" || (tone === "bad" && words !== "Failed"));
    redraw(doing, [isShown && words, startedAt, isEmpty], () => {
      if (!isShown)
        return (
          isEmpty && h("p", "empty", "Nothing has been said yet. Write the first message below.")
        );
      return h(
        "span",
        `status ${tone}`,
        words,
        startedAt ? [" for ", since(startedAt, "for")] : null,
      );
    });
  }

  function drawNow() {
    place.during(() => {
      arrange(list, rows.of(journal));
      unsentRows.nextRound();
      const waiting = unsentIn(sessionId).filter(
        ({ id }) => !journal.submissions.has(`host:${id}`),
      );
      arrange(
        unsent,
        waiting.map((each) => unsentRows.get(each.id + each.refused, () => unsentView(each))),
      );
      drawDoing();
    });
    showNewRequest();
    if (
      wanted !== null &&
      journal.isLoaded &&
      (!journal.hasNewer || (journal.items.at(-1)?.sequence ?? 0) >= wanted)
    )
      showFound(wanted);
    scrolled();
  }

  /** The end of a long request has its buttons, right where those of the last one were. */
  function showNewRequest() {
    const row = list.querySelector(".card.open")?.parentElement;
    if (!row || row === shownRequest || !viewport.isConnected) return;
    const isNext = Boolean(shownRequest);
    shownRequest = row;
    const isCut = row.getBoundingClientRect().top < viewport.getBoundingClientRect().top;
    if (isCut && (place.isAtEnd || isNext)) place.show(row);
  }

  /** A turn's own item is at its start, and its error is shown at its end. */
  const loadToEnding = paced(0, () => journal.loadNewer().catch(complain));

  /** @param {number} sequence */
  function showFound(sequence) {
    const shown = /** @type {HTMLElement[]} */ ([...list.children]);
    const body = journal.items.find((each) => each.sequence === sequence)?.body;
    wantedTurn ??= body?.kind === "status" ? body.turnLifecycle?.turnId : undefined;
    const ending = wantedTurn ? shown.find((each) => each.dataset.turn === wantedTurn) : undefined;
    if (wantedTurn && !ending && journal.hasNewer) return void loadToEnding();
    wanted = null;
    const row =
      ending ??
      shown.find((each) => Number(each.dataset.sequence) === sequence) ??
      shown.find((each) => Number(each.dataset.sequence) > sequence);
    if (!row) return;
    row.classList.add("found");
    (row.closest("details") ?? row.querySelector("details"))?.setAttribute("open", "");
    place.show(row);
    markWords(row, words, signal);
  }

  function scrolled() {
    toLatest.hidden =
      place.isAtEnd || (!journal.hasNewer && place.below < viewport.clientHeight / 2);
    loadMore();
  }

  viewport.addEventListener("scroll", scrolled, { passive: true });
  unsentEvents.addEventListener("change", draw, { signal });
  host.watch(signal, draw);
  if (wanted === null) journal.toEnd();
  else journal.toItem(wanted).catch(complain);
  return h(
    "div",
    "conversation",
    viewport,
    h("div", "dock", toLatest, composer(first, toEnd, history, signal)),
  );
}
