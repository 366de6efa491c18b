// Sending the answer to one request, and saying which answer took effect.

import { link, openSocket } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { messageOf } from "../lib/format.js";
import { toast } from "./widgets.js";

/** @typedef {{ label: string, send: () => Promise<unknown> }} Answer */

export class Answering {
  note = h("p", { class: "note needs", role: "status" });
  /** @type {Answer | null} */
  #last = null;
  #about;

  /** @param {string} about The request, in a few words. */
  constructor(about) {
    this.#about = about;
  }

  /**
   * While the host cannot be reached, a later answer takes the place of an earlier one.
   * @param {Answer} answer
   */
  async give(answer) {
    this.#last = answer;
    if (link.state === "open") return this.#send(answer);
    const words = `“${answer.label}” is sent when the host is back, if this page is still open.`;
    fill(this.note, `${words} Until then you can choose another answer.`);
    openSocket()
      .then(async () => {
        if (this.#last !== answer) return;
        await this.#send(answer);
        toast(`“${answer.label}” took effect: ${this.#about}`);
      })
      .catch((error) => toast(messageOf(error), "bad"));
  }

  /** @param {Answer} answer */
  async #send({ label, send }) {
    fill(this.note, `Sending “${label}”…`);
    try {
      await send();
    } catch (error) {
      throw new Error(`“${label}” did not take effect: ${this.#about}. ${messageOf(error)}`);
    } finally {
      fill(this.note);
    }
  }
}
