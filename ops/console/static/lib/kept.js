// What this browser remembers. Where it may not, the page still works until it is closed.

const PREFIX = "moorage.";
/** @type {Map<string, unknown>} */
const unsaved = new Map();

/**
 * @param {string} name
 * @returns {any}
 */
export function recall(name) {
  try {
    return unsaved.get(name) ?? JSON.parse(localStorage.getItem(PREFIX + name) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value Null forgets it.
 */
export function keep(name, value) {
  unsaved.delete(name);
  try {
    if (value === null) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    unsaved.set(name, value);
  }
}

/** @param {string} start */
export function keptNames(start) {
  try {
    const own = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX + start));
    return own.map((name) => name.slice(PREFIX.length)).sort();
  } catch {
    return [];
  }
}
