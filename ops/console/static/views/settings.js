// This browser's settings, the browsers that are signed in, and the keys.

import { call, link } from "../lib/connection.js";
import { fill, h } from "../lib/dom.js";
import { keep, recall } from "../lib/kept.js";
import { can, limitInWords } from "../lib/level.js";
import { since } from "../lib/timing.js";
import { canNotify } from "./alerts.js";
import { button, choice, complain, facts, field } from "./widgets.js";

const KEYS = {
  "i  c  /  ?": "Inbox, create a session, search, this page",
  "j  k": "The next and the previous request in the inbox",
  "y  a  n  r": "Allow it, allow it for the session, deny it, deny it with a reason",
  p: "See the rule that would always allow it in this project",
  "1  …  9": "Answer a question",
  m: "Write a message in a session; Esc stops its turn, or leaves the field",
  "/  @  ↑": "In a message: a command, a file, an earlier message",
  "Enter  Alt+Enter": "Send or steer; queue",
};

export function applyTheme() {
  document.documentElement.dataset.theme = recall("theme") ?? "system";
}

function preferences() {
  const theme = choice(
    [
      ["system", "As the system"],
      ["light", "Light"],
      ["dark", "Dark"],
    ],
    recall("theme"),
  );
  theme.addEventListener("change", () => {
    keep("theme", theme.value);
    applyTheme();
  });
  const isOn = canNotify && recall("notify") === true && Notification.permission === "granted";
  const notify = h("input", { type: "checkbox", checked: isOn, disabled: !canNotify });
  notify.addEventListener("change", async () => {
    if (notify.checked && (await Notification.requestPermission()) !== "granted") {
      notify.checked = false;
      complain(
        "This browser does not allow notifications from this page. Change that in its site settings.",
      );
    }
    keep("notify", notify.checked);
  });
  return h(
    "div",
    "card fields",
    field("Theme", theme),
    h(
      "label",
      "tick",
      notify,
      "Notify me when an agent needs me, finishes, fails or stalls, or a goal ends",
    ),
    h(
      "small",
      "",
      canNotify ? "It works while this page is open. " : "That needs HTTPS, or localhost. ",
      "To be reached on a phone, or anywhere else, add a URL under ",
      h("code", "", "[notifications]"),
      " in config.toml.",
    ),
  );
}

function browsers() {
  const own = h("div", "card stack");
  const load = async () => {
    const rows = (await call("browsers.list", {})).browsers.map(
      ({ id, name, lastSeenAt, level }) => {
        const isThis = id === link.browserId;
        const revoke = () => call("browsers.revoke", { id }).then(load);
        const about = facts(
          id,
          level && `can ${level}`,
          isThis ? "this one" : h("span", "", "opened ", since(lastSeenAt, "ago")),
        );
        return h(
          "div",
          "bar",
          h("div", "", h("b", "name", name), about),
          (isThis || can("console")) &&
            button("Sign out", revoke, { "aria-label": `Sign out ${id}` }),
        );
      },
    );
    fill(
      own,
      rows,
      h(
        "small",
        "",
        h("code", "", "moorage open"),
        " signs in another, and prints a QR code for a phone.",
      ),
    );
  };
  load().catch(complain);
  return own;
}

function namedKeys() {
  const own = h("div", "card stack");
  const load = async () => {
    const rows = (await call("keys.list", {})).keys.map(({ name, level, lastUsedAt }) => {
      const revoke = () => call("keys.revoke", { name }).then(load);
      const used = lastUsedAt ? h("span", "", "used ", since(lastUsedAt, "ago")) : "never used";
      return h(
        "div",
        "bar",
        h("div", "", h("b", "name", name), facts(`can ${level}`, used)),
        button("Revoke", revoke, { "aria-label": `Revoke ${name}` }),
      );
    });
    const adding = h("code", "", "moorage key add NAME --can LEVEL");
    fill(own, rows, h("small", "", adding, " makes one, for a program or a CI job."));
  };
  load().catch(complain);
  return own;
}

export function settingsPage() {
  const version = h("p", "empty");
  call("host.describe", {}).then((about) => fill(version, `Moorage ${about.version}`), complain);
  const keys = Object.entries(KEYS).flatMap(([names, does]) => [
    h(
      "dt",
      "",
      names.split("  ").map((name) => (name === "…" ? name : h("kbd", "", name))),
    ),
    h("dd", "", does),
  ]);
  const page = h(
    "div",
    "page",
    h("h1", "", "Settings"),
    limitInWords() && h("p", "lead", limitInWords()),
    preferences(),
    h("section", "", h("h2", "", "Browsers"), browsers()),
    can("admin") && h("section", "", h("h2", "", "Named keys"), namedKeys()),
    h("section", "keys", h("h2", "", "Keyboard"), h("dl", "card", keys)),
    version,
  );
  return h("div", "scroll", page);
}
