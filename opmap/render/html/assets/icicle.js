// Where the time or the cycles go: each layer is as wide as its cost, with what it holds below it.
// A kernel or region stands whole under the innermost layer that holds all of it.

const [ICICLE_ROWS, ICICLE_ROW_HEIGHT, NARROWEST_CELL] = [4, 22, 8];

/** A cell has a `name`, its `kernels` and their `amount`; and a `layer` and `cells`, or else a `pool`. */
function cellOf(layer) {
  const pools = [...(layer.pools?.values() ?? [])].map((pool) => ({
    name: pool.kind + (pool.kernels.length > 1 ? ` \u00d7${digits(pool.kernels.length)}` : ""),
    pool,
    kernels: pool.kernels,
    amount: costOf(pool.kernels),
  }));
  const cells = [...layer.children.map(cellOf), ...pools].filter((cell) => cell.amount > 0);
  if (layer !== rootLayer && cells.length === 1 && cells[0].layer)
    return { ...cells[0], name: `${layer.name}/${cells[0].name}` };
  return {
    ...gathered(
      layer.name,
      cells.sort((a, b) => b.amount - a.amount),
    ),
    layer,
  };
}

function gathered(name, cells) {
  const held = cells.flatMap((cell) => cell.kernels);
  return { name, cells, kernels: held, amount: costOf(held) };
}

/** The cells after the first few, as one. `skipped` counts those of its layer that it leaves out. */
function smaller({ cells, skipped = 0 }, first) {
  return { ...gathered(`${digits(cells.length - first)} smaller`, cells.slice(first)), skipped: skipped + first };
}

class Icicle {
  /** `crumbs` is the element that shows the way back from a layer that fills the width. */
  constructor(choose, crumbs) {
    const all = { ...cellOf(rootLayer), name: "All" };
    // A layer that holds everything would waste a row.
    if (all.cells.length === 1) all.cells = all.cells[0].cells ?? all.cells;
    Object.assign(this, { choose, crumbs, trail: [all], drawn: new Map() });
    const depth = (cell) => (cell.cells ? 1 + cell.cells.reduce((most, inner) => Math.max(most, depth(inner)), 0) : 1);
    this.rows = Math.max(2, Math.min(ICICLE_ROWS, depth(this.trail[0]) - 1));
    this.element = el("div", { id: "icicle", role: "group", "aria-label": `${COST} by layer` });
    this.element.style.height = `${this.rows * ICICLE_ROW_HEIGHT}px`;
    this.element.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** The cells too narrow to point at become one, which opens to them. It never hides all that it opens to. */
  fitting(outer, scale, isTop) {
    const { cells, layer } = outer;
    const fewest = isTop && !layer ? 20 : 0;
    const wide = cells.filter((cell, place) => place < fewest || cell.amount * scale >= NARROWEST_CELL);
    return cells.length - wide.length > 1 ? [...wide, smaller(outer, wide.length)] : cells;
  }

  draw() {
    const hadFocus = $("picture").contains(document.activeElement) && !document.activeElement.closest("#modes");
    const scale = this.element.clientWidth / this.trail.at(-1).amount;
    this.drawn.clear();
    const place = (trail, left, row) => {
      for (const cell of this.fitting(trail.at(-1), scale, row === 0)) {
        const goesOn = cell.layer && row + 1 < this.rows;
        const drawn = this.button(cell, trail, cell.amount * scale);
        Object.assign(drawn.style, {
          left: `${left}px`,
          width: `${cell.amount * scale}px`,
          top: `${row * ICICLE_ROW_HEIGHT}px`,
          height: `${(goesOn ? 1 : this.rows - row) * ICICLE_ROW_HEIGHT}px`,
        });
        this.drawn.set(drawn, { cell, isInnermost: !goesOn });
        if (goesOn) place([...trail, cell], left, row + 1);
        left += cell.amount * scale;
      }
    };
    place(this.trail, 0, 0);
    this.element.replaceChildren(...this.drawn.keys());
    this.element.firstElementChild.tabIndex = 0;
    if (hadFocus) this.element.firstElementChild.focus({ preventScroll: true });
    const crumb = (cell, place) => [
      place > 0 && " \u203a ",
      button(cell.name, { class: "more" }, () => this.zoom(this.trail.slice(0, place + 1))),
    ];
    this.crumbs.replaceChildren(el("span", this.trail.length > 1 && this.trail.map(crumb)));
    this.show();
  }

  button(cell, trail, width) {
    const targets = [...Map.groupBy(cell.kernels, (kernel) => kernel.target)].map(([target, some]) => [
      target,
      costOf(some),
    ]);
    const onTargets = targets.map(
      ([target, amount]) => data.targets[target] + (targets.length > 1 ? ` ${percent(amount, cell.amount)}` : ""),
    );
    const words = costWords(cell.kernels, cell.layer).replace(" (", `${CYCLES_UNIT} (`);
    const title = printable(`${cell.layer?.path ?? cell.name}: ${words}, ${onTargets.join(", ")}`);
    const kind = !cell.pool ? "" : cell.kernels[0].members.length > 0 ? "kernel" : "unexplained";
    const drawn = el(
      `button.cell.${kind}.${targets.length === 1 ? `t${targets[0][0]}` : ""}`,
      { title, "aria-label": title, tabindex: -1 },
      width > 30 &&
        el("span.label", el("span", cell.name), width > 84 && el("span.share", percent(cell.amount, data.costs.whole))),
      targets.length > 1 && shares(targets),
    );
    drawn.addEventListener("click", () => {
      if (cell.cells) this.zoom([...trail, cell]);
      else if (cell.kernels.length === 1) this.choose(kernelChoice(cell.kernels[0]));
      else this.choose(choices.kernels(cell.kernels[0].number + 1));
    });
    return drawn;
  }

  zoom(trail) {
    this.trail = trail;
    this.draw();
    const { layer } = trail.at(-1);
    if (layer?.path || (layer && state.choice?.layer)) this.choose(choices.layer(layer.path));
    else page.address.save();
  }

  /** The zoom as an address gives it. */
  parameters() {
    const [{ path }, { skipped }] = [this.trail.findLast((cell) => cell.layer).layer, this.trail.at(-1)];
    return [...(path ? [["zoom", path]] : []), ...(skipped === undefined ? [] : [["skip", skipped]])];
  }

  /** The reverse of `parameters`. It returns those that name no cell. */
  read(parameters) {
    const [path, skip] = [parameters.get("zoom"), parameters.get("skip")];
    const [trail, lacking] = [[this.trail[0]], []];
    const leadsThere = ({ layer }) => layer && `${path}/`.startsWith(`${layer.path}/`);
    for (let cell; path && (cell = trail.at(-1).cells.find(leadsThere)); ) trail.push(cell);
    if (path && trail.at(-1).layer.path !== path) lacking.push(["zoom", path]);
    if (skip && /^\d+$/.test(skip) && skip < trail.at(-1).cells.length) trail.push(smaller(trail.at(-1), Number(skip)));
    else if (skip) lacking.push(["skip", skip]);
    const before = address(this.parameters());
    this.trail = trail;
    if (before !== address(this.parameters())) this.draw();
    return lacking;
  }

  /** Mark the innermost cells that hold the choice. A layer that fills the width needs no mark. */
  show() {
    const chosen = state.choice;
    const pools = chosen?.kernels && new Set(chosen.kernels.map((kernel) => kernel.pool));
    const holds = (kernel) => (pools ? pools.has(kernel.pool) : kernel.members.some(isChosen));
    for (const [drawn, { cell, isInnermost }] of this.drawn) {
      const marked = chosen && (chosen.layer ? cell.layer === chosen.layer : isInnermost && cell.kernels.some(holds));
      drawn.setAttribute("aria-current", Boolean(marked));
      drawn.classList.toggle("faded", !cell.kernels.some(isKernelShown));
    }
  }

  /** The cells are one stop for Tab. */
  onKey(event) {
    const next = { ArrowRight: "nextElementSibling", ArrowLeft: "previousElementSibling" }[event.key];
    if (next && !event.altKey) event.target[next]?.focus();
  }
}
