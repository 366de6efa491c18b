// Starting a session.

import { call } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { agentName, messageOf, projectOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { keep, recall } from "../lib/kept.js";
import { can, limitInWords } from "../lib/level.js";
import { mutate } from "../lib/mutations.js";
import { setPlanning } from "../lib/slash.js";
import { send } from "../lib/unsent.js";
import { capField } from "./caps.js";
import { changeGoal, goalLimits } from "./goal.js";
import { checkChoice, grantFields, MODES } from "./sandbox.js";
import { madeOnce, seeThrough, startUnderWay } from "./starting.js";
import { WAYS } from "./tasks.js";
import { choice, field, form, toast } from "./widgets.js";
import { worktreeFields } from "./workspace.js";
import { Writing } from "./writing.js";

/** @import { HostDescription, NewTask, Sandbox, Settings } from "protocol" */

const MAX_OBJECTIVE_CHARS = 4000;
const RECENT_FOLDERS = 20;
/** @type {[string, string][]} */
const APPROVALS = [
  ["ask", "Ask me"],
  ["guardian", "Let the Guardian decide"],
  ["never", "Never ask"],
];
/** @type {[string, string][]} */
const SANDBOXES = [["", "The agent's default"], ...MODES];

/**
 * @param {string} approvals
 * @param {Sandbox | undefined} sandbox
 * @param {boolean | null} confineChecks
 * @returns {Settings}
 */
function settingsOf(approvals, sandbox, confineChecks) {
  return {
    approvalPolicy: approvals === "never" ? "never" : "on-request",
    approvalsReviewer: approvals === "guardian" ? "auto_review" : "user",
    sandbox,
    confineChecks,
  };
}

/**
 * Both lists run from the narrowest to the widest.
 * @param {[string, string][]} options
 * @param {string} widest The host's default.
 */
function offered(options, widest) {
  if (can("console")) return options;
  return options.slice(0, options.findIndex(([value]) => value === widest) + 1);
}

/**
 * @param {[string, string][]} options
 * @param {string | undefined} last What was chosen the last time, which may no longer be offered.
 * @param {string} usual
 */
const asLast = (options, last, usual) =>
  choice(options, options.some(([value]) => value === last) ? last : usual);

/**
 * @param {string} folder
 * @param {HostDescription} about
 */
export function sourceOf(folder, { workspaces, home }) {
  if (Object.hasOwn(workspaces, folder)) return { worktree: `id:${folder}` };
  if (/^\w[^/]*:/.test(folder)) return { repository: { url: folder } };
  return { worktree: `path:${folder.replace(/^~(?=\/|$)/, () => home)}` };
}

/** @param {HostDescription} about */
function formFor(about) {
  const last = recall("lastStart") ?? {};
  const newest = [...host.sessions.values()].sort((a, b) => b.createdAt - a.createdAt);
  const used = newest.map(projectOf);
  const folders = [...new Set([...Object.keys(about.workspaces), ...used])].slice(
    0,
    RECENT_FOLDERS,
  );
  const task = new Writing("new", { rows: 4, required: true, placeholder: "Fix the failing test" });
  const folder = h("input", {
    required: true,
    list: "folders",
    value: last.folder ?? folders[0],
    placeholder: "~/projects/shop",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const agent = asLast(
    about.agents.map((name) => [name, agentName(name)]),
    last.agent,
    about.defaultAgent,
  );
  const runOn = h("input", { placeholder: "Any node", autocapitalize: "off", spellcheck: "false" });
  const approvals = asLast(
    offered(APPROVALS, about.defaultApprovals),
    last.approvals,
    about.defaultApprovals,
  );
  const sandbox = asLast(
    offered(SANDBOXES, about.defaultSandbox ?? "workspace-write"),
    last.sandbox,
    about.defaultSandbox ?? "",
  );
  const [worktree, isGoal] = [
    worktreeFields(Boolean(last.worktree)),
    h("input", { type: "checkbox" }),
  ];
  const [grants, checks] = [grantFields(), checkChoice()];
  const limits = goalLimits();
  limits.element.hidden = true;
  const plans = h("input", { type: "checkbox" });
  const followGoal = () => {
    limits.element.hidden = !isGoal.checked;
    plans.disabled = isGoal.checked; // a goal does not wait for a person
    plans.checked &&= !isGoal.checked;
  };
  isGoal.addEventListener("change", followGoal);
  const land = choice([["", "Leave it to me"], ...WAYS], "");
  land.addEventListener("change", () => {
    worktree.require(Boolean(land.value));
    isGoal.checked ||= Boolean(land.value);
    isGoal.disabled = Boolean(land.value);
    followGoal();
  });
  const cap = capField("With its threads and reviewers. It stops there.");

  /**
   * @param {ReturnType<typeof sourceOf>} source
   * @param {Partial<NewTask>} more
   */
  const addTask = async ({ worktree: named, repository }, more) => {
    const [kind, name] = named?.split(/:(.*)/s) ?? [];
    const { tokenBudget, check } = limits.read();
    /** @type {NewTask} */
    const own = {
      text: task.text.value,
      cwd: kind === "id" ? about.workspaces[name] : name,
      repository,
      agent: agent.value,
      approvals: /** @type {NewTask["approvals"]} */ (approvals.value),
      sandbox: grants.read(sandbox.value),
      confineCheck: checks.read(),
      budget: tokenBudget,
      check,
      maxCost: cap.read(),
      land: { how: land.value === "pr" ? "pr" : "merge" },
      ...more,
    };
    const added = await madeOnce(own, ({ operationId }) =>
      call("queue.add", { requestId: operationId, tasks: [own] }),
    );
    for (const warning of added.warnings ?? []) toast(warning);
    return added.tasks[0].sessionId ?? "";
  };
  let cappedId = ""; // by an earlier try, whose cap this one may have to lift

  const start = async () => {
    const objective = task.text.value;
    if (!objective.trim()) throw new Error("Say what the agent should do.");
    if (isGoal.checked && (task.images.children.length || objective.length > MAX_OBJECTIVE_CHARS)) {
      throw new Error("A goal has no images, and at most 4,000 characters.");
    }
    task.check();
    const [source, usd] = [sourceOf(folder.value.trim(), about), cap.read()];
    const on = runOn.value.split(/[\s,]+/).filter(Boolean);
    const fields = {
      agent: agent.value,
      ...source,
      placement: on.length ? { on } : undefined,
      settings: settingsOf(approvals.value, grants.read(sandbox.value), checks.read()),
      ...worktree.read(Boolean(source.repository)),
    };
    keep("lastStart", {
      folder: folder.value,
      agent: agent.value,
      approvals: approvals.value,
      sandbox: sandbox.value,
      worktree: worktree.isWanted(),
    });
    const { base, branch, setup, placement } = fields;
    const sessionId = land.value
      ? await addTask(source, { base, branch, setup, placement })
      : await madeOnce(fields, async (ids) => {
          await mutate("agentSession.create", ids.sessionId, fields, ids.operationId);
          return ids.sessionId;
        });
    if (!land.value && (usd !== null || cappedId === sessionId)) {
      await mutate("agentSession.setCap", sessionId, { usd: usd ?? "none", scope: "session" });
      cappedId = sessionId;
    }
    if (!land.value && (plans.checked || host.session(sessionId)?.isPlanning))
      await setPlanning(sessionId, plans.checked);
    await task.submit(sessionId, (blocks) => {
      if (!isGoal.checked) return send(sessionId, blocks);
      return land.value || changeGoal(sessionId, { kind: "set", objective, ...limits.read() });
    });
    return sessionId;
  };
  /** @type {HTMLFormElement} */
  const own = form(
    "Start",
    () => seeThrough(own, start),
    [
      field("Task", task.text),
      task.images,
      field(
        "Folder",
        folder,
        `On ${about.hasCluster ? "a node" : "the machine where Moorage runs"}, or a git URL to clone.`,
      ),
      about.hasCluster && field("Run on", runOn, "A node's name or labels, or local for the host."),
      h(
        "datalist",
        { id: "folders" },
        folders.map((value) => h("option", { value })),
      ),
      h(
        "div",
        "side-by-side",
        field("Agent", agent),
        field("Approvals", approvals),
        field("Sandbox", sandbox),
      ),
      can("console") &&
        h(
          "details",
          "",
          h("summary", "", "More for the sandbox"),
          h("div", "fields", grants.element, checks.element),
        ),
      h("div", "side-by-side", field("When it is done", land), cap.element),
      ...worktree.elements,
      h("label", "tick", plans, "Plan first: change nothing until I approve its plan"),
      h("label", "tick", isGoal, "Make it a goal: keep working until it is done"),
      limits.element,
    ],
    [task.attach],
  );
  task.text.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && own.requestSubmit(),
  );
  return own;
}

/** @param {boolean} focus */
export function newSessionForm(focus = false) {
  if (!can("run")) return h("p", "card", limitInWords());
  const own = h("div", "card", startUnderWay() && "Your last session is still starting…");
  Promise.all([call("host.describe", {}), startUnderWay()]).then(
    ([about]) => {
      fill(own, formFor(about));
      if (focus) own.querySelector("textarea")?.focus();
    },
    (error) => fill(own, h("p", "trouble", messageOf(error))),
  );
  return own;
}

export function newPage() {
  return h("div", "scroll", h("div", "page", h("h1", "", "New session"), newSessionForm(true)));
}
