// Adding a schedule or a webhook.

import { call } from "../lib/connection.js";
import { h } from "../lib/dom.js";
import { agentName } from "../lib/format.js";
import { recall } from "../lib/kept.js";
import { newOperationId } from "../lib/mutations.js";
import { capField } from "./caps.js";
import { goalLimits } from "./goal.js";
import { sourceOf } from "./new.js";
import { grantFields } from "./sandbox.js";
import { WAYS } from "./tasks.js";
import { ask, choice, field, toast } from "./widgets.js";

/** @import { Attributes } from "../lib/dom.js" */

/** @param {Attributes} attributes */
const input = (attributes) =>
  h("input", { autocapitalize: "off", spellcheck: "false", ...attributes });

/** @param {string} example A name. */
async function taskFields(example) {
  const about = await call("host.describe", {});
  const name = input({ required: true, placeholder: example });
  const text = h("textarea", { rows: 3, required: true });
  const folder = input({
    required: true,
    value: recall("lastStart")?.folder,
    placeholder: "~/projects/shop",
  });
  const agent = choice(
    about.agents.map((each) => [each, agentName(each)]),
    about.defaultAgent,
  );
  const land = choice([["", "Leave it to me"], ...WAYS], "");
  const [limits, grants] = [goalLimits(), grantFields()];
  const cap = capField("The most that one of its tasks may cost.");
  const requestId = newOperationId(); // so that a second try adds no second one
  const read = () => {
    const { worktree, repository } = sourceOf(folder.value.trim(), about);
    const [kind, place] = worktree?.split(/:(.*)/s) ?? [];
    const { tokenBudget, check } = limits.read();
    /** @type {import("protocol").NewTask} */
    const task = {
      text: text.value,
      cwd: kind === "id" ? about.workspaces[place] : place,
      repository,
      agent: agent.value,
      sandbox: grants.read(""),
      budget: tokenBudget,
      check,
      maxCost: cap.read(),
      land: land.value ? { how: land.value === "pr" ? "pr" : "merge" } : null,
    };
    return { requestId, name: name.value.trim(), task };
  };
  const first = [field("Name", name), field("Task", text)];
  const last = [
    field("Folder", folder, "In a git repository, each task gets a worktree."),
    h("div", "side-by-side", field("Agent", agent), field("When it is done", land)),
    cap.element,
    h(
      "details",
      "",
      h("summary", "", "Check, budget and sandbox"),
      h("div", "fields", limits.element, grants.element),
    ),
  ];
  return { first, last, read };
}

/** @param {{ warnings?: string[] }} added */
function warn({ warnings }) {
  for (const warning of warnings ?? []) toast(warning);
}

/** @param {() => unknown} reload */
export async function askForSchedule(reload) {
  const { first, last, read } = await taskFields("nightly-deps");
  const cron = input({ placeholder: "30 3 * * 1-5" });
  const tz = input({ required: true, value: Intl.DateTimeFormat().resolvedOptions().timeZone });
  const once = h("input", { type: "datetime-local" });
  const add = async () => {
    if (!cron.value.trim() === !once.value) throw new Error("Give a cron line, or else one time.");
    const when = once.value ? { at: new Date(once.value).getTime() } : { cron: cron.value };
    warn(await call("schedules.add", { ...read(), ...when, tz: tz.value.trim() }));
    reload();
  };
  const times = h(
    "div",
    "side-by-side",
    field("Cron line", cron, "Minute, hour, day, month and weekday."),
    field("Time zone", tz),
  );
  const orOnce = field("Or once, at", once, "By this device's clock.");
  ask("Add a schedule", "Add", add, ...first, times, orOnce, ...last);
}

/** @param {() => unknown} reload */
export async function askForWebhook(reload) {
  const { first, last, read } = await taskFields("issues");
  const only = {
    events: input({ placeholder: "issues" }),
    actions: input({ placeholder: "labeled" }),
    labels: input({ placeholder: "agent" }),
    senders: input({ placeholder: "octocat" }),
  };
  const add = async () => {
    const wanted = Object.entries(only).map(([what, { value }]) => [
      what,
      value
        .split(",")
        .map((each) => each.trim())
        .filter(Boolean),
    ]);
    const added = await call("webhooks.add", { ...read(), filter: Object.fromEntries(wanted) });
    warn(added);
    reload();
    ask(
      "Give these to the sender",
      "Done",
      () => {},
      field("URL", input({ readonly: true, value: added.url })),
      field(
        "Secret",
        input({ readonly: true, value: added.secret }),
        "It is shown only this once.",
      ),
      h("p", "reason", "On GitHub, choose the content type application/json."),
    );
  };
  const filter = [
    h("p", "reason", "A delivery must match each of these that you fill in. Commas mean “or”."),
    h("div", "side-by-side", field("Event", only.events), field("Action", only.actions)),
    h("div", "side-by-side", field("Label", only.labels), field("Sender", only.senders)),
  ];
  ask("Add a webhook", "Add", add, ...first, ...filter, ...last);
}
