// Sessions in the order and at the depth in which they are listed.

/** @import { Session } from "protocol" */

/**
 * Families at work come first, in the order they were made, so that rows keep still under a finger.
 * @param {Session[]} sessions
 * @returns {{ session: Session, depth: number }[]}
 */
export function asTree(sessions) {
  const byId = new Map(sessions.map((each) => [each.sessionId.toLowerCase(), each]));
  /** @type {Map<Session | null, Session[]>} */
  const children = new Map();
  for (const session of sessions) {
    const named = byId.get(session.parentSessionId?.toLowerCase() ?? "");
    // An id can be used again after a delete, so a parent must be the older.
    const parent = named && named.createdAt < session.createdAt ? named : null;
    if (!children.get(parent)?.push(session)) children.set(parent, [session]);
  }
  /** @type {(session: Session, depth: number) => { session: Session, depth: number }[]} */
  const family = (session, depth) => {
    const own = (children.get(session) ?? []).sort((a, b) => a.createdAt - b.createdAt);
    return [{ session, depth }, ...own.flatMap((child) => family(child, depth + 1))];
  };
  const ranked = (children.get(null) ?? []).map((root) => {
    const rows = family(root, 0);
    const atWork = rows.some(({ session }) => isAtWork(session) && !isQueued(session));
    const latest = rows.reduce((most, { session }) => Math.max(most, session.updatedAt), 0);
    return { rows, atWork, at: atWork ? root.createdAt : latest };
  });
  ranked.sort((a, b) => Number(b.atWork) - Number(a.atWork) || b.at - a.at);
  return ranked.flatMap((each) => each.rows);
}

/** @param {Session} session */
export const isAtWork = ({ status, goal, halt }) =>
  !halt && (status.type === "active" || goal?.status === "active");

/** @param {Session} session */
export const isQueued = ({ task }) => typeof task?.waitingSince === "number";
