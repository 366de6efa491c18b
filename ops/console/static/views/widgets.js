// Small parts that several views use.

import { fill, h } from "../lib/dom.js";
import { compact, messageOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { costInWords } from "../lib/money.js";
import { countLines } from "../lib/patches.js";

/** @import { Session } from "protocol" */
/** @import { Attributes, Child } from "../lib/dom.js" */
/** @import { FileChange } from "../lib/patches.js" */

const TOAST_MS = 8000;
const MAX_TOASTS = 3;

export const toasts = h("div", { class: "toasts", role: "status" });

/**
 * @param {Child | Child[]} content
 * @param {"bad" | "quiet"} tone Bad news stays until it is dismissed.
 */
export function toast(content, tone = "quiet") {
  const dismiss = h("button", { class: "bare", "aria-label": "Dismiss" }, "×");
  /** @type {HTMLElement} */
  const own = h(
    "div",
    { class: `toast ${tone}`, onclick: () => own.remove() },
    h("div", "", content),
    dismiss,
  );
  toasts.append(own);
  while (toasts.children.length > MAX_TOASTS) toasts.firstElementChild?.remove();
  if (tone !== "bad") setTimeout(() => own.remove(), TOAST_MS);
}

/** @param {unknown} error */
export const complain = (error) => toast(messageOf(error), "bad");

/**
 * Runs `work` unless `control` is still busy with the last. It stays focusable meanwhile.
 * @param {Element} control
 * @param {() => unknown} work
 * @param {(error: unknown) => void} failed
 */
export async function busy(control, work, failed = complain) {
  if (control.closest("[aria-disabled=true]")) return;
  control.setAttribute("aria-disabled", "true");
  try {
    await work();
  } catch (error) {
    failed(error);
  } finally {
    control.removeAttribute("aria-disabled");
  }
}

/**
 * @param {Child | Child[]} label
 * @param {() => unknown} work
 * @param {Attributes} attributes
 */
export function button(label, work, attributes = {}) {
  const own = h("button", { type: "button", ...attributes }, label);
  own.addEventListener("click", () => busy(own, work));
  return own;
}

/**
 * The browser's own check would also stop at a field that is out of use, and could not say so.
 * @param {HTMLFormElement} own
 */
function isValid(own) {
  const wrong = /** @type {NodeListOf<HTMLInputElement>} */ (own.querySelectorAll(":invalid"));
  const first = [...wrong].find((each) => !each.closest("[hidden]"));
  first?.closest("details")?.setAttribute("open", "");
  return first?.reportValidity() ?? true;
}

/**
 * What goes wrong is shown in the form, which keeps what was typed.
 * @param {string} action
 * @param {() => unknown} work
 * @param {Child[]} fields
 * @param {Child[]} otherActions
 */
export function form(action, work, fields, otherActions = []) {
  const submit = h("button", { class: "primary", type: "submit" }, action);
  const trouble = h("p", { class: "trouble", role: "alert" });
  const own = h("form", "fields", fields, trouble, h("div", "actions", submit, otherActions));
  own.noValidate = true;
  own.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(trouble);
    if (!isValid(own)) return;
    busy(submit, work, (error) => fill(trouble, messageOf(error)));
  });
  return own;
}

/**
 * @param {string} title
 * @param {string} action
 * @param {() => unknown} work
 * @param {Child[]} fields
 */
export function ask(title, action, work, ...fields) {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() });
  const finish = async () => {
    await work();
    dialog.close();
  };
  fill(
    dialog,
    h("h2", "", title),
    form(action, finish, fields, [button("Cancel", () => dialog.close())]),
  );
  document.body.append(dialog);
  dialog.showModal();
}

let hintsMade = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = `field-${++hintsMade}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const below = hint && h("small", { id: `${control.id}-hint` }, hint);
  return h("div", "field", h("label", { for: control.id }, label), control, below);
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string | null | undefined} chosen
 * @param {Attributes} attributes
 */
export function choice(options, chosen, attributes = {}) {
  const listed = options.map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label),
  );
  return h("select", attributes, listed);
}

/**
 * Its content is made when it is first opened.
 * @param {Child[]} summary
 * @param {() => Child | Child[]} content
 * @param {Attributes} attributes
 */
export function fold(summary, content, attributes = {}) {
  const own = h("details", attributes, h("summary", "", summary));
  const make = () => own.open && own.children.length === 1 && own.append(h("div", "", content()));
  own.addEventListener("toggle", make);
  make();
  return own;
}

/** @param {string} sessionId */
export const addressOf = (sessionId) => `#/s/${encodeURIComponent(sessionId)}`;

/** @param {Session} session */
export function statusLabel(session) {
  const { words, tone } = host.statusOf(session);
  return h("span", `status ${tone}`, words);
}

/** @param {Session} session */
export function spending({ context, totalTokens, cost }) {
  const share = context?.tokensMax
    ? Math.round((100 * context.tokensUsed) / context.tokensMax)
    : null;
  return [
    share !== null && `${share || "<1"}% context`,
    totalTokens ? `${compact(totalTokens)} tokens` : null,
    costInWords(cost),
  ];
}

/** @param {(Child | Child[])[]} parts */
export function facts(...parts) {
  return h(
    "span",
    "facts",
    parts
      .flat()
      .filter(Boolean)
      .map((part) => h("span", "", part)),
  );
}

/**
 * @param {number} added
 * @param {number} removed
 */
export const counted = (added, removed) =>
  h("span", "counts", h("span", "plus", `+${added}`), " ", h("span", "minus", `−${removed}`));

/** @param {FileChange[]} files */
export function lineCounts(files) {
  const { added, removed } = countLines(files);
  return counted(added, removed);
}
