// One session: its heading and controls, above the conversation, the changes or the timeline.

import { call } from "../lib/connection.js";
import { fill, h, icon, redraw } from "../lib/dom.js";
import { agentName, messageOf, nameOf, nodeOf } from "../lib/format.js";
import { host } from "../lib/host.js";
import { can } from "../lib/level.js";
import { mutate, newSessionId } from "../lib/mutations.js";
import { setPlanning } from "../lib/slash.js";
import { paced } from "../lib/timing.js";
import { isAtWork } from "../lib/tree.js";
import { editCap } from "./caps.js";
import { changes } from "./changes.js";
import { conversation } from "./conversation.js";
import { editGoal, goalBar } from "./goal.js";
import { editSandbox, sandboxFact } from "./sandbox.js";
import { taskBar } from "./tasks.js";
import { timeline } from "./timeline.js";
import { planBar } from "./todos.js";
import { addressOf, ask, button, facts, field, spending, statusLabel, toast } from "./widgets.js";
import { moveSession } from "./workspace.js";

/** @import { Session } from "protocol" */

const TABS = { "": "Conversation", changes: "Changes", timeline: "Timeline" };

/** @param {Session} session */
function actionsOf({ sessionId, archived, capabilities }) {
  const rename = () => {
    const title = h("input", { maxlength: 500, value: host.session(sessionId)?.title });
    ask(
      "Rename the session",
      "Rename",
      () => call("agentSession.setTitle", { sessionId, title: title.value }),
      field("Title", title),
    );
  };
  const fork = async () => {
    const made = newSessionId();
    toast("Forking…");
    await mutate("agentSession.fork", made, { sourceSessionId: sessionId });
    location.hash = addressOf(made);
  };
  const compact = async () => {
    const { value } = await mutate("agentSession.conversationCommand", sessionId, {
      command: "compact",
    });
    if (value?.error) throw new Error(value.error);
  };
  /** @type {(action: string, work: () => unknown) => () => unknown} */
  const ifIdle = (action, work) => () => {
    const session = host.session(sessionId);
    if (!session || !isAtWork(session)) return work();
    ask(
      `${action} now?`,
      action,
      work,
      h("p", "", "The agent is at work, and this stops its turn."),
    );
  };
  return [
    button("Set a goal", () => editGoal(sessionId)),
    button(
      "Plan first",
      ifIdle("Plan", () => setPlanning(sessionId, true)),
    ),
    button("Cap the cost", () => editCap(sessionId)),
    button("Rename", rename),
    button("Change the sandbox", () => editSandbox(sessionId)),
    button("Move to another folder", () => moveSession(sessionId)),
    capabilities?.fork !== "no" && button("Fork", fork),
    capabilities?.compact !== false && button("Compact the context", ifIdle("Compact", compact)),
    archived
      ? button("Unarchive", () => call("agentSession.unarchive", { sessionId }))
      : button(
          "Archive",
          ifIdle("Archive", async () => {
            const { leftRunning } = await call("agentSession.archive", { sessionId });
            if (leftRunning?.length) toast("Its forks that are at work go on, and stay listed.");
          }),
        ),
  ];
}

/**
 * @param {HTMLElement} items
 * @param {AbortSignal} signal
 */
function menu(items, signal) {
  const opener = h(
    "summary",
    { "aria-label": "Session actions", title: "Session actions" },
    icon("more"),
  );
  const own = h("details", "menu", opener, items);
  /** @param {boolean} refocus */
  const close = (refocus) => {
    if (own.open && refocus && !document.querySelector("dialog[open]")) opener.focus();
    own.open = false;
  };
  own.addEventListener("keydown", (event) => event.key === "Escape" && close(true));
  document.addEventListener(
    "click",
    (event) => {
      const path = event.composedPath();
      if (!path.includes(opener)) close(path.includes(own));
    },
    { signal },
  );
  return own;
}

/** @param {Session} session */
function factsOf(session) {
  const { approvalPolicy, approvalsReviewer, sandbox } = session.settings;
  const parent =
    session.parentSessionId && h("a", { href: addressOf(session.parentSessionId) }, "parent");
  return facts(
    statusLabel(session),
    agentName(session.agent),
    nodeOf(session),
    spending(session),
    approvalPolicy === "never"
      ? !session.isPlanning && "never asks"
      : approvalsReviewer === "auto_review" && "Guardian",
    sandboxFact(sandbox),
    parent,
    h("code", { class: "where", title: session.cwd }, session.worktree?.branch ?? session.cwd),
  );
}

/**
 * @param {Session} first
 * @param {string} tab
 * @param {AbortSignal} signal
 */
function heading(first, tab, signal) {
  const { sessionId } = first;
  const [title, about, actions, asking] = [h("h1"), h("div"), h("div"), h("div")];
  const tabs = Object.entries(TABS).map(([name, label]) =>
    h(
      "a",
      { href: addressOf(sessionId) + (name && `/${name}`), "aria-current": name === tab && "page" },
      label,
    ),
  );
  host.watch(signal, () => {
    const session = host.session(sessionId) ?? first;
    const key = sessionId.toLowerCase();
    const below = host.waiting.filter(({ parents }) =>
      parents?.some((each) => each.toLowerCase() === key),
    ).length;
    const shownFacts = factsOf(session);
    redraw(title, nameOf(session), () => nameOf(session));
    redraw(about, shownFacts.textContent, () => shownFacts);
    redraw(actions, [session.archived, session.capabilities], () => actionsOf(session));
    redraw(
      asking,
      below,
      () =>
        below > 0 &&
        h("a", { class: "banner", href: "#/" }, `Agents that this one started need you (${below})`),
    );
  });
  const back = h(
    "a",
    { class: "back", href: "#/sessions", "aria-label": "All sessions" },
    icon("back"),
  );
  return h(
    "header",
    "session-head",
    h("div", "top", back, h("div", "names", title, about), can("run") && menu(actions, signal)),
    h("nav", { class: "tabs", "aria-label": "Views of the session" }, tabs),
    asking,
  );
}

/**
 * @param {string[]} route The id, then `changes`, `timeline`, or `at`, a sequence and words to mark.
 * @param {AbortSignal} signal
 */
export function sessionPage([sessionId, part = "", at = "", ...words], signal) {
  const own = h("div", "session");
  const tab = part === "changes" || part === "timeline" ? part : "";
  const content = new AbortController();
  signal.addEventListener("abort", () => content.abort());
  const check = paced(200, async () => {
    if (content.signal.aborted) return;
    try {
      const session = host.session(sessionId) ?? (await host.fetch(sessionId));
      if (own.children.length || signal.aborted) return;
      if (session.sessionId !== sessionId) return location.replace(addressOf(session.sessionId));
      const wanted = /^\d{1,15}$/.test(at) ? Number(at) : null;
      const view = tab
        ? { changes, timeline }[tab](session, content.signal)
        : conversation(session, wanted, words, content.signal);
      fill(
        own,
        heading(session, tab, content.signal),
        goalBar(session.sessionId, content.signal),
        taskBar(session.sessionId, content.signal),
        planBar(session.sessionId, content.signal),
        view,
      );
    } catch (error) {
      content.abort();
      const back = h("a", { href: "#/" }, "Back to the inbox");
      fill(
        own,
        h(
          "div",
          "page",
          h("h1", "", "This session cannot be shown"),
          h("p", "", messageOf(error)),
          back,
        ),
      );
    }
  });
  host.watch(signal, check);
  return own;
}
