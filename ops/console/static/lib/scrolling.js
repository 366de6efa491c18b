// Keeps a list at its end, or else keeps what is being read still, while rows come, go and grow.

const AT_END_PX = 40;

export class Place {
  isAtEnd = true;
  #lastTop = 0;
  /** @type {{ row: HTMLElement, top: number } | null} */
  #anchor = null;
  #viewport;
  #list;
  #hasMoreBelow;

  /**
   * @param {HTMLElement} viewport
   * @param {HTMLElement} content All that scrolls.
   * @param {HTMLElement} list
   * @param {() => boolean} hasMoreBelow
   */
  constructor(viewport, content, list, hasMoreBelow) {
    this.#viewport = viewport;
    this.#list = list;
    this.#hasMoreBelow = hasMoreBelow;
    viewport.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    // What someone opens should stay where it is, and not be pushed up.
    list.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) this.isAtEnd = false;
      requestAnimationFrame(() => this.#scrolled());
    });
    const observer = new ResizeObserver(() => this.#restore(viewport.scrollTop));
    observer.observe(viewport);
    observer.observe(content);
  }

  get below() {
    const { scrollHeight, scrollTop, clientHeight } = this.#viewport;
    return scrollHeight - scrollTop - clientHeight;
  }

  /** @param {() => void} change */
  during(change) {
    this.#scrolled();
    const top = this.#viewport.scrollTop;
    change();
    this.#restore(top);
  }

  /** @param {HTMLElement} row */
  show(row) {
    this.isAtEnd = false;
    this.#viewport.scrollTop = row.offsetTop - this.#viewport.clientHeight / 4;
    this.#anchor = { row, top: row.offsetTop };
    this.#lastTop = this.#viewport.scrollTop;
  }

  #scrolled() {
    const top = this.#viewport.scrollTop;
    const wentUp = top < this.#lastTop - 1;
    const isNear = this.below < (wentUp ? 1 : AT_END_PX);
    this.isAtEnd = !this.#hasMoreBelow() && (isNear || (this.isAtEnd && !wentUp));
    // A row may have grown since the last look, and that is still to be made up for.
    if (top !== this.#lastTop) this.#restore(top, true);
  }

  /**
   * @param {number} top
   * @param {boolean} hasMoved
   */
  #restore(top, hasMoved = false) {
    const anchor = this.#anchor?.row.isConnected ? this.#anchor : null;
    const shift = anchor ? anchor.row.offsetTop - anchor.top : 0;
    if (this.isAtEnd && !hasMoved) this.#viewport.scrollTop = this.#viewport.scrollHeight;
    else if (shift) this.#viewport.scrollTop = top + shift;
    this.#lastTop = this.#viewport.scrollTop;
    const row = anchor && !hasMoved && !this.isAtEnd ? anchor.row : this.#firstVisible();
    this.#anchor = row && { row, top: row.offsetTop };
  }

  #firstVisible() {
    const rows = /** @type {HTMLCollectionOf<HTMLElement>} */ (this.#list.children);
    let [low, high] = [0, rows.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (rows[middle].offsetTop <= this.#lastTop) low = middle;
      else high = middle - 1;
    }
    return rows.item(low);
  }
}
