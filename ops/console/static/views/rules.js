// Approval rules: the one that decided, and adding one for what is being asked.

import { call } from "../lib/connection.js";
import { h } from "../lib/dom.js";
import { ask, toast } from "./widgets.js";

/** @import { Approval, Rule } from "protocol" */

const HEADINGS = {
  allow: "Allowed by a rule",
  deny: "Denied by a rule",
  ask: "A rule leaves this to a person",
};

/** @param {Rule} rule */
function ruleView({ command, path, host, tool, reason, source }) {
  const [key, value] = Object.entries({ command, path, host, tool }).find(([, each]) => each) ?? [];
  return h(
    "p",
    "",
    h("code", "", `${key} = ${JSON.stringify(value)}`),
    source && h("small", "", ` · ${source}`),
    reason && ` ${reason}`,
  );
}

/** @param {string} text In which backticks stand around code. */
const sentence = (text) =>
  h(
    "p",
    "",
    text.split("`").map((part, at) => (at % 2 ? h("code", "", part) : part)),
  );

/** @param {Approval} body */
export function rulingView({ ruling }) {
  if (!ruling) return null;
  const heading = h("b", "", HEADINGS[ruling.decision]);
  return h("div", `verdict ${ruling.decision}`, heading, ruling.rules.map(ruleView));
}

/**
 * Shows the rules that would allow an approval from now on, and adds them if the user agrees.
 * @param {string} sessionId
 * @param {string} itemId
 * @param {() => unknown} allow Answers the approval itself.
 */
export async function offerRules(sessionId, itemId, allow) {
  const { rules, toml, cautions, why } = await call("rules.offer", { sessionId, itemId });
  const notes = cautions.map(sentence);
  if (!rules.length) return toast([sentence(`No rule is added. ${why}`), ...notes], "bad");
  const add = async () => {
    await call("rules.add", { sessionId, itemId, rules });
    await allow();
  };
  ask(
    "Always in this project",
    `Add the ${rules.length > 1 ? "rules" : "rule"} and allow`,
    add,
    sentence("This goes into `rules.toml`, and holds for every agent:"),
    h("pre", "offered", toml),
    h("div", "verdict", notes),
  );
}
