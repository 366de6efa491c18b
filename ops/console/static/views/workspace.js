// A session's directory: asking for a worktree and its set-up, and moving elsewhere.

import { h } from "../lib/dom.js";
import { can } from "../lib/level.js";
import { mutate } from "../lib/mutations.js";
import { ask, field } from "./widgets.js";

/** @param {string} placeholder */
export const plainInput = (placeholder) =>
  h("input", { placeholder, autocapitalize: "off", spellcheck: "false" });

/** @param {boolean} isWanted */
export function worktreeFields(isWanted) {
  const wanted = h("input", { type: "checkbox", checked: isWanted });
  const [base, branch] = [plainInput("The last commit"), plainInput("moorage/…")];
  const setup = plainInput("That in moorage.toml");
  const more = h(
    "div",
    { class: "fields", hidden: !isWanted },
    h("div", "side-by-side", field("Start from", base), field("New branch", branch)),
    can("console") && field("Set-up command", setup, "It runs before the agent starts."),
  );
  wanted.addEventListener("change", () => {
    more.hidden = !wanted.checked;
  });
  /** @param {HTMLInputElement} input */
  const given = (input) => (wanted.checked && input.value.trim()) || undefined;
  return {
    isWanted: () => wanted.checked,
    /** @param {boolean} isNeeded */
    require(isNeeded) {
      wanted.checked ||= isNeeded;
      wanted.disabled = isNeeded;
      more.hidden = !wanted.checked;
    },
    elements: [h("label", "tick", wanted, "Work in a git worktree and branch of its own"), more],
    /** @param {boolean} isClone It has a folder of its own already. */
    read(isClone) {
      if (isClone && (given(base) || given(branch))) {
        throw new Error("A clone starts on its default branch. Leave the two names empty.");
      }
      const newWorktree = wanted.checked && !isClone;
      return { newWorktree, base: given(base), branch: given(branch), setup: given(setup) };
    },
  };
}

/** @param {string} sessionId */
export function moveSession(sessionId) {
  const folder = plainInput("/srv/shop");
  const move = () => {
    const cwd = folder.value.trim();
    if (!cwd.startsWith("/")) throw new Error("Give the folder's whole path. Start it with a /.");
    return mutate("agentSession.move", sessionId, { cwd });
  };
  const hint = "The conversation goes on there. No files are moved.";
  ask("Move to another folder", "Move", move, field("Folder", folder, hint));
}
