// The whole model in execution order, with a lane for each target. A fragmented model is a zigzag.

const [LANE_HEIGHT, NARROWEST_COLUMN] = [14, 2];

class Strip {
  /**
   * Each of `slots` has a `target`, or none for a gap, and may have a `region` and a `weight` other than 1.
   * `choose(slot)` answers a click, and `describe(slot)` the pointer. `title` tells one strip of a page from another.
   */
  constructor({ choose, describe, title }) {
    Object.assign(this, { chosen: () => false, shown: () => true });
    this.svg = el("svg.strip", { role: "img", "aria-label": `Targets in execution order ${title ?? ""}` });
    this.names = el("div");
    const frame = el("div", this.svg);
    $("strips").append(el("div.lanes", title && el("h2", title), this.names), frame);
    this.svg.addEventListener("click", (event) => this.slots.length > 0 && choose(this.slotAt(event)));
    this.svg.addEventListener("pointermove", (event) => {
      const slot = this.slotAt(event);
      frame.title = slot?.target === undefined ? "" : printable(`${describe(slot)}: ${data.targets[slot.target]}`);
    });
    new ResizeObserver(() => this.draw()).observe(frame);
  }

  setSlots(slots) {
    this.slots = slots;
    this.starts = new Float64Array(slots.length + 1);
    slots.forEach((slot, place) => (this.starts[place + 1] = this.starts[place] + (slot.weight ?? 1)));
    this.lanes = ascending(slots.map((slot) => slot.target).filter((target) => target !== undefined));
    this.svg.setAttribute("height", this.lanes.length * LANE_HEIGHT);
    this.names.replaceChildren(...this.lanes.map((target) => el("div", data.targets[target])));
  }

  /** The slot under the pointer, or one in the pointer's lane that is only a few pixels away. */
  slotAt(event) {
    const { slots, starts } = this;
    const box = this.svg.getBoundingClientRect();
    const target = this.lanes[Math.floor((event.clientY - box.top) / LANE_HEIGHT)];
    const placeAt = (x) => intervalAt(starts, ((event.clientX + x - box.left) / box.width) * starts.at(-1));
    const [place, first, last] = [0, -4, 4].map(placeAt);
    for (let distance = 0; place - distance >= first || place + distance <= last; distance++) {
      const near = [place - distance, place + distance].filter((other) => first <= other && other <= last);
      const found = near.find((other) => slots[other]?.target === target);
      if (found !== undefined) return slots[found];
    }
    return slots[place];
  }

  /** Both arguments test a slot. */
  show(chosen, shown) {
    Object.assign(this, { chosen, shown });
    this.draw();
  }

  /** A slot that is wide enough has a column of its own. Narrower ones share one. */
  *columns(scale) {
    const { slots, starts } = this;
    const isNarrow = (start, end) => (starts[end] - starts[start]) * scale < NARROWEST_COLUMN;
    for (let start = 0, end = 1; start < slots.length; start = end++) {
      while (end < slots.length && isNarrow(start, end) && isNarrow(end, end + 1)) end++;
      yield [start, end];
    }
  }

  /** A bar's height is its target's share of the column. */
  draw() {
    const { slots, starts, lanes } = this;
    const [width, height] = [this.svg.getBoundingClientRect().width, lanes.length * LANE_HEIGHT];
    if (width === 0) return;
    const [bars, shades, floor, veil, marks] = [lanes.map(() => []), lanes.map(() => []), [], [], []];
    const laneOf = new Map(lanes.map((target, lane) => [target, lane]));
    const scale = width / starts.at(-1);
    for (const [start, end] of this.columns(scale)) {
      const left = Math.round(starts[start] * scale);
      const right = Math.max(left + 1, Math.round(starts[end] * scale));
      const [one, next] = [slots[start].region, slots[end]?.region];
      const seam = right - left > 3 && one && next && one !== next ? 1 : 0;
      const block = (top, tall) => `M${left} ${top}H${right - seam}v${tall}H${left}z`;
      const shares = new Map();
      let [chosen, shown] = [false, false];
      for (const slot of slots.slice(start, end)) {
        const [lane, share] = [laneOf.get(slot.target), (slot.weight ?? 1) / (starts[end] - starts[start])];
        if (lane !== undefined) shares.set(lane, (shares.get(lane) ?? 0) + share);
        chosen ||= this.chosen(slot);
        shown ||= this.shown(slot);
      }
      for (const [lane, share] of shares) {
        const tall = Math.round(LANE_HEIGHT * (0.3 + 0.7 * share));
        bars[lane].push(block((lane + 1) * LANE_HEIGHT - tall, tall));
        if (share > 0.999) shades[lane].push(block(0, height));
      }
      if (shares.size > 0) floor.push(block(0, height)); // so that the background shows only in gaps
      if (!shown) veil.push(block(0, height));
      if (chosen) marks.push(block(-5, 3), block(height + 2, 3));
    }
    const path = (kind, blocks) => el(`path.${kind}`, { d: blocks.join("") });
    this.svg.replaceChildren(
      path("floor", floor),
      ...lanes.map((target, lane) => path(`shade.t${target}`, shades[lane])),
      ...lanes.map((target, lane) => path(`t${target}`, bars[lane])),
      path("veil", veil),
      path("marks", marks),
    );
  }
}
