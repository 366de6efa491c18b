// A field for a message, with its images. What is typed outlasts a reload.

import { call } from "../lib/connection.js";
import { h, icon } from "../lib/dom.js";
import { isImage } from "../lib/images.js";
import { keep, recall } from "../lib/kept.js";
import { button, complain } from "./widgets.js";

/** @import { UserMessage } from "protocol" */

const MAX_IMAGE_BYTES = 5 * 2 ** 20;
const MAX_IMAGES = 20;
const MAX_TEXT_BYTES = 250 * 1024;
const TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/**
 * @param {File} file
 * @returns {Promise<string>}
 */
function asDataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(String(reader.result)));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(file);
  });
}

/** @type {Map<string, HTMLElement>} Each draft's images, which are too large to keep on disk. */
const attached = new Map();

export class Writing {
  #draftName;

  /**
   * @param {string} name
   * @param {import("../lib/dom.js").Attributes} attributes
   */
  constructor(name, attributes) {
    this.#draftName = `draft.${name}`;
    for (const [other, images] of attached) if (!images.children.length) attached.delete(other);
    this.images = attached.get(name) ?? h("div", "images");
    attached.set(name, this.images);
    this.text = h("textarea", attributes);
    this.text.value = recall(this.#draftName) ?? "";
    this.text.addEventListener("input", () => keep(this.#draftName, this.text.value || null));
    this.text.addEventListener("paste", (event) => this.#take(event, event.clipboardData));
    this.text.addEventListener("drop", (event) => this.#take(event, event.dataTransfer));
    const picker = h("input", { type: "file", accept: TYPES.join(), multiple: true });
    picker.addEventListener("change", async () => {
      await this.#attach([...(picker.files ?? [])]);
      picker.value = "";
    });
    const label = "Attach an image";
    this.attach = button(icon("image"), () => picker.click(), {
      class: "bare",
      "aria-label": label,
      title: label,
    });
  }

  get isEmpty() {
    return !this.text.value.trim() && !this.images.children.length;
  }

  /**
   * Text that is copied from an office program comes with a picture of itself.
   * @param {Event} event
   * @param {DataTransfer | null} given
   */
  #take(event, given) {
    if (!given?.files.length || given.types.includes("text/rtf")) return;
    event.preventDefault();
    this.#attach([...given.files]);
  }

  /** @param {File[]} files */
  async #attach(files) {
    for (const file of files) {
      if (!(await isImage(file))) complain(`${file.name} is not a PNG, JPEG, GIF or WebP image.`);
      else if (file.size > MAX_IMAGE_BYTES) complain(`${file.name} is larger than 5 MiB.`);
      else if (this.images.children.length >= MAX_IMAGES)
        complain(`A message takes ${MAX_IMAGES} images.`);
      else {
        const picture = h("img", { src: await asDataUrl(file), alt: file.name });
        /** @type {HTMLElement} */
        const own = h(
          "div",
          "",
          picture,
          button("×", () => own.remove(), { "aria-label": `Remove ${file.name}` }),
        );
        this.images.append(own);
      }
    }
  }

  /** Throws if the host would refuse the message. */
  check() {
    if (new Blob([JSON.stringify(this.text.value)]).size > MAX_TEXT_BYTES) {
      throw new Error("A message may have 250 KiB. Put the rest in a file, and name that.");
    }
  }

  /**
   * Uploads the images, hands the message over, and only then clears what it was made of.
   * @param {string} sessionId
   * @param {(blocks: UserMessage["blocks"]) => unknown} use
   */
  async submit(sessionId, use) {
    const [text, pictures] = [this.text.value, [...this.images.querySelectorAll("img")]];
    this.check();
    /** @type {UserMessage["blocks"]} */
    const blocks = text.trim() ? [{ type: "text", text }] : [];
    for (const { src } of pictures) {
      blocks.push(
        await call("agentSession.uploadImage", {
          sessionId,
          data: src.slice(src.indexOf(",") + 1),
        }),
      );
    }
    await use(blocks);
    if (this.text.value.startsWith(text)) this.text.value = this.text.value.slice(text.length);
    keep(this.#draftName, this.text.value || null);
    for (const picture of pictures) picture.parentElement?.remove();
  }
}
