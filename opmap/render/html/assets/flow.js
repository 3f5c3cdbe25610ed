// The dataflow pane: regions and host operators as boxes, with the bytes that pass between them.

const [GAP, LANE_WIDTH, SHORT_RUN] = [20, 9, 6];

function flowPane(choose) {
  const { blocks } = data.flow;
  for (const block of blocks) {
    block.indices = [...new Set(block.parts.flat())];
    block.folds = block.region !== undefined || block.parts.length > SHORT_RUN;
  }
  const folding = blocks.filter((block) => block.folds);
  const opened = new Set(blocks.length === 1 ? folding : []);
  let [steps, lanes] = [[], 0];

  const boxHeight = ({ kind }) => (kind === "block" || kind === "open" ? 40 : 24);
  const height = (step) => GAP + boxHeight(step) + (step.last ? (step.kind === "end" ? 12 : 8) : 0);
  const bytes = (number) => (number === null ? "size unknown" : size(number));
  const kinds = (indices) => [...new Set(indices.map((index) => operators[index].op))];
  const colour = ({ block }) => (block ? `t${block.target}` : "plain");

  function ids({ kind, block, indices }) {
    if (kind === "end") return "input";
    if (kind !== "part") return block.ids;
    const [first, last] = [indices[0], indices.at(-1)].map((index) => operators[index].id);
    return first === last ? first : `${first}${indices.at(-1) - indices[0] < indices.length ? "-" : "\u2026"}${last}`;
  }

  function box(step) {
    const { kind, block, indices, group } = step;
    if (kind === "end") return el("div.box", el("span", step.title));
    const target = data.targets[block.target];
    if (kind === "part") {
      const title = group === null ? operators[indices[0]].op : (groupPlace(group).composite ?? "fused");
      const name = el("span", el("code", ids(step)), " ", el("b", title));
      return el("div.box", { title: printable(title) }, name, !block.folds && el("span.dim", target));
    }
    const macs = total(indices.map((index) => operators[index].macs));
    const { within } = kernelsAmong(indices);
    const cost = within.length > 0 && withoutShare(costWords(within)) + CYCLES_UNIT;
    return el(
      "div.box",
      { title: printable(block.region ?? target) },
      el("span", el("b", target), " ", el("code", block.ids)),
      el("span.toggle", `${count(indices.length, "op")} ${kind === "open" ? "\u25be" : "\u25b8"}`),
      block.region ? tail(build.label(block.region), "dim") : el("span.dim", listed(kinds(indices), 4, String)),
      el("span.dim", cost || (macs !== 0 && `${quantity(macs)} MACs`)),
    );
  }

  /** The labels above a box. Bytes that enter or leave a region, or go to another target, stand out. */
  function gap(step, edges) {
    const crosses = ({ from }) => {
      const [one, other] = [steps[from].block, step.block];
      return one?.region !== other?.region || (one && other && one.target !== other.target);
    };
    const label = (edge) => el(`span.${crosses(edge) ? "crossing" : ""}`, bytes(edge.bytes));
    const [straight, far] = [edges.find((edge) => edge.straight), edges.filter((edge) => !edge.straight)];
    const origins = el(
      "span.far",
      listed(far, 40, (edge) => [label(edge), ` from ${ids(steps[edge.from])}`]),
    );
    origins.title = origins.textContent;
    const line = straight ? "joined.arrow" : step.kind === "open" && step.through ? "joined" : "";
    return el(`div.gap.${line}`, el("span", straight && label(straight)), origins);
  }

  /** This row's piece of the lanes. An edge that found no lane is a dotted stub; its label says where it is from. */
  function wires(step, position, edges) {
    const [middle, bottom] = [GAP + boxHeight(step) / 2, height(step)];
    const edge = step.kind === "part" && step.block.folds ? -7 : 0;
    const x = (lane) => 14 + lane * LANE_WIDTH;
    const paths = (step.lanes ?? []).map((from, lane) =>
      el(`path.${colour(steps[from])}`, { d: `M${x(lane)} 0V${bottom}` }),
    );
    const far = edges.filter((arrival) => !arrival.straight).slice(0, 100);
    for (const { from } of far) {
      const lane = from < position ? steps[from].lane : null;
      const d = lane === null ? `M12 ${middle - 12}q0 8 -8 8` : `M${x(lane)} 0V${middle - 10}q0 6 -6 6H${edge + 4}`;
      paths.push(el(`path.${colour(steps[from])}.${lane === null ? "cut" : ""}`, { d }));
    }
    if (far.length) paths.push(el("path.head", { d: `M${edge} ${middle - 4}l7 -4v8z` }));
    if (step.lane !== undefined) {
      const d = `M${edge} ${middle + 4}${step.lane === null ? "h10" : `H${x(step.lane) - 6}q6 0 6 6V${bottom}`}`;
      paths.push(el(`path.${colour(step)}.${step.lane === null ? "cut" : ""}`, { d }));
    }
    return el("svg.wires", { width: x(lanes) - 2, height: bottom, "aria-hidden": true }, paths);
  }

  function draw(step, position) {
    const { kind, block } = step;
    const edges = arrivals(step);
    const shape = kind === "part" ? (block.folds ? "inside" : "") : block?.region === undefined ? "" : "region";
    const row = el(`div.step.${kind}.${shape}.${colour(step)}`, el("div.stage", gap(step, edges), box(step)));
    row.append(wires(step, position, edges));
    row.classList.toggle("last", Boolean(step.last));
    row.classList.toggle("through", kind === "open" && Boolean(step.through));
    row.classList.toggle("faded", kind !== "end" && !anyShown(step.indices));
    return row;
  }

  function stepChoice({ kind, block, number, indices, group }) {
    if (kind === "part") return group === null ? operatorChoice(indices[0]) : choices.group(group);
    return block.region === undefined ? choices.run(number + 1) : choices.region(block.region);
  }

  function rebuild(cursorBlock) {
    ({ steps, lanes } = layOut((block) => !block.folds || opened.has(block)));
    list.setItems(blocks.length ? steps : []);
    if (cursorBlock) list.cursor = steps.findIndex((step) => step.block === cursorBlock);
    press($("unfold"), opened.size === folding.length);
  }

  function setOpen(block, open) {
    if (open) opened.add(block);
    else opened.delete(block);
    rebuild(block);
  }

  const list = new List($("flow"), {
    draw,
    height,
    choosable: (step) => step.kind !== "end",
    choose(step, event) {
      const toggles = step.kind !== "part" && (event.type === "click" || event.key === "Enter");
      if (toggles) setOpen(step.block, step.kind === "block");
      choose(stepChoice(step), list);
    },
    empty: "No operator runs.",
  });
  list.show = (chosen, follow) => {
    const isMarked = ({ kind, block, indices }) => {
      if (!chosen || kind === "end" || (chosen.region && block.region !== chosen.region)) return false;
      if (kind === "block") return indices.some(isChosen);
      const whole = chosen.kind === "region" || chosen.kind === "run";
      return (kind === "open" ? whole : !(whole && block.folds)) && indices.some(isChosen);
    };
    list.mark(isMarked, follow, (step) => step.indices.some(isLead));
  };
  list.element.addEventListener("keydown", (event) => {
    const block = steps[list.cursor]?.block;
    if (!block?.folds || event.altKey || !["ArrowRight", "ArrowLeft"].includes(event.key)) return;
    event.preventDefault();
    setOpen(block, event.key === "ArrowRight");
    choose(stepChoice(steps[list.cursor]), list);
    list.reveal(list.cursor);
  });
  $("unfold").hidden = folding.length === 0;
  $("unfold").addEventListener("click", () => {
    if (isPressed($("unfold"))) opened.clear();
    else folding.forEach((block) => opened.add(block));
    rebuild();
    list.show(state.choice, true);
  });
  rebuild();
  return list;
}
