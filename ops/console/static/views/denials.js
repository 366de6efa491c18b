// What the Guardian has denied in the report's period, and a person may still override.

import { call } from "../lib/connection.js";
import { arrange, h, Parts } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { hostNow, paced } from "../lib/timing.js";
import { holdAnswers } from "./prompts.js";
import { requestCard } from "./request.js";
import { button } from "./widgets.js";

const AT_A_TIME = 5;
const HOUR_MS = 3600 * 1000;

/**
 * @param {HTMLSelectElement} period In hours.
 * @param {AbortSignal} signal
 */
export function denialsSection(period, signal) {
  const list = h("div", "stack");
  let most = AT_A_TIME;
  const more = button("", () => {
    most += AT_A_TIME;
    return load();
  });
  const heading = "Denied by the Guardian";
  const own = h(
    "section",
    { class: "report", hidden: true, "aria-label": heading },
    h("h2", "", heading),
    list,
    more,
  );
  /** @type {Parts<HTMLElement>} */
  const parts = new Parts();
  const load = paced(1000, async () => {
    const { approvals } = await call("approvals.guarded", {});
    const since = hostNow() - Number(period.value) * HOUR_MS;
    const standing = approvals.filter(({ body, observedAt }) => {
      const review = body.kind === "approval" ? body.review : null;
      return review?.status === "denied" && !review.overriddenBy && observedAt > since;
    });
    const newest = standing.sort((a, b) => b.observedAt - a.observedAt).slice(0, most);
    parts.nextRound();
    const cards = newest.map((each) => parts.get(each.id, () => requestCard(each, () => {})));
    if (cards.some((card, at) => card !== list.children[at])) cards.forEach(holdAnswers);
    arrange(list, cards);
    own.hidden = !newest.length;
    more.hidden = standing.length <= most;
    more.textContent = `${standing.length - most} more`;
  });
  period.addEventListener("change", load);
  host.watch(signal, load);
  return own;
}
