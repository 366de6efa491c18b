// Marks what a search found in a row, and brings the first mark into view.

const MAX_MARKS = 200;
const OWN_MOVES = ["wheel", "pointerdown", "keydown"];

/**
 * A phrase may run over several elements, as in highlighted code.
 * @param {HTMLElement} row
 * @param {RegExp} pattern
 */
function rangesIn(row, pattern) {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  /** @type {{ node: Node, start: number }[]} */
  const pieces = [];
  let text = "";
  while (walker.nextNode()) {
    // A summary clips its text, and what it unfolds into has all of that.
    if (walker.currentNode.parentElement?.closest("summary")) continue;
    pieces.push({ node: walker.currentNode, start: text.length });
    text += walker.currentNode.textContent;
  }
  /** @type {(at: number, isEnd: boolean) => [Node, number]} */
  const point = (at, isEnd) => {
    const { node, start } =
      pieces.findLast((each) => each.start <= at - Number(isEnd)) ?? pieces[0];
    return [node, at - start];
  };
  return [...text.matchAll(pattern)].slice(0, MAX_MARKS).map((found) => {
    const range = new Range();
    range.setStart(...point(found.index, false));
    range.setEnd(...point(found.index + found[0].length, true));
    return range;
  });
}

/** @param {Range} range */
function reveal(range) {
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    if (!box.matches(".output, .scroll")) continue;
    const [mark, frame] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (mark.top < frame.top || mark.bottom > frame.bottom)
      box.scrollTop += mark.top - frame.top - frame.height / 3;
  }
}

/**
 * A row is drawn in steps, so this goes on after each. It scrolls only until the person does.
 * @param {HTMLElement} row
 * @param {string[]} words As they stand in the text.
 * @param {AbortSignal} signal
 */
export function markWords(row, words, signal) {
  const each = words.filter(Boolean).map((word) => word.replace(/[^\p{L}\p{N}]+/gu, "[^\\p{L}]*"));
  if (!each.length) return;
  const pattern = new RegExp(`(?=[\\p{L}\\p{N}])(?:${each.join("|")})`, "giu");
  const marks = Object(CSS).highlights; // which Firefox has had only since 2025
  const own = new AbortController();
  const mark = () => {
    const ranges = rangesIn(row, pattern).filter((range) => !range.collapsed);
    marks?.set("found", new Highlight(...ranges));
    if (ranges.length && !own.signal.aborted) reveal(ranges[0]);
  };
  const observer = new MutationObserver(() => requestAnimationFrame(mark));
  observer.observe(row, { childList: true, subtree: true });
  for (const name of OWN_MOVES) addEventListener(name, () => own.abort(), { signal: own.signal });
  signal.addEventListener("abort", () => {
    own.abort();
    observer.disconnect();
    marks?.delete("found");
  });
  mark();
}
