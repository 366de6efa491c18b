// What surrounds every page: the navigation, the sessions, and the state of the connection.

import { link } from "../lib/connection.js";
import { fill, h, icon, redraw } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { can } from "../lib/level.js";
import { sessionList } from "./sessions.js";
import { toasts } from "./widgets.js";

const PLACES = /** @type {const} */ ([
  ["", "Inbox", "inbox", "i"],
  ["sessions", "Sessions", "sessions", null],
  ["new", "New", "plus", "c"],
  ["triggers", "Schedules", "clock", null],
  ["usage", "Usage", "chart", null],
  ["search", "Search", "search", "/"],
  ["settings", "Settings", "settings", "?"],
]);

const brand = () => h("div", "brand", h("img", { src: "icon.svg", alt: "" }), "Moorage");

/**
 * @param {HTMLElement} main
 * @param {AbortSignal} signal
 */
export function frame(main, signal) {
  const count = h("span", "count");
  const links = PLACES.map(([place, label, picture, key]) =>
    h(
      "a",
      { href: `#/${place}`, "data-place": place, "data-key": key },
      icon(picture),
      label,
      !place && count,
    ),
  );
  const mark = () => {
    const place = location.hash.split("/")[1] ?? "";
    for (const each of links) each.ariaCurrent = each.dataset.place === place ? "page" : null;
  };
  addEventListener("hashchange", mark, { signal });
  mark();
  host.watch(signal, () => {
    const { length } = host.waiting;
    redraw(count, length, () => length > 0 && length);
    document.title = `${length ? `(${length}) ` : ""}Moorage`;
  });
  link.addEventListener(
    "change",
    () => {
      for (const each of links) each.hidden = each.dataset.place === "new" && !can("run");
    },
    { signal },
  );
  const banner = h("div", { role: "alert" });
  const lost =
    "The host cannot be reached. Its agents work on, and this page catches up when it is back.";
  const warn = () => {
    const texts = link.state === "lost" ? [lost] : host.troubles.map((each) => each.text);
    redraw(banner, texts.join("\n"), () => texts.map((text) => h("p", "banner", text)));
  };
  link.addEventListener("change", warn, { signal });
  host.watch(signal, warn);
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content");
  const nav = h("nav", { class: "places", "aria-label": "Pages" }, links);
  const side = h("aside", "side", skip, brand(), nav, sessionList(signal));
  return [banner, h("div", "frame", side, main), toasts];
}

/** @param {boolean} hadCode */
export function showSignIn(hadCode) {
  const why = hadCode ? "That link has been used, or is over 10 minutes old. " : "";
  const card = h(
    "div",
    "card stack",
    brand(),
    h("h1", "", "Sign this browser in"),
    h("p", "", `${why}On the machine where Moorage runs, type:`),
    h("pre", "code", "moorage open"),
    h("p", "", "It prints a link that works once, and its QR code for a phone."),
  );
  document.title = "Moorage";
  fill(document.body, h("main", "sign-in", card));
}
