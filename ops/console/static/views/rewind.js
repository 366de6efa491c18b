// Going back to the files and the conversation after a turn.

import { call } from "../lib/connection.js";
import { can } from "../lib/level.js";
import { mutate, newSessionId } from "../lib/mutations.js";
import { addressOf, ask, button, choice, field, toast } from "./widgets.js";

/** @import { Checkpoint } from "protocol" */

/** @param {Checkpoint} checkpoint */
export const isWhole = ({ missing }) => missing.every(({ path }) => path !== null);

/**
 * @param {string} sessionId
 * @param {number} to
 */
function askWhere(sessionId, to) {
  const where = choice(
    [
      ["new", "In a new session and worktree"],
      ["here", "In this session and its directory"],
    ],
    "new",
  );
  const rewind = async () => {
    const { value } = await (where.value === "here"
      ? mutate("agentSession.rewindInPlace", sessionId, { to })
      : mutate("agentSession.rewind", newSessionId(), { sourceSessionId: sessionId, to }));
    if (value?.notes?.length) toast(value.notes.join(" "));
    if (value) location.hash = addressOf(value.sessionId);
  };
  const hint = "A new session leaves this one as it is. Here, the present is saved first.";
  ask(
    to ? `Rewind to turn ${to}` : "Rewind to the start",
    "Rewind",
    rewind,
    field("Where", where, hint),
  );
}

/**
 * @param {string} sessionId
 * @param {() => number | Promise<number>} turn
 * @param {string} style
 */
export function rewindButton(sessionId, turn, style = "") {
  const work = async () => askWhere(sessionId, await turn());
  return can("run") && button("Rewind to here", work, { class: style });
}

/**
 * For the end of a turn in the conversation, which knows only the turn's id.
 * @param {string} sessionId
 * @param {string} turnId
 */
export function rewindAfter(sessionId, turnId) {
  const turn = async () => {
    const { checkpoints } = await call("agentSession.checkpoints", { sessionId });
    const own = checkpoints.findLast((each) => each.turnId === turnId);
    if (!own) throw new Error("That turn has no checkpoint.");
    return own.turn;
  };
  return rewindButton(sessionId, turn, "bare rewind");
}
