// A report's operators, looked up by region, composite, line, layer and kernel.

const build = new Build(data.build, "op");
const { operators } = build;
const regions = new Map(data.regions.map((region) => [region.name, region]));

const [inRegion, inGroup, onLine] = [new Map(), new Map(), new Map()];
for (const operator of operators) {
  for (const { region, group } of build.placesOf(operator)) {
    if (region !== null && inRegion.get(region)?.at(-1) !== operator.index) addTo(inRegion, region, operator.index);
    if (group !== null) addTo(inGroup, group, operator.index);
  }
  for (const line of operator.lines) addTo(onLine, line, operator.index);
}
const groupPlace = (group) => build.placesOf(operators[inGroup.get(group)[0]]).find((place) => place.group === group);

/** From a group to the lines of the calls that lead to it, outermost first; and the reverse. */
const callSites = new Map(data.calls.filter(([group]) => inGroup.has(group)));
const calledOn = new Map();
for (const [group, lines] of callSites) for (const line of lines) addTo(calledOn, line, group);

const { layers } = build;
const [rootLayer] = layers;
let layersByPath;

/** A layer that holds nothing but one other shares its row, so a path may end within a row's name. */
function layerNamed(path) {
  layersByPath ??= new Map(layers.slice(1).map((layer) => [layer.path, layer]));
  return layersByPath.get(path) ?? layers.find((layer) => layer.path.startsWith(`${path}/`));
}

// Costs (see costs.py). A layer's and a kernel's come in the terminal's words. The page adds up only other sets.
const kernels = (data.costs?.kernels ?? []).map(([name, target, amount, members, words], number) => ({
  name,
  target,
  amount,
  members,
  words,
  number,
}));
const costOf = (some) => some.reduce((sum, kernel) => sum + kernel.amount, 0);
const COST = data.costs?.unit === "cycles" ? "Cycles" : "Time";
const kernelsOf = new Map();
for (const kernel of kernels) for (const index of kernel.members) addTo(kernelsOf, index, kernel);

/** The kernels that are listed at an operator: each stands once, at its first member. */
const kernelsAt = (index) => kernelsOf.get(index)?.filter((kernel) => kernel.members[0] === index) ?? [];

/** The kernels that lie wholly within some operators, and those that also hold others. */
function kernelsAmong(indices) {
  const inside = new Set(indices);
  const touched = [...new Set(indices.flatMap((index) => kernelsOf.get(index) ?? []))];
  const isWithin = (kernel) => kernel.members.every((index) => inside.has(index));
  return { within: touched.filter(isWithin), shared: touched.filter((kernel) => !isWithin(kernel)) };
}

/** As `spell_time` does, but cycles get no unit, which their column or label gives. */
function spellCost(sum) {
  const [amount, { unit }] = [Number(fixed(sum, 6)), data.costs];
  if (unit === "microseconds") return duration(amount);
  return quantity(Number(fixed(amount, 0))) + (unit === "ticks" ? " ticks" : "");
}
const CYCLES_UNIT = COST === "Cycles" ? " cycles" : "";
const withoutShare = (words) => words.replace(/ \(.*/, "");

/** The cost and share of some kernels, which may be all of those within a layer. */
function costWords(some, layer) {
  if (layer && data.layerMeasure === COST) return data.layerCosts[layer.number] || "0";
  return some.length === 1 ? some[0].words : `${spellCost(costOf(some))} (${percent(costOf(some), data.costs.whole)})`;
}

/** What a kernel does, in a word: its region, its composite or its operators. */
function kernelKind(kernel) {
  if (data.targets[kernel.target] === "unattributed") return kernel.name;
  if (kernel.members.length === 0) return "No source operator";
  const members = kernel.members.map((index) => operators[index]);
  if (members.length === 1) return members[0].op;
  const shared = (key) => {
    const names = new Set(members.map((operator) => build.placesOf(operator)[0]?.[key]));
    return names.size === 1 && [...names][0];
  };
  const kinds = [...new Set(members.map((operator) => operator.op))];
  const region = regions.has(kernel.name) ? kernel.name : kinds.length > 3 && shared("region");
  return shared("composite") || build.label(region) || kinds.slice(0, 3).join("+") + (kinds[3] ? "+\u2026" : "");
}

/** Kernels of one kind and target in one layer are a `pool`, which is one cell of the icicle. */
function poolKernels() {
  for (const kernel of kernels) {
    const layer = layerAround(kernel.members.map((index) => operators[index].foldedLayer)) ?? rootLayer;
    const kind = kernelKind(kernel);
    const key = `${kernel.target} ${kind}`;
    layer.pools ??= new Map();
    if (!layer.pools.has(key)) layer.pools.set(key, { kind, layer, target: kernel.target, kernels: [] });
    (kernel.pool = layer.pools.get(key)).kernels.push(kernel);
  }
}
poolKernels();

/** The kernels that lie in no outermost layer, nor wholly outside them. */
const acrossLayers = kernels.filter(
  ({ pool, members }) => pool.layer === rootLayer && members.some((index) => operators[index].layer !== rootLayer),
);

/**
 * The page's state. `matched` has a 1 for each operator that passes the search and the targets' buttons, and `shown`
 * for each of those that is not hidden as a constant. `kept` holds the chosen operators that are listed in any case.
 */
const state = {
  choice: null,
  matched: new Uint8Array(operators.length),
  shown: new Uint8Array(operators.length),
  kept: null,
};
const isChosen = (index) => state.choice?.members.has(index) ?? false;
const isShown = (index) => state.shown[index] === 1;
const isListed = (index) => isShown(index) || (state.kept?.has(index) ?? false);
const anyShown = (indices) => !filter.isOn() || indices.some(isShown);

/** A kernel without operators goes by its target. */
function isKernelShown({ members, target }) {
  return members.length > 0 ? anyShown(members) : filter.words.length === 0 && filter.tagTest()([data.targets[target]]);
}

/** Whether to scroll to an operator, rather than to the others that are chosen: it is a finding's first cause. */
const isLead = (index) => index === (state.choice.finding?.causes[0] ?? index);
