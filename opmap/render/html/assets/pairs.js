// A diff's operators as pairs of an old and a new one, either of which may be null, and how a pair is shown.

const builds = { old: new Build(data.old, "old"), new: new Build(data.new, "new") };
const SIDES = ["old", "new"];
const SIGNS = {
  added: "+",
  deleted: "\u2212",
  moved: "\u2192",
  quantised: "\u2193",
  dequantised: "\u2191",
  rewritten: "\u21bb",
  reordered: "\u2195",
  regrouped: "\u2248",
  edited: "~",
};

const changeOf = new Map(data.changes.map((change) => [`${change.old} ${change.new}`, change]));
const pairs = data.pairs.map(([before, after], place) => {
  const change = changeOf.get(`${before} ${after}`);
  const pair = { place, change, old: builds.old.operators[before] ?? null, new: builds.new.operators[after] ?? null };
  const sides = SIDES.filter((side) => pair[side]);
  for (const side of sides) pair[side].pair = pair;
  // A target stands for where an operator is in the new build, and `from TARGET` for one that it has left.
  const [was, now] = SIDES.map((side) => (pair[side] ? builds[side].tagsOf(pair[side]) : []));
  const left = was.filter((tag) => targetNumbers.has(tag) && !now.includes(tag)).map((target) => `from ${target}`);
  const kinds = change ? [change.label, ...(change.regression ? ["regression"] : [])] : [];
  return Object.assign(pair, { sides, kinds, tags: [...now, ...left, ...kinds] });
});
data.regressed.forEach((indices, place) => {
  for (const index of indices) builds.new.operators[index].pair.tags.push(`regression ${place + 1}`);
});
const SPEEDS = ["slower", "faster"];
const ORIGINS = data.targets.map((target) => `from ${target}`);

/** The texts that a search looks in. */
function wordsOf({ old, new: now, kinds, change }) {
  const edits = change?.edits.map((edit) => `${edit.attribute} ${editText(edit)}`.toLowerCase()) ?? [];
  return [old ? builds.old.wordsOf(old) : "", now ? builds.new.wordsOf(now) : "", ...kinds, ...edits];
}

function compositeOf(pair, side) {
  const names = builds[side].placesOf(pair[side]).map((place) => place.composite ?? "no composite");
  return [...new Set(names)].join(" and ") || "no composite";
}
const editText = (edit) => SIDES.map((side) => edit[side] ?? "default").join(" \u2192 ");
const kindBadge = ({ kind, label, regression }) => [
  el("span.kind", `${SIGNS[kind]} ${label}`),
  regression && el("span.badge.bad", "regression"),
];

/** Where it was and where it is, or what else is different. */
function difference(pair) {
  const { kind, edits } = pair.change;
  const tags = pair.sides.map((side) => targetTag(data.targets[pair[side].target]));
  if (kind === "moved") return listed(tags, 2, (tag) => tag, " \u2192 ");
  if (kind === "regrouped") return SIDES.map((side) => compositeOf(pair, side)).join(" \u2192 ");
  if (pair.sides.length === 2 && edits.length) return edits.map((edit) => `${edit.attribute}: ${editText(edit)}`).join("; ");
  return tags.at(-1);
}

const bothOf = (pair, field) => [...new Set(pair.sides.map((side) => pair[side][field]))].join(" \u2192 ");

function originOf(pair) {
  const operator = pair.new ?? pair.old;
  return [operator.function && `in ${operator.function}`, operator.short_name ?? operator.name]
    .filter(Boolean)
    .join(": ");
}

/** A name has a line of its own, and loses its start if that is too short. */
const originLine = (name) => name && el("div", { title: name }, tail(name, "origin"));
const changeHeight = (name) => 2 * LINE_HEIGHT + (name ? 25 : 6);

function drawChange(pair) {
  const why = pair.change.kind !== "edited" && pair.new?.reason;
  const title = el("span.code", el("i", found(bothOf(pair, "id"))), " ", el("b", found(bothOf(pair, "op"))));
  const reason = why && el("span.dim", `   ${REASONS[why.kind]}: `, found(why.text));
  return el(
    "div.line.change",
    el("div", title),
    originLine(originOf(pair)),
    el("div", el("span.difference", difference(pair), reason), kindBadge(pair.change)),
  );
}

function drawPair(pair) {
  const half = (side) => {
    const operator = pair[side];
    if (!operator) return el(`div.half.absent.${side}`);
    const aside = pair.change?.kind === "regrouped" ? compositeOf(pair, side) : operator.function;
    return el(`div.half.${side}`, gutter(operator.target), code(operator.text), aside && tail(aside, "aside"));
  };
  const sign = el("span.sign", pair.change ? { title: pair.change.kind } : {}, SIGNS[pair.change?.kind]);
  const row = el(`div.line.pair.${pair.change ? "changed" : "same"}`, half("old"), sign, half("new"));
  row.classList.toggle("worse", Boolean(pair.change?.regression));
  return row;
}

/** A title, and the columns below it. */
function describePair(pair) {
  const { change } = pair;
  const column = (side, title) => {
    const [build, own] = [builds[side], pair[side]];
    if (!own) return false;
    return facts(title, [
      ...build.placeFacts(own),
      ...build.reasonFacts(own),
      ["Operator", code(own.text, Infinity)],
      ...build.originFacts(own),
      ...build.costFacts(own),
      ...build.typeFacts(own),
    ]);
  };
  const edits = (change?.edits ?? []).map((edit) => [el("code", edit.attribute), el("code", editText(edit))]);
  return [
    el("span", el("b", bothOf(pair, "op")), " ", change ? kindBadge(change) : el("span.dim", "unchanged")),
    [
      facts("Attributes", edits),
      facts("Cost", (pair.contributions ?? []).map(costFact)),
      column("old", "Old"),
      column("new", "New"),
    ],
  ];
}
