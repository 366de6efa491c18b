// The first page: who needs a person, and what everyone is doing.

import { call } from "../lib/connection.js";
import { arrange, fill, h, isShortcut, Parts } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { can, limitInWords } from "../lib/level.js";
import { hostNow, paced } from "../lib/timing.js";
import { newSessionForm } from "./new.js";
import { nodeList } from "./nodes.js";
import { atWork } from "./overview.js";
import { holdAnswers } from "./prompts.js";
import { liveReport } from "./report.js";
import { requestCard } from "./request.js";

const MAX_CARDS = 50;
const MAX_DENIALS = 5;
const DENIALS_SHOWN_FOR_MS = 12 * 3600 * 1000;

/**
 * Nothing is answered unseen: a key only brings a request into view, unless it is all there or
 * fills half of the page.
 * @param {HTMLElement} card
 */
function hasBeenSeen(card) {
  const request = card.querySelector(".prompt")?.getBoundingClientRect();
  const page = card.closest(".scroll")?.getBoundingClientRect();
  if (!request || !page) return false;
  const shown = Math.min(request.bottom, page.bottom) - Math.max(request.top, page.top);
  return shown >= Math.min(request.height, page.height / 2) - 1;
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
    }
  };
  host.watch(signal, () => {
    const at = selected ? cards.indexOf(selected) : 0;
    parts.nextRound();
    cards = host.waiting
      .slice(0, MAX_CARDS)
      .map((each) => parts.get(`${each.id}:${each.revision}`, () => requestCard(each, holdMoved)));
    arrange(list, cards);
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
      card.scrollIntoView({ block: card.offsetHeight > innerHeight ? "start" : "nearest" });
    },
    { signal },
  );
  return h("section", { "aria-label": "Waiting for you" }, list, note);
}

/** @param {AbortSignal} signal */
function denialsSection(signal) {
  const list = h("div", "stack");
  const own = h("section", { hidden: true }, h("h2", "", "Denied by the Guardian"), list);
  /** @type {Parts<HTMLElement>} */
  const parts = new Parts();
  const load = paced(1000, async () => {
    const { approvals } = await call("approvals.guarded", {});
    const standing = approvals.filter(({ body, observedAt }) => {
      const review = body.kind === "approval" ? body.review : null;
      return (
        review?.status === "denied" &&
        !review.overriddenBy &&
        hostNow() - observedAt < DENIALS_SHOWN_FOR_MS
      );
    });
    const newest = standing.sort((a, b) => b.observedAt - a.observedAt).slice(0, MAX_DENIALS);
    parts.nextRound();
    const cards = newest.map((each) => parts.get(each.id, () => requestCard(each, () => {})));
    if (cards.some((card, at) => card !== list.children[at])) cards.forEach(holdAnswers);
    arrange(list, cards);
    own.hidden = !newest.length;
  });
  host.watch(signal, load);
  return own;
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
        denialsSection(signal),
      );
    } else if (!shown) {
      shown = "welcome";
      fill(own, welcome());
    }
  });
  return h("div", "scroll", own);
}
