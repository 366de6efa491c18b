// What people, agents and the host have said.

import { call } from "../lib/connection.js";
import { h, redraw } from "../lib/dom.js";
import { baseName, clip } from "../lib/format.js";
import { saidIn, textOf } from "../lib/journal.js";
import { can } from "../lib/level.js";
import { mutate } from "../lib/mutations.js";
import { Rich } from "../lib/rendering.js";
import { deliver, discard } from "../lib/unsent.js";
import { addressOf, button, fold } from "./widgets.js";

/** @import { Message, Submission } from "protocol" */
/** @import { Unsent } from "../lib/unsent.js" */

const HOST_PREFIX = /^\[From Moorage[^\]]*\] /;

/**
 * Only an image that was uploaded to the host is loaded.
 * @param {Exclude<Message["blocks"][number], { type: "text" }>} block
 */
function attachment(block) {
  if (block.type !== "image-ref") return h("span", "chip", block.name);
  const own = h("span", "chip", `Image: ${clip(baseName(block.path ?? block.url ?? ""), 40)}`);
  if (block.path) {
    call("images.read", { path: block.path }).then(
      ({ mediaType, data }) => {
        own.replaceWith(
          h("img", { src: `data:${mediaType};base64,${data}`, alt: block.alt || "Attached image" }),
        );
      },
      () => {},
    );
  }
  return own;
}

/** @param {Pick<Message, "blocks">} message */
function bubble({ blocks }) {
  const parts = blocks.map((block) =>
    block.type === "text" ? h("p", "plain", block.text) : attachment(block),
  );
  return h("div", "bubble", parts);
}

/** @param {Message} message */
function userView(message) {
  const text = saidIn(message);
  if (message.delegation) {
    const from = h("a", { href: addressOf(message.delegation.sourceThreadId) }, "another agent");
    return [h("small", "", "From ", from), bubble({ blocks: [{ type: "text", text }] })];
  }
  if (!message.origin) return bubble(message);
  const said = text.replace(HOST_PREFIX, "");
  const summary = [h("b", "", "Moorage"), h("span", "gist", clip(said.split("\n")[0], 160))];
  return fold(summary, () => h("p", "plain", said), { class: "call aside" });
}

/** Fires `edit`, with a withdrawn message's text as its detail. */
export const takenBack = new EventTarget();

/**
 * @param {string} sessionId
 * @param {Submission} submission
 */
function queuedActions(sessionId, { clientMessageId }) {
  const withdraw = () => mutate("agentSession.withdraw", sessionId, { clientMessageId });
  const edit = async () => {
    const blocks = (await withdraw()).value?.blocks ?? [];
    const detail = blocks.flatMap((each) => (each.type === "text" ? [each.text] : [])).join("\n");
    takenBack.dispatchEvent(new CustomEvent("edit", { detail }));
  };
  return can("run") ? [button("Edit", edit), button("Withdraw", withdraw)] : [];
}

/**
 * @param {string} sessionId
 * @param {Submission | undefined} submission
 */
function deliveryView(sessionId, submission) {
  switch (submission?.dispatchState) {
    case "pending":
      return [
        h("small", "needs", "Stored, waiting for the agent"),
        ...queuedActions(sessionId, submission),
      ];
    case "accepted":
      return h("small", "", "Delivered");
    case "unknown":
      return h("small", "needs", "Handed over, but the agent has not confirmed it");
    case "rejected":
      return h("small", "bad", `Not delivered: ${submission.reason}`);
  }
}

/**
 * @param {Message} first
 * @param {string} sessionId
 */
export function messageRow(first, sessionId) {
  if (first.role === "user") {
    const [content, delivery] = [h("div"), h("div", "delivery")];
    const sender = first.sentBy && h("small", "sender", `Sent by ${first.sentBy}`);
    const isHosts = first.origin && !first.delegation;
    /** @type {(message: Message, submission: Submission | undefined) => void} */
    const update = (message, submission) => {
      redraw(content, message, () => userView(message));
      if (!isHosts) redraw(delivery, submission ?? null, () => deliveryView(sessionId, submission));
    };
    return { element: h("div", isHosts ? "" : "user", content, sender, delivery), update };
  }
  if (first.role === "assistant") {
    const text = new Rich("markdown", "");
    return {
      element: h("div", "assistant", text.element),
      update: (/** @type {Message} */ message) => text.set(textOf(message)),
    };
  }
  const [text, gist] = [new Rich("markdown", ""), h("span", "gist")];
  const element = h(
    "details",
    "call aside",
    h("summary", "", h("b", "", "Thinking"), gist),
    text.element,
  );
  let thought = "";
  element.addEventListener("toggle", () => text.set(thought));
  /** @param {Message} message */
  const update = (message) => {
    thought = textOf(message);
    const start = clip(thought.slice(0, 400).replaceAll("**", ""), 160);
    redraw(gist, start, () => start);
    if (element.open) text.set(thought);
  };
  return { element, update };
}

/** @param {Unsent} message */
export function unsentView(message) {
  const state = message.refused
    ? [
        h("small", "bad", `Not sent: ${message.refused}`),
        button("Try again", () => deliver(message)),
        button("Discard", () => discard(message)),
      ]
    : h("small", "needs", "Sending…");
  return h("div", "user", h("div", "", bubble(message.body)), h("div", "delivery", state));
}
