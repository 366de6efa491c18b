// Building the page. Every string that passes through here becomes text, never markup.

import { printable } from "./format.js";

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @param {(Child | Child[])[]} children */
function nodes(children) {
  return children.flat().flatMap((child) => {
    if (child === false || child === null || child === undefined || child === "") return [];
    return [child instanceof Node ? child : document.createTextNode(printable(String(child)))];
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string stands for the classes.
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = "", ...children) {
  const element = document.createElement(tag);
  const given = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(given)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Moves only what is out of place, so that focus and selections last.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const focused = document.activeElement;
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills `parent` anew only if `facts` differ from the last time.
 * @param {Element} parent
 * @param {unknown} facts
 * @param {() => Child | Child[]} draw
 */
export function redraw(parent, facts, draw) {
  const now = JSON.stringify(facts);
  if (drawnFrom.get(parent) === now) return;
  drawnFrom.set(parent, now);
  const controls = () => [...parent.querySelectorAll("a, button, select, summary")];
  const focusedAt = document.activeElement ? controls().indexOf(document.activeElement) : -1;
  fill(parent, draw());
  const successor = controls()[Math.min(focusedAt, controls().length - 1)];
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * One part for each key, kept for as long as each round asks for it.
 * @template Part
 */
export class Parts {
  /** @type {Map<string | number, Part>} */
  #last = new Map();
  /** @type {Map<string | number, Part>} */
  #current = new Map();

  nextRound() {
    this.#last = this.#current;
    this.#current = new Map();
  }

  /**
   * @param {string | number} key
   * @param {() => Part} make
   */
  get(key, make) {
    const part = this.#current.get(key) ?? this.#last.get(key) ?? make();
    this.#current.set(key, part);
    return part;
  }
}

const ICONS = {
  inbox: "M4 13l2-8h12l2 8v6H4zM4 13h5l1 2h4l1-2h5",
  sessions: "M5 6h14M9 12h10M9 18h10M5 10v8M5 12h1M5 18h1",
  plus: "M12 5v14M5 12h14",
  search: "M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM15.5 15.5L20 20",
  settings: "M4 8h9M17 8h3M4 16h3M11 16h9M15 5v6M9 13v6",
  clock: "M12 4a8 8 0 100 16 8 8 0 000-16zM12 8v4l3 2",
  chart: "M6 19v-7M12 19V5M18 19v-10",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.1",
  more: "M5 12h.5M11.8 12h.5M18.5 12h.5",
  back: "M14 6l-6 6 6 6",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("d", ICONS[name]);
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon ${name}-icon`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(path);
  return svg;
}

/**
 * Whether a key press is meant as a shortcut, and not for a field, a dialog or the browser.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
  const taken = event.target instanceof Element && event.target.closest("input, textarea, select");
  const modified = event.ctrlKey || event.metaKey || event.altKey || event.repeat;
  return !(taken || modified || document.querySelector("dialog[open]"));
}
