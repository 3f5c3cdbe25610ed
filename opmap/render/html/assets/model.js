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

// Layers (see layers.py). A folded layer has each operator twice: in its `children`, and in its `instances`.
const layerNamed = new Map();
const layers = data.layers.map(({ name, own = [], children = [], instances = [] }) => ({
  name,
  own,
  children,
  instances,
}));
const rootLayer = Object.assign(layers[0], { path: "", depth: 0 });
for (const layer of layers) {
  for (const key of ["children", "instances"]) {
    layer[key] = layer[key].map((number) => layers[number]);
    const outer = key === "children" ? layer : layer.outer;
    for (const inner of layer[key]) {
      const path = outer.path ? `${outer.path}/${inner.name}` : inner.name;
      Object.assign(inner, { outer, path, depth: outer.depth + 1, parent: layer });
      inner.isInstance = key === "instances" || layer.isInstance;
      layerNamed.set(path, inner);
    }
  }
  if (!layer.isInstance) for (const index of layer.own) operators[index].layer = layer;
}
const inLayer = (layer) => (layer.indices ??= ascending([...layer.own, ...layer.children.flatMap(inLayer)]));

/** The innermost layer that holds all of some operators. */
function layerAround(indices) {
  let around = operators[indices[0]]?.layer ?? rootLayer;
  for (let { layer } of indices.map((index) => operators[index])) {
    while (layer !== around) {
      if (layer.depth > around.depth) layer = layer.outer;
      else around = around.outer;
    }
  }
  return around;
}

// Costs (see costs.py).
const kernels = data.costs?.kernels ?? [];
const costOf = (some) => some.reduce((sum, kernel) => sum + kernel.amount, 0);
const wholeCost = costOf(kernels);
const COST = data.costs?.unit === "cycles" ? "Cycles" : "Time";
const kernelsOf = new Map();
kernels.forEach((kernel, number) => {
  kernel.number = number;
  for (const index of kernel.members) addTo(kernelsOf, index, kernel);
});

/** The kernels that are listed at an operator: each stands once, at its first member. */
const kernelsAt = (index) => kernelsOf.get(index)?.filter((kernel) => kernel.members[0] === index) ?? [];

/** The kernels that lie wholly within some operators, and those that also hold others. */
function kernelsAmong(indices) {
  const inside = new Set(indices);
  const touched = [...new Set(indices.flatMap((index) => kernelsOf.get(index) ?? []))];
  const isWithin = (kernel) => kernel.members.every((index) => inside.has(index));
  return { within: touched.filter(isWithin), shared: touched.filter((kernel) => !isWithin(kernel)) };
}

/** `bare` leaves out a unit that the context gives. */
function spellCost(amount, bare = false) {
  const { unit } = data.costs;
  return unit === "microseconds" ? duration(amount) : quantity(Math.round(amount)) + (bare ? "" : ` ${unit}`);
}
const costAndShare = (amount) => `${spellCost(amount)} (${percent(amount, wholeCost)})`;

/** What a kernel does, in a word: its region, its composite or its operators. */
function kernelKind(kernel) {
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
    const [layer, kind] = [layerAround(kernel.members), kernelKind(kernel)];
    const key = `${kernel.target} ${kind}`;
    layer.pools ??= new Map();
    if (!layer.pools.has(key)) layer.pools.set(key, { kind, layer, target: kernel.target, kernels: [] });
    (kernel.pool = layer.pools.get(key)).kernels.push(kernel);
  }
}
poolKernels();

/** The page's state. `shown` has a 1 for each operator that passes the filter. */
const state = { choice: null, shown: new Uint8Array(operators.length) };
const isChosen = (index) => state.choice?.members.has(index) ?? false;
const isShown = (index) => state.shown[index] === 1;
const anyShown = (indices) => !filter.isOn() || indices.some(isShown);
