// The change by layer (see diff_layers.py), as a tree with the largest change first.

const ROWS_OPEN_AT_FIRST = 20;

/** Each layer gets its `parent`, `children`, `path` and `pairs`. */
const stages = data.layers;
{
  const above = [];
  for (const stage of stages) {
    const parent = above[stage.depth - 1];
    above[stage.depth] = stage;
    const path = parent ? `${parent.path}/${stage.name}` : stage.name;
    Object.assign(stage, { parent, path, children: [], pairs: stage.own.map((place) => pairs[place]) });
    parent?.children.push(stage);
  }
  for (const { parent, pairs: held } of stages.toReversed()) if (parent) parent.pairs = parent.pairs.concat(held);
  let shown = stages.filter((stage) => !stage.parent).length;
  for (const stage of stages.toSorted((a, b) => a.depth - b.depth)) {
    const fits = shown < 4 || shown + stage.children.length <= ROWS_OPEN_AT_FIRST;
    stage.open = fits && (stage.parent?.open ?? true);
    if (stage.open) shown += stage.children.length;
  }
}

function stagesPane(choose) {
  const largest = stages.reduce((most, stage) => Math.max(most, stage.change ? Math.abs(stage.growth) : 0), 0);

  function draw(stage) {
    const twisty = el("span.twisty", stage.children.length > 0 && (stage.open ? "\u25be" : "\u25b8"));
    const row = el(
      "div.line.change",
      el("div", twisty, tail(stage.name, "stage"), el(`b.growth.${trend(stage)}`, stage.change)),
      el(
        "div",
        el("span.difference.dim", stage.figures || stage.changes),
        stage.change && divergingBar(stage, Math.abs(stage.growth) / largest),
      ),
    );
    row.style.paddingLeft = `${8 + 12 * Math.min(stage.depth, 8)}px`;
    if (stage.children.length > 0) row.setAttribute("aria-expanded", stage.open);
    return row;
  }

  const list = new List($("stages"), {
    draw,
    height: () => 2 * LINE_HEIGHT + 6,
    choose(stage, event) {
      if (event?.target.closest(".twisty")) setOpen(stage, !stage.open);
      choose(stageChoice(stage), list);
    },
    empty: stages.length ? "No layer passes the search and filters." : "No layer changed.",
  });
  function setOpen(stage, open) {
    stage.open = open;
    list.refilter();
    list.cursor = list.items.indexOf(stage);
  }
  list.refilter = () => {
    const listed = new Set();
    for (const stage of stages) {
      const isReached = !stage.parent || (listed.has(stage.parent) && stage.parent.open);
      if (isReached && (!filter.isOn() || stage.pairs.some(isShown))) listed.add(stage);
    }
    list.setItems([...listed]);
  };
  list.element.addEventListener("keydown", (event) => {
    const stage = list.items[list.cursor];
    if (!stage || event.altKey || !["ArrowRight", "ArrowLeft"].includes(event.key)) return;
    event.preventDefault();
    const isOpening = event.key === "ArrowRight";
    setOpen(isOpening || (stage.open && stage.children.length > 0) ? stage : (stage.parent ?? stage), isOpening);
    list.pick(list.cursor, event);
  });
  return list;
}

/** A title, and the columns below it. */
function describeStage(stage) {
  const changed = stage.pairs.filter((pair) => pair.change).sort((a, b) => a.place - b.place);
  const link = (pair) => builds[pair.sides.at(-1)].link(pair[pair.sides.at(-1)].index);
  return [
    el("b", stage.path),
    [
      facts("Cost", [[data.layerCost, stage.figures && [stage.figures, " ", el(`b.${trend(stage)}`, stage.change)]]]),
      facts("Operators", [
        ["On the host", stage.onHost],
        ["Changes", stage.changes],
        ["Changed", changed.length > 0 && expandable(changed, 24, link)],
      ]),
    ],
  ];
}
