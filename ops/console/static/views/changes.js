// What a session has changed, file by file.

import { call } from "../lib/connection.js";
import { arrange, fill, h, Parts } from "../lib/dom.js";
import { messageOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { filesOfDiff } from "../lib/patches.js";
import { Rich } from "../lib/rendering.js";
import { paced } from "../lib/timing.js";
import { button, facts, fold, lineCounts } from "./widgets.js";

/** @import { Session } from "protocol" */

const UNFOLDED_FILES = 20;
const UNFOLDED_CHARS = 20_000;
const MAX_FILES = 2000;

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function changes({ sessionId }, signal) {
  const [summary, list] = [h("div", "", "Reading the changes…"), h("div", "stack")];
  /** @type {Parts<HTMLElement>} */
  const parts = new Parts();
  const load = async () => {
    const { diff, source, truncated } = await call("agentSession.diff", { sessionId });
    const files = filesOfDiff(diff);
    const notes = [
      source === "journal" && "This is no git repository, so only the agent's own edits are known.",
      (truncated || files.length > MAX_FILES) && "There is more than can be shown.",
    ];
    const count = `${files.length} ${files.length === 1 ? "file" : "files"}`;
    fill(
      summary,
      files.length
        ? facts(count, lineCounts(files), notes)
        : facts("Nothing has changed yet.", notes),
    );
    parts.nextRound();
    const shown = files.slice(0, MAX_FILES).map((file, at) => {
      const heading = [h("code", "gist", file.path), h("small", "", file.note), lineCounts([file])];
      const open = at < UNFOLDED_FILES && file.hunks.length < UNFOLDED_CHARS;
      const make = () =>
        fold(heading, () => new Rich("diff", file.hunks, file.path).element, {
          class: "file",
          open,
        });
      return parts.get(JSON.stringify([at, file]), make);
    });
    arrange(list, shown);
  };
  const refresh = paced(
    1000,
    () =>
      signal.aborted || load().catch((error) => fill(summary, h("p", "trouble", messageOf(error)))),
  );
  let loadedFor = "";
  host.watch(signal, () => {
    const now = JSON.stringify(host.session(sessionId)?.status);
    if (now !== loadedFor) refresh();
    loadedFor = now;
  });
  return h(
    "div",
    "scroll",
    h("div", "page wide", h("div", "bar", summary, button("Refresh", load)), list),
  );
}
