// A list that holds elements only for the rows in view, so that its length costs next to nothing.

const LINE_HEIGHT = 21;
const MARGIN_ROWS = 8;

class List {
  /**
   * `draw(item, position)` makes a row. `choose(item, event)` answers a click or a key; arrows pass over any item that
   * `choosable` refuses. `empty` is shown in place of no rows.
   */
  constructor(pane, { draw, choose, empty, choosable = () => true, height = () => LINE_HEIGHT }) {
    Object.assign(this, { pane, draw, choose, choosable, height, drawn: new Map(), marked: [], cursor: -1 });
    this.rows = el("div.rows");
    this.notice = el("p.note", empty);
    this.element = el(
      "div.list",
      { tabindex: 0, role: "listbox", "aria-multiselectable": true },
      this.rows,
      this.notice,
    );
    this.element.setAttribute("aria-label", pane.dataset.view);
    this.stepper = button("", { hidden: "" }, () => this.showRun((this.run + 1) % this.runs.length));
    pane.querySelector("h2").after(this.stepper);
    pane.append(this.element);
    this.setItems([]);
    this.element.addEventListener("scroll", () => this.update());
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    this.rows.addEventListener("click", (event) => {
      const position = event.target.closest("[role=option]")?.position;
      if (position !== undefined && getSelection().isCollapsed) this.pick(position, event);
    });
    // A pane that was hidden could not scroll to its marks, and one that shrinks may lose its cursor.
    new ResizeObserver(() => {
      if (this.pending) this.showRun(this.run);
      else if (document.activeElement === this.element && this.isMarked(this.cursor)) this.reveal(this.cursor);
      this.update();
    }).observe(this.element);
  }

  setItems(items) {
    this.items = items;
    this.tops = new Float64Array(items.length + 1);
    items.forEach((item, position) => (this.tops[position + 1] = this.tops[position] + this.height(item)));
    this.rows.style.height = `${this.tops[items.length]}px`;
    this.notice.hidden = items.length > 0;
    this.cursor = -1;
  }

  /** Highlight the items that pass `test`. With `follow`, scroll to the first `preferred` one and its run. */
  mark(test, follow, preferred = test) {
    this.marked = new Uint8Array(this.items.length);
    this.runs = [];
    let best;
    this.items.forEach((item, position) => {
      if (!test(item)) return;
      this.marked[position] = 1;
      const last = this.runs.at(-1);
      if (last && position - last.end <= 3) last.end = position;
      else this.runs.push({ start: position, end: position });
      if (best !== undefined || !preferred(item)) return;
      best = this.runs.length - 1;
      this.runs[best].lead = position;
    });
    this.stepper.hidden = this.runs.length < 2;
    this.pending = false;
    if (follow && this.runs.length) this.showRun(best ?? 0);
    else
      this.setRun(
        Math.max(
          0,
          this.runs.findLastIndex((run) => run.start <= this.cursor),
        ),
      );
    this.redraw();
  }

  isMarked(position) {
    return this.marked[position] === 1;
  }

  setRun(run) {
    this.run = run;
    this.stepper.textContent = `Place ${digits(run + 1)} of ${digits(this.runs.length)} \u203a`;
  }

  showRun(run) {
    this.setRun(run);
    const { start, end, lead = start } = this.runs[run];
    const { clientHeight, scrollTop } = this.element;
    const [top, bottom] = [this.tops[start], this.tops[end + 1]];
    this.cursor = lead;
    this.pending = clientHeight === 0;
    if (top < scrollTop || bottom > scrollTop + clientHeight) {
      this.element.scrollTop = top - Math.max(0, (clientHeight - (bottom - top)) / 2);
    }
    this.centre(lead);
    this.redraw();
  }

  /** Scroll a row to the middle, unless it is in view. */
  centre(position) {
    const { clientHeight, scrollTop } = this.element;
    const top = this.tops[position];
    if (top < scrollTop || top + LINE_HEIGHT > scrollTop + clientHeight)
      this.element.scrollTop = top - clientHeight / 2;
  }

  /** Scroll no further than it takes to show a row. */
  reveal(position) {
    const { clientHeight, scrollTop } = this.element;
    this.element.scrollTop = Math.min(this.tops[position], Math.max(scrollTop, this.tops[position + 1] - clientHeight));
  }

  positionAt(y) {
    return intervalAt(this.tops, y);
  }

  redraw() {
    const { scrollLeft } = this.element;
    this.drawn.clear();
    this.rows.replaceChildren();
    this.update();
    this.element.scrollLeft = scrollLeft;
  }

  update() {
    const { clientHeight, scrollTop } = this.element;
    const first = Math.max(0, this.positionAt(scrollTop) - MARGIN_ROWS);
    const last = Math.min(this.items.length - 1, this.positionAt(scrollTop + clientHeight) + MARGIN_ROWS);
    const drawn = new Map();
    for (let position = first; position <= last; position++) {
      drawn.set(position, this.drawn.get(position) ?? this.makeRow(position));
    }
    const isSame = drawn.size === this.drawn.size && this.drawn.has(first) && this.drawn.has(last);
    if (!isSame) this.rows.replaceChildren(...drawn.values());
    this.drawn = drawn;
    this.element.setAttribute("aria-activedescendant", drawn.get(this.cursor)?.id ?? "");
  }

  makeRow(position) {
    const row = Object.assign(this.draw(this.items[position], position), { position });
    row.id = `${this.pane.id}-${position}`;
    row.style.top = `${this.tops[position]}px`;
    row.style.height = `${this.tops[position + 1] - this.tops[position]}px`;
    row.classList.toggle("cursor", position === this.cursor);
    row.setAttribute("role", "option");
    row.setAttribute("aria-selected", this.isMarked(position));
    row.setAttribute("aria-posinset", position + 1);
    row.setAttribute("aria-setsize", this.items.length);
    return row;
  }

  pick(position, event) {
    if (!this.choosable(this.items[position])) return;
    this.cursor = position;
    this.choose(this.items[position], event);
    this.reveal(this.cursor);
    this.update();
  }

  /** Pick the first item from `position` on, in the direction `step`, that passes `test`. */
  seek(position, step, event, test = this.choosable) {
    while (position >= 0 && position < this.items.length && !test(this.items[position])) position += step;
    if (position >= 0 && position < this.items.length) this.pick(position, event);
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { clientHeight, scrollTop } = this.element;
    const from = this.cursor >= 0 ? this.cursor : this.positionAt(scrollTop) - 1;
    const y = this.tops[Math.max(from, 0)];
    const [down, up] = [
      [from + 1, 1],
      [from - 1, -1],
    ];
    const move = {
      ArrowDown: down,
      j: down,
      ArrowUp: up,
      k: up,
      PageDown: [this.positionAt(y + clientHeight), -1],
      PageUp: [this.positionAt(y - clientHeight), 1],
      Home: [0, 1],
      End: [this.items.length - 1, -1],
      Enter: [Math.max(from, 0), 1],
    }[event.key];
    if (!move) return;
    event.preventDefault();
    this.seek(...move, event);
  }
}
