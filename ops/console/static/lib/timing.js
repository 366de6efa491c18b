// The host's clock, the labels that follow it, and pacing.

import { h } from "./dom.js";
import { duration } from "./format.js";

let hostAheadMs = 0;

export const hostNow = () => Date.now() + hostAheadMs;

/** @param {number} now */
export function setHostClock(now) {
  hostAheadMs = now - Date.now();
}

/** @param {HTMLElement} label */
function tick(label) {
  const ms = hostNow() - Number(label.dataset.since);
  const rough = ms < 60_000 ? "just now" : `${duration(ms).split(" ")[0]} ago`;
  const text = label.dataset.style === "ago" ? rough : duration(ms);
  if (label.textContent !== text) label.textContent = text;
}

/**
 * A label that keeps itself up to date.
 * @param {number} at
 * @param {"ago" | "for"} style
 */
export function since(at, style) {
  const label = h("time", { "data-since": at, "data-style": style });
  label.title = new Date(at).toLocaleString();
  tick(label);
  return label;
}

setInterval(() => {
  if (!document.hidden) for (const label of document.querySelectorAll("time")) tick(label);
}, 1000);

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Calls during a run, or the rest after it, are made up for by one more run.
 * @param {number} restMs
 * @param {() => unknown} work
 */
export function paced(restMs, work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await pause(restMs);
      }
    } finally {
      running = false;
    }
  };
}

/**
 * @param {number} ms
 * @param {AbortSignal} signal
 * @param {() => unknown} work
 */
export function every(ms, signal, work) {
  const timer = setInterval(work, ms);
  signal.addEventListener("abort", () => clearInterval(timer));
}
