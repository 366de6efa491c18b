// Setting a cap on spending.

import { call } from "../lib/connection.js";
import { h } from "../lib/dom.js";
import { can } from "../lib/level.js";
import { capInWords, costInWords, dollars } from "../lib/money.js";
import { mutate } from "../lib/mutations.js";
import { ask, button, field } from "./widgets.js";

/** @import { Halt } from "protocol" */

/**
 * @param {string} hint
 * @param {number} [usd]
 */
export function capField(hint, usd) {
  const amount = h("input", { inputmode: "decimal", placeholder: "None", value: usd });
  const read = () => {
    const typed = amount.value.trim();
    if (!typed) return null;
    const found = /^\$? ?(\d{1,6}(\.\d*)?|\.\d+)$/.exec(typed);
    if (!found) throw new Error("Write the cap in dollars, such as 5 or 0.50, or leave it empty.");
    return Number(found[1]);
  };
  return { element: field("Cap in dollars", amount, hint), read };
}

/** @param {string} sessionId */
export async function editCap(sessionId) {
  const { cost, caps } = await call("agentSession.spending", { sessionId });
  const own = caps.filter(({ scope }) => scope !== "day");
  const cap = own.find(({ usd, spentUsd }) => spentUsd >= usd) ?? own.at(0);
  const scope = cap?.scope === "batch" ? "batch" : "session";
  const whose = scope === "batch" ? "all tasks of its batch" : "it, its threads and its reviewers";
  const { element, read } = capField(`The most that ${whose} may cost together.`, cap?.usd);
  const spent = cap
    ? `${dollars(cap.spentUsd)} of ${capInWords(cap)} is spent.`
    : `So far: ${costInWords(cost) ?? "nothing"}.`;
  const save = () => mutate("agentSession.setCap", sessionId, { usd: read() ?? "none", scope });
  ask("Cap the cost", "Save", save, h("p", "", spent), element);
}

/**
 * @param {string} sessionId
 * @param {Halt} halt
 */
export const raiseButton = (sessionId, { cap, unpricedModel }) =>
  can("console") &&
  cap.scope !== "day" &&
  !unpricedModel &&
  button("Raise the cap", () => editCap(sessionId));
