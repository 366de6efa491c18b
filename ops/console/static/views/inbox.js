// The first page: who needs a person, and what everyone is doing.

import { arrange, fill, h, isShortcut, Parts } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { can, limitInWords } from "../lib/level.js";
import { denialsSection } from "./denials.js";
import { newSessionForm } from "./new.js";
import { nodeList } from "./nodes.js";
import { atWork } from "./overview.js";
import { holdAnswers } from "./prompts.js";
import { liveReport } from "./report.js";
import { requestCard } from "./request.js";

const MAX_CARDS = 50;

/** @type {WeakSet<HTMLElement>} The cards whose request has had its start on the screen. */
const begun = new WeakSet();

/**
 * Nothing is answered unseen: a key only brings a request into view, unless its start has been
 * shown, and it is all there or fills half of the page.
 * @param {HTMLElement} card
 */
function hasBeenSeen(card) {
  const request = card.querySelector(".prompt")?.getBoundingClientRect();
  const page = card.closest(".scroll")?.getBoundingClientRect();
  if (!request || !page) return false;
  if (request.top >= page.top - 1 && request.top < page.bottom) begun.add(card);
  const shown = Math.min(request.bottom, page.bottom) - Math.max(request.top, page.top);
  return begun.has(card) && shown >= Math.min(request.height, page.height / 2) - 1;
}

/** @param {HTMLElement} card */
function bringIntoView(card) {
  const isTall = card.offsetHeight > (card.closest(".scroll")?.clientHeight ?? 0);
  card.scrollIntoView({ block: isTall ? "start" : "nearest" });
}

/**
 * @param {HTMLElement} card
 * @param {Element} page
 */
function isInView(card, page) {
  const [own, frame] = [card.getBoundingClientRect(), page.getBoundingClientRect()];
  return own.bottom > frame.top && own.top < frame.bottom;
}

/**
 * @param {HTMLElement} page
 * @param {AbortSignal} signal
 */
function waitingSection(page, signal) {
  const [list, note] = [h("div", "stack requests"), h("p", "empty")];
  /** @type {Parts<HTMLElement>} */
  const parts = new Parts();
  /** @type {HTMLElement[]} */
  let cards = [];
  /** @type {HTMLElement | undefined} */
  let selected;
  /** @type {WeakMap<HTMLElement, number>} */
  const tops = new WeakMap();

  /** @param {HTMLElement | undefined} card */
  const select = (card) => {
    selected?.classList.remove("selected");
    card?.classList.add("selected");
    selected = card;
  };
  const holdMoved = () => {
    for (const card of cards) {
      if (tops.get(card) !== card.offsetTop) holdAnswers(card);
      tops.set(card, card.offsetTop);
      hasBeenSeen(card);
    }
  };
  host.watch(signal, () => {
    const at = selected ? cards.indexOf(selected) : 0;
    const [before, frame] = [cards, page.parentElement ?? page];
    const first = before.findIndex((card) => isInView(card, frame));
    parts.nextRound();
    cards = host.waiting
      .slice(0, MAX_CARDS)
      .map((each) => parts.get(`${each.id}:${each.revision}`, () => requestCard(each, holdMoved)));
    arrange(list, cards);
    // When the one that was being read goes, the next must not show from its middle.
    if (first >= 0 && !cards.includes(before[first])) {
      const next = before.slice(first).find((card) => cards.includes(card));
      const top = next ?? cards.at(-1) ?? page;
      if (top.getBoundingClientRect().top < frame.getBoundingClientRect().top)
        top.scrollIntoView({ block: "start" });
      cards.forEach(holdAnswers);
    }
    if (!selected || !cards.includes(selected)) {
      select(cards[Math.min(at, cards.length - 1)]);
      if (selected) holdAnswers(selected);
    }
    holdMoved();
    note.classList.toggle("nobody", !cards.length);
    const more = host.waiting.length - cards.length;
    fill(
      note,
      cards.length ? more > 0 && `${more} more are waiting behind these.` : "Nobody needs you.",
    );
  });
  // What the report puts above the requests moves them too.
  const resized = new ResizeObserver(holdMoved);
  resized.observe(page);
  signal.addEventListener("abort", () => resized.disconnect());
  document.addEventListener("scroll", () => cards.forEach(hasBeenSeen), { capture: true, signal });
  list.addEventListener("focusin", (event) =>
    select(cards.find((card) => event.composedPath().includes(card))),
  );
  document.addEventListener(
    "keydown",
    (event) => {
      if (!selected || !isShortcut(event)) return;
      const step = { j: 1, k: -1 }[event.key];
      const answer = [...selected.querySelectorAll("button")].find(
        (each) => each.dataset.key === event.key,
      );
      if (!step && !answer) return;
      event.preventDefault();
      if (answer && hasBeenSeen(selected)) return answer.click();
      const card = cards[cards.indexOf(selected) + (step ?? 0)] ?? selected;
      card.focus({ preventScroll: true });
      bringIntoView(card);
      if (answer) holdAnswers(card);
    },
    { signal },
  );
  return h("section", { "aria-label": "Waiting for you" }, list, note);
}

function welcome() {
  if (!can("run"))
    return [h("h1", "", "Inbox"), h("p", "lead", `No sessions yet. ${limitInWords()}`)];
  return [
    h("h1", "", "Welcome to Moorage"),
    h(
      "p",
      "lead",
      "Give an agent a task and a folder. It works on when you close this page, and whatever it needs from you shows up here.",
    ),
    newSessionForm(),
    h(
      "p",
      "lead",
      "No agent account yet? Choose the agent “demo (scripted)”, and write “approve”. In a terminal, ",
      h("code", "", "moorage doctor"),
      " checks your agents, and ",
      h("code", "", "moorage import"),
      " brings in the conversations that you have.",
    ),
  ];
}

/** @param {AbortSignal} signal */
export function inboxPage(signal) {
  const own = h("div", "page");
  /** @type {"welcome" | "inbox" | null} */
  let shown = null;
  host.watch(signal, () => {
    // The welcome stays while its own session starts, so that it can show what goes wrong.
    if (shown === "inbox" || own.querySelector("[aria-disabled=true]")) return;
    if (host.sessions.size || host.waiting.length) {
      shown = "inbox";
      const report = liveReport(signal);
      fill(
        own,
        h("div", "bar", h("h1", "", "Inbox"), report.period),
        report.head,
        waitingSection(own, signal),
        report.urgent,
        report.ready,
        atWork(signal),
        report.rest,
        nodeList(signal),
        denialsSection(report.period, signal),
      );
    } else if (!shown) {
      shown = "welcome";
      fill(own, welcome());
    }
  });
  return h("div", "scroll", own);
}
