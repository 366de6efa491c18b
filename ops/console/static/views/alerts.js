// Notifications in the browser. They come from the host's log, so a restart drops none.

import { call } from "../lib/connection.js";
import { h } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { recall } from "../lib/kept.js";
import { every, paced } from "../lib/timing.js";
import { addressOf, toast } from "./widgets.js";

/** @import { Notice } from "protocol" */

const STALL_LOOK_MS = 15_000; // a stall changes no session

export const canNotify = "Notification" in window && isSecureContext;

/** @param {Notice} notice */
function announce({ number, kind, sessionId, title, text }) {
  const address = sessionId ? addressOf(sessionId) : "#/triggers";
  if (
    !document.hasFocus() &&
    canNotify &&
    recall("notify") &&
    Notification.permission === "granted"
  ) {
    try {
      // With its tag, several tabs show it once.
      const own = new Notification(title, {
        body: text,
        tag: `moorage-${number}`,
        icon: "icon.svg",
      });
      own.addEventListener("click", () => {
        focus();
        location.hash = kind === "needs_person" ? "#/" : address;
      });
      return;
    } catch {
      // Phones allow it only to a service worker.
    }
  }
  const isOnShow =
    location.hash.startsWith(address) || (sessionId && ["", "#/"].includes(location.hash));
  if (!isOnShow) toast(h("a", { href: address }, title));
}

/** @param {AbortSignal} signal */
export function watchForNotices(signal) {
  /** @type {number | null} */
  let after = null;
  const look = paced(500, async () => {
    const { notifications, reached } = await call("notifications.list", { after });
    notifications.forEach(announce);
    if (after !== null && reached > after) look();
    after = reached;
  });
  host.watch(signal, look);
  every(STALL_LOOK_MS, signal, look);
}
