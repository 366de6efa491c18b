// Completing a command after a leading slash, and a file after an @.

import { call } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { offered } from "../lib/slash.js";
import { paced } from "../lib/timing.js";

/** @typedef {{ word: string, about: string, from: number }} Suggestion */

const PAUSE_MS = 120;

/**
 * @param {string} sessionId
 * @param {string} before The text up to the caret.
 * @returns {Promise<Suggestion[]>}
 */
async function suggest(sessionId, before) {
  const [command, file] = [/^\/([^\s/]*)$/.exec(before), /(?<!\S)@(\S{0,1024})$/.exec(before)];
  if (command) {
    const found = (await offered(sessionId)).filter(({ name }) => name.includes(command[1]));
    found.sort(
      (a, b) => Number(b.name.startsWith(command[1])) - Number(a.name.startsWith(command[1])),
    );
    return found.map(({ name, hint = "", description = "" }) => ({
      word: `/${name}`,
      about: `${hint} ${description}`,
      from: 0,
    }));
  }
  if (!file) return [];
  const { paths } = await call("agentSession.findFiles", { sessionId, query: file[1] });
  const words = paths.map((path) => (path.includes(" ") ? `@"${path}"` : `@${path}`));
  return words.map((word) => ({ word, about: "", from: file.index }));
}

/**
 * @param {string} sessionId
 * @param {HTMLTextAreaElement} text
 */
export function suggestions(sessionId, text) {
  const element = h("div", { class: "suggestions", role: "listbox", id: "suggestions" });
  element.ariaLabel = "Suggestions";
  text.setAttribute("aria-controls", element.id);
  /** @type {Suggestion[]} */
  let found = [];
  let [chosen, foundFor] = [0, ""];
  const before = () => text.value.slice(0, text.selectionStart);

  /** @param {Suggestion[]} now */
  function show(now, at = 0) {
    [found, chosen, foundFor] = [now, at, before()];
    const options = found.map((each, place) =>
      h(
        "div",
        {
          role: "option",
          id: `suggestion-${place}`,
          "aria-selected": String(place === chosen),
          onmousedown: (event) => event.preventDefault(), // the field keeps the focus
          onclick: () => take(each),
        },
        h("code", "", each.word),
        h("small", "", each.about),
      ),
    );
    fill(element, options);
    element.hidden = !options.length;
    options[chosen]?.scrollIntoView({ block: "nearest" });
    if (options.length) text.setAttribute("aria-activedescendant", options[chosen].id);
    else text.removeAttribute("aria-activedescendant");
  }

  /** @param {Suggestion} own */
  function take({ word, from }) {
    text.setRangeText(`${word} `, from, text.selectionStart, "end");
    text.dispatchEvent(new Event("input"));
    show([]);
  }

  const load = paced(PAUSE_MS, async () => {
    const asked = before();
    const now = await suggest(sessionId, asked).catch(() => []);
    if (asked === before()) show(document.activeElement === text ? now : []);
  });
  text.addEventListener("input", load);
  text.addEventListener("blur", () => show([]));
  show([]);

  /**
   * Whether the key was for the list. Enter sends a word that is whole already.
   * @param {KeyboardEvent} event
   */
  function takesKey({ key, shiftKey, isComposing }) {
    if (!found.length || foundFor !== before() || shiftKey || isComposing) return false;
    const step = { ArrowDown: 1, ArrowUp: found.length - 1 }[key];
    const isWhole = foundFor.endsWith(found[chosen].word);
    if (step !== undefined) show(found, (chosen + step) % found.length);
    else if (key === "Escape") show([]);
    else if (key === "Tab" || (key === "Enter" && !isWhole)) take(found[chosen]);
    else return false;
    return true;
  }
  return { element, takesKey };
}
