// An agent's to-do list, and the sign that it is only planning.

import { h, redraw } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { can } from "../lib/level.js";
import { setPlanning } from "../lib/slash.js";
import { button } from "./widgets.js";

/** @import { Todo } from "protocol" */

const MARKS = { pending: ["☐", "To do"], inProgress: ["→", "Under way"], completed: ["☑", "Done"] };

/** @param {Todo[]} todos */
export function todoList(todos) {
  const rows = todos.map(({ text, status }) => {
    const [mark, words] = MARKS[status];
    return h("li", status, h("span", { role: "img", "aria-label": words }, mark), " ", text);
  });
  return h("ul", "todos", rows);
}

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
export function planBar(sessionId, signal) {
  const [mode, summary, list] = [h("div", "bar"), h("summary"), h("div")];
  const fold = h("details", "", summary, list);
  const own = h("section", { class: "plan", "aria-label": "Plan" }, mode, fold);
  host.watch(signal, () => {
    const { todos = [], isPlanning = false } = host.session(sessionId) ?? {};
    const done = todos.filter(({ status }) => status === "completed").length;
    const now = todos.find(({ status }) => status === "inProgress")?.text;
    mode.hidden = !isPlanning;
    fold.hidden = done === todos.length;
    own.hidden = mode.hidden && fold.hidden;
    redraw(mode, isPlanning, () => [
      h("p", "", h("b", "", "Plan mode. "), "Nothing is changed until you approve its plan."),
      can("run") && button("Leave plan mode", () => setPlanning(sessionId, false)),
    ]);
    redraw(summary, todos, () => [
      h("b", "", `${done} of ${todos.length} done`),
      now && ` · ${now}`,
    ]);
    redraw(list, todos, () => todoList(todos));
  });
  return own;
}
