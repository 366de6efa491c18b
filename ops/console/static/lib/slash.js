// The commands that a person can type after a slash: Moorage's own, and then the agent's.

import { call } from "./connection.js";
import { host } from "./host.js";
import { can } from "./level.js";
import { mutate } from "./mutations.js";
import { send } from "./unsent.js";

/** @import { AgentCommand } from "protocol" */

/** @type {AgentCommand[]} */
const OWN = [
  {
    name: "plan",
    description: "Change nothing until you approve a plan; again, to leave that",
    hint: "[task]",
  },
  { name: "compact", description: "Have the agent summarize its context" },
  { name: "clear", description: "Give the agent an empty context" },
];

/** @param {string} sessionId */
export async function offered(sessionId) {
  if (!can("console")) return OWN;
  return [...OWN, ...(await call("agentSession.commands", { sessionId })).commands];
}

/**
 * @param {string} sessionId
 * @param {boolean} planning
 */
export const setPlanning = (sessionId, planning) =>
  mutate("agentSession.setPlanning", sessionId, { planning });

/**
 * False if the text names no command, as a path does, and so is a message.
 * @param {string} sessionId
 * @param {string} text
 */
export async function runCommand(sessionId, text) {
  const [, name, rest] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
  if (!name || !(await offered(sessionId)).some((each) => each.name === name)) return false;
  if (name === "plan") {
    await setPlanning(sessionId, Boolean(rest) || !host.session(sessionId)?.isPlanning);
    if (rest) send(sessionId, [{ type: "text", text: rest }]);
  } else if (name === "compact" || name === "clear") {
    const { value } = await mutate("agentSession.conversationCommand", sessionId, {
      command: name,
    });
    if (value?.error) throw new Error(value.error);
  } else await mutate("agentSession.runCommand", sessionId, { name, arguments: rest });
  return true;
}
