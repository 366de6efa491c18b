// Markdown, code and diffs, which the host renders. Until it has, they are shown as plain text.

import { call } from "./connection.js";
import { fill, h } from "./dom.js";
import { speltOut } from "./format.js";
import { paced, pause } from "./timing.js";

/** @import { Source } from "protocol" */

const MAX_TEXT_CHARS = 256 * 1024;
const CHARS_PER_CALL = 128 * 1024;
const TEXTS_PER_CALL = 40;
const REST_MS = 60;

// The page's policy lets no other HTML into it.
const policy = Object(window).trustedTypes?.createPolicy("rendered", {
  createHTML: (/** @type {string} */ html) => html,
});

/** @type {{ source: Source, element: Element, resolve: (html: string | null) => void }[]} */
let asked = [];

/** The latest first, since a conversation is read from its end. */
const work = paced(0, async () => {
  await pause(0);
  for (const each of asked) if (!each.element.isConnected) each.resolve(null);
  asked = asked.filter((each) => each.element.isConnected);
  /** @type {typeof asked} */
  const taken = [];
  for (let chars = 0; asked.length && chars < CHARS_PER_CALL && taken.length < TEXTS_PER_CALL; ) {
    taken.push(...asked.splice(-1));
    chars += taken[taken.length - 1].source.text.length;
  }
  if (!taken.length) return;
  const texts = taken.map((each) => each.source);
  const rendered = await call("text.render", { texts }).catch(() => null);
  for (const [at, each] of taken.entries()) each.resolve(rendered?.html[at] ?? null);
  work();
});

/**
 * @param {Source} source
 * @param {Element} element
 * @returns {Promise<string | null>}
 */
function render(source, element) {
  return new Promise((resolve) => {
    if (source.text.length > MAX_TEXT_CHARS) return resolve(null);
    asked.push({ source, element, resolve });
    work();
  });
}

/** Its process takes a moment to start, which is better spent while the page is being built. */
export function wakeRenderer() {
  call("text.render", { texts: [] }).catch(() => {});
}

export class Rich {
  #text = "";
  #kind;
  #name;

  /**
   * @param {Source["kind"]} kind
   * @param {string} text
   * @param {string} name Of a language or a file.
   */
  constructor(kind, text, name = "") {
    this.#kind = kind;
    this.#name = name.slice(-200);
    this.element = h("div", `rich ${kind}-text`);
    this.set(text);
  }

  /** @param {string} text */
  set(text) {
    if (text === this.#text) return;
    this.#text = text;
    if (!this.element.classList.contains("rendered")) this.#showPlain();
    this.#render();
  }

  #showPlain() {
    this.element.classList.remove("rendered");
    const isProse = this.#kind === "markdown";
    fill(
      this.element,
      isProse ? h("p", "plain", this.#text) : h("pre", "code", speltOut(this.#text)),
    );
  }

  // A long text that keeps growing is rendered less often, so that it leaves room for others.
  #render = paced(REST_MS, async () => {
    const source = { kind: this.#kind, text: this.#text, name: this.#name };
    const html = await render(source, this.element);
    if (html === null) return this.#showPlain();
    this.element.innerHTML = policy?.createHTML(html) ?? html;
    this.element.classList.add("rendered");
    for (const table of this.element.querySelectorAll("table")) table.tabIndex = 0;
    await pause(source.text.length / 100);
  });
}
