// One WebSocket's calls and notifications. It is not used again once it is lost.

/** @import { Notification } from "protocol" */
/** @typedef {Notification["event"]} Frame */

export class Lost extends Error {}

export class Refused extends Error {
  /** @param {{ code: string, message: string, currentFence?: number | null }} refusal */
  constructor({ code, message, currentFence }) {
    super(message);
    this.code = code;
    this.currentFence = currentFence;
  }
}

const [NO_SUCH_METHOD, INVALID_PARAMS] = [-32601, -32602];

/**
 * The host words these for programs, which know its methods and fields by name.
 * @param {{ code: number, message: string }} error
 */
function inWords({ code, message }) {
  if (code === NO_SUCH_METHOD) return "This page and the host differ in version. Reload the page.";
  const said = message.replace(/^[a-z]\w*\.\w+(?= needs the level)/, "That");
  const field = code === INVALID_PARAMS && /^`(?:[^`]*\.)?(\w+)(?:\[[^`]*)?`(:?)/.exec(said);
  if (!field) return said;
  const name = field[1].replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return `Check the ${name}: ${field[2] ? "" : "it "}${said.slice(field[0].length).trim()}`;
}

export class Socket {
  #socket;
  #lastId = 0;
  /** @type {Map<number, { resolve: (result: any) => void, reject: (error: Error) => void }>} */
  #calls = new Map();
  /** @type {Map<string, (frame: Frame) => void>} */
  listeners = new Map();
  isLost = false;
  heardAt = Date.now();
  #announceLoss = () => {};

  /** @param {string} url */
  constructor(url) {
    const socket = new WebSocket(url);
    this.#socket = socket;
    /** @type {Promise<void>} */
    this.lost = new Promise((resolve) => {
      this.#announceLoss = resolve;
    });
    const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
    this.settled = Promise.race([opened, this.lost]);
    socket.addEventListener("close", () => this.abandon());
    socket.addEventListener("message", (event) => this.#receive(JSON.parse(event.data)));
  }

  abandon() {
    this.isLost = true;
    this.#socket.close();
    this.listeners.clear();
    for (const { reject } of this.#calls.values()) reject(new Lost());
    this.#calls.clear();
    this.#announceLoss();
  }

  /** @param {any} message */
  #receive({ id, result, error, params }) {
    this.heardAt = Date.now();
    if (params) return this.listeners.get(params.subscriptionId)?.(params.event);
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    if (!error) return call?.resolve(result);
    call?.reject(new Refused({ code: error.data?.code ?? "", message: inWords(error) }));
  }

  /**
   * @param {string} method
   * @param {object} params
   * @param {(frame: Frame) => void} [listener] For the subscription that the call makes.
   * @returns {Promise<any>}
   */
  call(method, params, listener) {
    return new Promise((resolve, reject) => {
      if (this.isLost) return reject(new Lost());
      const id = ++this.#lastId;
      /** @param {any} result */
      const accept = (result) => {
        if (listener) this.listeners.set(result.subscriptionId, listener);
        resolve(result);
      };
      this.#calls.set(id, { resolve: accept, reject });
      this.#socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    });
  }
}
