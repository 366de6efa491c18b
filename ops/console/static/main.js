// Signs in, and shows the page that the address names.

import { link, stayConnected } from "./lib/connection.js";
import { fill, h, isShortcut } from "./lib/dom.js";
import { host } from "./lib/host.js";
import { wakeRenderer } from "./lib/rendering.js";
import { resumeSending } from "./lib/unsent.js";
import { watchForNotices } from "./views/alerts.js";
import { frame, showSignIn } from "./views/frame.js";
import { inboxPage } from "./views/inbox.js";
import { newPage } from "./views/new.js";
import { searchPage } from "./views/search.js";
import { sessionPage } from "./views/session.js";
import { sessionList } from "./views/sessions.js";
import { applyTheme, settingsPage } from "./views/settings.js";
import { triggersPage } from "./views/triggers.js";
import { usagePage } from "./views/usage.js";
import { addressOf, complain } from "./views/widgets.js";

const signedIn = new AbortController();
const main = h("main", { tabindex: -1 });
let page = new AbortController();

/** The one-time code leaves the address, and with it the history, before anything else happens. */
function takeInvitation() {
  if (!location.hash.startsWith("#code=")) return null;
  const given = new URLSearchParams(location.hash.slice(1));
  const session = given.get("session");
  history.replaceState(null, "", session ? addressOf(session) : "#/");
  return { code: given.get("code") ?? "" };
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/**
 * @param {string[]} route
 * @param {AbortSignal} signal
 */
function pageAt([place, ...rest], signal) {
  if (place === "s" && rest.length) return sessionPage(rest, signal);
  if (place === "sessions")
    return h("div", "scroll", h("h1", "unseen", "Sessions"), sessionList(signal));
  if (place === "new") return newPage();
  if (place === "triggers") return triggersPage(signal);
  if (place === "usage") return usagePage(signal);
  if (place === "search") return searchPage(rest[0] ?? "", signal);
  return place === "settings" ? settingsPage() : inboxPage(signal);
}

function show() {
  if (location.hash.startsWith("#code=")) return location.reload();
  if (!host.isKnown || signedIn.signal.aborted) return;
  document.querySelector("dialog")?.close();
  page.abort();
  page = new AbortController();
  const route = location.hash.split("/").slice(1).map(decoded);
  fill(main, pageAt(route, page.signal));
  const wanted = main.querySelector("[data-focus]");
  (wanted instanceof HTMLElement ? wanted : main).focus();
}

/** @param {KeyboardEvent} event */
function pressed(event) {
  // With nothing focused that scrolls, the keys that scroll are for the page's content.
  const isAtRest = [main, document.body].some((each) => each === document.activeElement);
  if (isAtRest && /^(Page|Arrow|Home|End| $)/.test(event.key)) {
    const content = main.querySelector(".scroll");
    if (content instanceof HTMLElement) {
      content.tabIndex = content.hasAttribute("tabindex") ? content.tabIndex : -1;
      content.focus();
    }
  }
  const keyed = /** @type {NodeListOf<HTMLElement>} */ (
    document.querySelectorAll("a[data-key], textarea[data-key]")
  );
  const control = isShortcut(event) && [...keyed].find((each) => each.dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
}

const invitation = takeInvitation();
applyTheme();
fill(document.body, frame(main, signedIn.signal));
addEventListener("hashchange", show);
addEventListener("keydown", pressed);
host.addEventListener("change", show, { once: true });
host.start(signedIn.signal).catch(complain);
watchForNotices(signedIn.signal);
resumeSending();
wakeRenderer();
await stayConnected(invitation);
signedIn.abort();
page.abort();
showSignIn(invitation !== null && !link.browserId);
