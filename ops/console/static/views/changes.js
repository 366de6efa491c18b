// What a session has changed, file by file: in all of its turns, or in one.

import { call } from "../lib/connection.js";
import { arrange, fill, h, Parts, redraw } from "../lib/dom.js";
import { messageOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { filesOfDiff } from "../lib/patches.js";
import { Rich } from "../lib/rendering.js";
import { every, paced } from "../lib/timing.js";
import { isAtWork } from "../lib/tree.js";
import { Review } from "./review.js";
import { isWhole, rewindButton } from "./rewind.js";
import { button, choice, facts, fold, lineCounts } from "./widgets.js";

/** @import { Checkpoint, Session } from "protocol" */

const UNFOLDED_FILES = 20;
const UNFOLDED_CHARS = 20_000;
const MAX_FILES = 2000;
const PROMPT_CHARS = 60;
const WHILE_AT_WORK_MS = 2000;

/** @param {Checkpoint} checkpoint */
function labelOf({ turn, turnId, prompt, rewoundTo }) {
  if (turn === 0) return "The start";
  if (rewoundTo !== null) return `${turn}: rewound to ${rewoundTo}`;
  if (!turnId) return `${turn}: before a rewind`;
  const start =
    prompt && prompt.length > PROMPT_CHARS ? `${prompt.slice(0, PROMPT_CHARS)}…` : prompt;
  return start ? `Turn ${turn}: ${start}` : `Turn ${turn}`;
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function changes({ sessionId }, signal) {
  const [summary, list] = [h("div", "tally", "Reading the changes…"), h("div", "stack")];
  /** @type {Parts<HTMLElement>} */
  const parts = new Parts();
  const review = new Review(sessionId);
  const [picker, action] = [h("div", "turns"), h("div")];
  /** @type {number | null} */
  let turn = null;
  /** @param {readonly Checkpoint[]} checkpoints */
  const offer = (checkpoints) => {
    /** @type {[string, string][]} */
    const options = checkpoints.map((each) => [String(each.turn), labelOf(each)]);
    redraw(picker, JSON.stringify(options), () => {
      const own = choice([["", "All turns"], ...options], String(turn ?? ""), {
        "aria-label": "Turn",
      });
      own.addEventListener("change", () => {
        turn = own.value ? Number(own.value) : null;
        show();
      });
      return options.length > 0 && own;
    });
    const usable = checkpoints.some((each) => each.turn === turn && isWhole(each)) ? turn : null;
    redraw(action, String(usable), () => usable !== null && rewindButton(sessionId, () => usable));
  };
  const load = async () => {
    const wanted = turn;
    offer((await call("agentSession.checkpoints", { sessionId })).checkpoints);
    const found = await call("agentSession.compare", { sessionId, turn: wanted });
    if (wanted !== turn) return;
    const { diff, source, truncated, missing = [] } = found;
    const files = filesOfDiff(diff);
    const notes = [
      source === "journal" && "This is no git repository, so only the agent's own edits are known.",
      (truncated || files.length > MAX_FILES) && "There is more than can be shown.",
      ...missing.map(({ path, reason }) => `${path} is left out. ${reason}`),
    ];
    const count = `${files.length} ${files.length === 1 ? "file" : "files"}`;
    fill(
      summary,
      files.length
        ? facts(count, lineCounts(files), notes)
        : facts(turn === null ? "Nothing has changed yet." : "Nothing changed.", notes),
    );
    parts.nextRound();
    const shown = files.slice(0, MAX_FILES).map((file, at) => {
      const heading = [h("code", "gist", file.path), h("small", "", file.note), lineCounts([file])];
      const open = at < UNFOLDED_FILES && file.hunks.length < UNFOLDED_CHARS;
      const make = () =>
        fold(
          heading,
          () => review.around(file.path, new Rich("diff", file.hunks, file.path).element),
          {
            class: "file",
            open,
          },
        );
      return parts.get(JSON.stringify([at, file]), make);
    });
    arrange(list, shown);
  };
  const show = () =>
    load().catch((error) => {
      fill(summary, h("p", "trouble", messageOf(error)));
      arrange(list, []);
    });
  const refresh = paced(1000, () => signal.aborted || show());
  every(WHILE_AT_WORK_MS, signal, () => {
    const session = host.session(sessionId);
    if (turn === null && session && isAtWork(session) && !document.hidden) refresh();
  });
  let loadedFor = "";
  host.watch(signal, () => {
    const now = JSON.stringify(host.session(sessionId)?.status);
    if (now !== loadedFor) refresh();
    loadedFor = now;
  });
  const page = h(
    "div",
    "scroll",
    h(
      "div",
      "page wide",
      h("div", "bar changes", picker, summary, action, button("Refresh", show)),
      list,
    ),
  );
  return [page, review.bar(signal)];
}
