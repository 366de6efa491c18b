// Money and caps in words.

/** @import { Cap, Cost, Halt } from "protocol" */

const WHOSE = { session: "its cap", batch: "its batch's cap", day: "the daily cap" };

/**
 * Small amounts keep their digits, so that none reads as free.
 * @param {number} usd
 */
export function dollars(usd) {
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: usd < 1 ? 4 : 2 };
  return `$${usd.toLocaleString("en", digits)}`;
}

/** @param {Cost | null | undefined} cost */
export function costInWords(cost) {
  if (!cost || !(cost.tokens || cost.usd)) return null;
  if (cost.unpricedTokens === cost.tokens && !cost.usd) return "unpriced";
  const plan = cost.onSubscription ? " at API prices" : "";
  return `${dollars(cost.usd)}${plan}${cost.unpricedTokens ? " + unpriced" : ""}`;
}

/** @param {Cap} cap */
export const capInWords = ({ scope, usd }) => `${WHOSE[scope]} of ${dollars(usd)}`;

/** @param {Halt} halt */
export const needsPerson = ({ cap, unpricedModel }) => cap.scope !== "day" || !!unpricedModel;

/** @param {Halt} halt */
export function whyHalted({ cap, unpricedModel }) {
  if (unpricedModel)
    return `The model ${unpricedModel} has no price, so ${capInWords(cap)} cannot be kept.`;
  const lifts = cap.scope === "day" ? " It goes on tomorrow." : "";
  return `It has reached ${capInWords(cap)}, with ${dollars(cap.spentUsd)} spent.${lifts}`;
}
