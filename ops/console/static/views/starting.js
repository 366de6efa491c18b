// Seeing a Start through, also when its page is left or loaded again meanwhile.

import { h } from "../lib/dom.js";
import { messageOf } from "../lib/format.js";
import { keep, recall } from "../lib/kept.js";
import { newOperationId, newSessionId } from "../lib/mutations.js";
import { addressOf, toast } from "./widgets.js";

/** @type {Promise<unknown> | null} */
let underWay = null;

/** A form that is made before this ends would offer the same task again. */
export const startUnderWay = () => underWay;

/**
 * Until a Start has gone through, another try at the same makes no second session.
 * @template Result
 * @param {unknown} what
 * @param {(ids: { operationId: string, sessionId: string }) => Promise<Result>} make
 */
export async function madeOnce(what, make) {
  const [kept, of] = [recall("starting"), JSON.stringify(what)];
  const ids =
    kept?.of === of ? kept : { of, operationId: newOperationId(), sessionId: newSessionId() };
  keep("starting", ids);
  try {
    return await make(ids);
  } catch (error) {
    keep("starting", null); // the host would give the same refusal again
    throw error;
  }
}

/**
 * @param {HTMLElement} form
 * @param {() => Promise<string>} start It gives the session's id.
 */
export async function seeThrough(form, start) {
  const started = start();
  underWay = started.catch(() => {});
  try {
    const href = addressOf(await started);
    keep("starting", null);
    if (form.isConnected) location.hash = href;
    else toast(["Your session has started. ", h("a", { href }, "Open it")]);
  } catch (error) {
    if (form.isConnected) throw error;
    const back = h("a", { href: "#/new" }, "Back to its task");
    toast([`Your session did not start. ${messageOf(error)} `, back], "bad");
  } finally {
    underWay = null;
  }
}
