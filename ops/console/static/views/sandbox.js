// What a session's sandbox is given beside its folder, when it is made and later.

import { h } from "../lib/dom.js";
import { host } from "../lib/host.js";
import { mutate } from "../lib/mutations.js";
import { ask, choice, field } from "./widgets.js";

/** @import { Sandbox } from "protocol" */

/** @type {[string, string][]} */
export const MODES = [
  ["read-only", "Read only"],
  ["workspace-write", "Write in the folder"],
  ["full-access", "Full access"],
];

/** @param {string} mode In the command line's words. */
const onTheWire = (mode) => /** @type {Sandbox["mode"]} */ (mode.replace("full", "danger-full"));

/**
 * @param {string[] | undefined} lines
 * @param {string} placeholder
 */
function list(lines, placeholder) {
  const own = h("textarea", { rows: 2, placeholder, autocapitalize: "off", spellcheck: "false" });
  own.value = (lines ?? []).join("\n");
  return own;
}

/** @param {Sandbox} now */
export function grantFields(now = {}) {
  const network = h("input", { type: "checkbox", checked: Boolean(now.networkAccess) });
  const hosts = list(now.allowedHosts, "*.example.com");
  const folders = list(now.writableRoots, "/srv/cache");
  const element = h(
    "div",
    "fields",
    h("label", "tick", network, "Let it use all of the network"),
    h(
      "div",
      "side-by-side",
      field("Hosts that it may reach", hosts, "One on each line."),
      field("More folders to write", folders, "One whole path on each line."),
    ),
  );
  /**
   * Nothing for the agent's default, unless that is to be widened.
   * @param {string} mode
   * @returns {Sandbox | undefined}
   */
  const read = (mode) => {
    const allowedHosts = hosts.value.split(/[\s,]+/).filter(Boolean);
    const lines = folders.value.split("\n").map((line) => line.trim());
    const writableRoots = lines.filter(Boolean);
    const relative = writableRoots.find((path) => !path.startsWith("/"));
    if (relative) throw new Error(`${relative} is not a whole path. Start it with a /.`);
    if (!(mode || network.checked || allowedHosts.length || writableRoots.length)) return undefined;
    const grants = { networkAccess: network.checked, allowedHosts, writableRoots };
    return { ...now, ...grants, mode: onTheWire(mode || "workspace-write") };
  };
  return { element, read };
}

/** @param {string} sessionId */
export function editSandbox(sessionId) {
  const { sandbox = {}, confineChecks = null } = host.session(sessionId)?.settings ?? {};
  const mode = choice(MODES, sandbox.mode?.replace("danger-", ""));
  const grants = grantFields(sandbox);
  const checks = checkChoice(confineChecks);
  const save = () =>
    mutate("agentSession.configure", sessionId, {
      settings: { sandbox: grants.read(mode.value), confineChecks: checks.read() },
    });
  ask(
    "Change the sandbox",
    "Change",
    save,
    field("Sandbox", mode, "A change may interrupt the turn."),
    grants.element,
    checks.element,
  );
}

/** @param {boolean | null} now */
export function checkChoice(now = null) {
  /** @type {[string, string][]} */
  const options = [
    ["null", "As the host's settings say"],
    ["true", "In the sandbox"],
    ["false", "Outside the sandbox, with your rights"],
  ];
  const own = choice(options, String(now));
  /** @returns {boolean | null} */
  const read = () => JSON.parse(own.value);
  return { element: field("A goal's check runs", own), read };
}

/** @param {Sandbox | undefined} sandbox */
export function sandboxFact(sandbox) {
  if (sandbox?.mode === "danger-full-access") return "full access";
  const [hosts, folders] = [sandbox?.allowedHosts ?? [], sandbox?.writableRoots ?? []];
  const reaches = sandbox?.networkAccess ? ["the network"] : hosts;
  const all = [...reaches, ...(sandbox?.mode === "read-only" ? [] : folders)];
  const shown = all.length > 2 ? [...all.slice(0, 2), `${all.length - 2} more`] : all;
  return all.length > 0 && h("span", { title: all.join("\n") }, `may use ${shown.join(", ")}`);
}
