// What got slower and faster: for each cost, the operators behind its change, the largest change first.

const contributions = data.costs.flatMap((cost) => {
  const largest = Math.abs(cost.parts[0].growth); // those that one build did not count come last
  return cost.parts.map((part) => {
    const held = new Set(SIDES.flatMap((side) => part[side].map((index) => builds[side].operators[index].pair)));
    return Object.assign(part, { cost, share: Math.abs(part.growth) / largest, pairs: [...held] });
  });
});
contributions.forEach((part, place) => {
  part.number = place + 1;
  for (const pair of part.pairs) {
    (pair.contributions ??= []).push(part);
    // An operator that one build has no figure for, as on the host, is not known to be slower or faster.
    if (part.cost.isSpeed && part.change) pair.tags.push(part.growth > 0 ? "slower" : "faster");
  }
});

const trend = ({ growth, change }) => (!change ? "dim" : growth > 0 ? "grew" : "shrank");
const costFact = (part) => [
  part.cost.title,
  [
    part.figures,
    " ",
    el(`b.${trend(part)}`, part.change),
    part.pairs.length > 1 && [" for ", linkTo({ cost: part.number }, count(part.pairs.length, "operator"))],
  ],
];

/** `share` is of the largest change. */
function divergingBar(item, share) {
  const bar = el("span");
  bar.style.width = `${50 * share}%`;
  return el(`span.diverging.${trend(item)}.${item.growth > 0 ? "right" : "left"}`, bar);
}

function growthPane(choose) {
  function draw(item) {
    if (item.parts) return el("div.line.function", el("span.code", el("b", { title: item.title }, item.title)));
    return el(
      "div.line.change",
      el("div", el("span.code", el("b", { title: item.name }, found(item.name)))),
      originLine(item.layer),
      el(
        "div",
        item.change && el(`b.growth.leading.${trend(item)}`, item.change),
        el("span.difference.dim", item.figures),
        item.change && divergingBar(item, item.share),
      ),
    );
  }

  const list = new List($("growth"), {
    draw,
    height: (item) => (item.parts ? LINE_HEIGHT : changeHeight(item.layer)),
    choosable: (item) => !item.parts,
    choose: (part) => choose(costChoice(part), list),
    empty: "No change in cost passes the search and filters.",
  });
  list.refilter = () => {
    const passing = (cost) => cost.parts.filter((part) => !filter.isOn() || part.pairs.some(isShown));
    list.setItems(data.costs.flatMap((cost) => (passing(cost).length > 0 ? [cost, ...passing(cost)] : [])));
  };
  return list;
}

/** A title, and the columns below it. */
function describeContribution(part) {
  const column = (side, title) => {
    const [build, indices] = [builds[side], part[side]];
    const targets = ascending(indices.map((index) => build.operators[index].target));
    return facts(title, [
      ["Target", targets.length > 0 && listed(targets, 10, (target) => targetTag(data.targets[target]))],
      [count(indices.length, "operator"), indices.length > 0 && expandable(indices, 24, (index) => build.link(index))],
    ]);
  };
  const cost = facts("Cost", [costFact(part), ["Layer", part.layer]]);
  return [el("b", part.name), [cost, column("old", "Old"), column("new", "New")]];
}
