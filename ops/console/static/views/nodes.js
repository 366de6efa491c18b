// A cluster's nodes, with how much of each the agents hold.

import { h, redraw } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { facts } from "./widgets.js";

/** @import { Node } from "protocol" */

const STATES = {
  up: ["Up", "quiet"],
  starting: ["Starting", "working"],
  lost: ["Lost", "bad"],
  unusable: ["Unusable", "bad"],
};

/** @param {Node} node */
function tile({ name, state, labels, cpus, memoryMib, agents, trouble }) {
  const held = (/** @type {"cpus" | "memoryMib"} */ what) =>
    agents.reduce((sum, each) => sum + each[what], 0);
  const gib = (/** @type {number} */ mib) => Number((mib / 1024).toFixed(1));
  const [words, tone] = STATES[state];
  return h(
    "div",
    "card tile",
    h(
      "div",
      "",
      h("b", "name", name),
      facts(
        h("span", `status ${tone}`, words),
        cpus || agents.length ? `${agents.length} agent${agents.length === 1 ? "" : "s"}` : null,
        cpus ? `${Number(held("cpus").toFixed(2))} of ${cpus} CPUs` : null,
        cpus ? `${gib(held("memoryMib"))} of ${gib(memoryMib)} GiB` : null,
        !cpus && state === "up" && "takes no agents",
        Object.entries(labels).map(([label, value]) => `${label}=${value}`),
      ),
    ),
    h("div", "latest", trouble ?? ""),
  );
}

/** @param {AbortSignal} signal */
export function nodeList(signal) {
  const own = h("section", "nodes");
  host.watch(signal, () => {
    const { cluster } = host;
    own.hidden = !cluster?.hasCluster;
    redraw(own, JSON.stringify(cluster), () => [
      h("h2", "", "Nodes"),
      cluster?.trouble ? h("p", "trouble", cluster.trouble) : null,
      h("div", "tiles", cluster?.nodes.map(tile)),
    ]);
  });
  return own;
}
