// What can be chosen on a report's page, and the operators and program lines that belong to each choice.

/** `parameters` name the choice in an address. Within a `region`, the lines of an operator's other copies stay out. */
function choice(kind, parameters, indices, extra = {}) {
  const inside = (line) => !extra.region || (data.program[line].region ?? extra.region) === extra.region;
  const lines = new Set(indices.flatMap((index) => operators[index].lines).filter(inside));
  return { kind, parameters, indices, members: new Set(indices), lines, ...extra };
}

/** For each parameter of an address, what makes a choice of its value. Each gives a false value if there is none. */
const choices = {
  op(given) {
    const operator = build.operatorNamed(given);
    return operator && operatorChoice(operator.index);
  },
  region(given) {
    const region = regions.has(given) ? given : [...build.labels].find(([, label]) => label === given)?.[0];
    return region !== undefined && choice("region", { region }, inRegion.get(region) ?? [], { region });
  },
  group(number) {
    const group = /^\d+$/.test(number) && Number(number);
    return inGroup.has(group) && choice("group", { group }, inGroup.get(group), groupPlace(group));
  },
  finding(rank) {
    const finding = nth(data.findings, rank);
    return (
      finding && choice("finding", { finding: rank }, ascending([...finding.operators, ...finding.causes]), { finding })
    );
  },
  layer(path) {
    const layer = layerNamed(path);
    return layer && choice("layer", { layer: layer.path }, inLayer(layer), { layer });
  },
  /** The operators of a layer that are in none of its inner layers. */
  own(path) {
    const owner = path ? layerNamed(path) : rootLayer;
    return owner?.own.length > 0 && choice("own", { own: owner.path }, owner.own, { owner });
  },
  kernel(number) {
    const kernel = nth(kernels, number);
    return kernel && choice("kernels", { kernel: number }, kernel.members, { kernels: [kernel] });
  },
  kernels(number) {
    const alike = nth(kernels, number)?.pool.kernels;
    const members = ascending(alike?.flatMap((kernel) => kernel.members));
    return alike && choice("kernels", { kernels: number }, members, { kernels: alike });
  },
  across() {
    const members = ascending(acrossLayers.flatMap((kernel) => kernel.members));
    return members.length > 0 && choice("across", { across: "layers" }, members, { kernels: acrossLayers });
  },
  run(number) {
    const block = nth(data.flow.blocks, number);
    return block && choice("run", { run: number }, ascending(block.parts.flat()));
  },
  peak: () => peakChoice(),
  line: (number) => nth(data.program, number) && lineChoice(number - 1),
};
const operatorChoice = (index) => choice("operator", { op: operators[index].key }, [index]);
const kernelChoice = ({ members, number }) =>
  members.length === 1 ? operatorChoice(members[0]) : choices.kernel(number + 1);

/** The lines in the block that a line opens. */
function* blockOf(line) {
  for (let inner = line + 1; data.program[inner]?.parent >= line; inner++) yield inner;
}

/** The operators on a line, or those of the composites that it calls. */
const ownOperators = (line) => onLine.get(line) ?? calledOn.get(line)?.flatMap((group) => inGroup.get(group)) ?? [];

/** Whether a line opens the body of a region or composite, and not that of the model's own function. */
function opensCallee(line) {
  if (data.program[line].region !== undefined) return true;
  const held = [...blockOf(line)]
    .filter((inner) => data.program[inner].parent === line)
    .flatMap((inner) => onLine.get(inner) ?? []);
  return (
    held.length > 0 &&
    held.every((index) => build.placesOf(operators[index]).every(({ group }) => callSites.has(group)))
  );
}

/**
 * A line stands for its own operators; or for the region or composites that it calls; or for the operators in its
 * block. One that has none of these, such as an attribute, stands for the region or composite around it.
 */
function lineChoice(line) {
  const { region, names_region, parent, inserted } = data.program[line];
  const [own, called] = [onLine.get(line), calledOn.get(line)];
  if (own?.length === 1) return operatorChoice(own[0]);
  if (!own && names_region && !(called && isCalledElsewhere(line))) return choices.region(region);
  if (!own && called?.length === 1) return choices.group(called[0]);
  const indices = ascending(
    own || called ? ownOperators(line) : [...blockOf(line)].flatMap((inner) => onLine.get(inner) ?? []),
  );
  if (!indices.length && !inserted && parent !== undefined && opensCallee(parent)) return lineChoice(parent);
  const isWhole = (members) => members?.length === indices.length && members.every((one, at) => one === indices[at]);
  if (own && isWhole(inRegion.get(region))) return choices.region(region);
  const places = indices.length ? build.placesOf(operators[indices[0]]) : [];
  const whole = places.find((place) => isWhole(inGroup.get(place.group)));
  if (whole) return choices.group(whole.group);
  const made = choice("line", { line: line + 1 }, indices, { line });
  made.lines.add(line);
  return made;
}

/** Whether the region that a line calls has other calls, each with composites of its own. */
function isCalledElsewhere(line) {
  const { region } = data.program[line];
  const places = (inRegion.get(region) ?? []).flatMap((index) => build.placesOf(operators[index]));
  return places.some((place) => place.region === region && callSites.get(place.group)?.includes(line) === false);
}

/** The calls of the chosen operators' composites, and the outer calls that lead to no other composite. */
function callsOf({ indices, group, region }) {
  const places = indices.flatMap((index) => build.placesOf(operators[index]));
  const groups = new Set(
    group === undefined
      ? places.filter((place) => !region || place.region === region).map((place) => place.group)
      : [group],
  );
  const sites = [...groups].map((each) => callSites.get(each) ?? []);
  const isOwn = (line) => calledOn.get(line).every((each) => groups.has(each));
  return [...sites.flatMap((lines) => lines.slice(-1)), ...[...new Set(sites.flat())].filter(isOwn)];
}

/** The lines to highlight: the operators' own and their calls; for several, also the blocks that hold nothing else. */
function linesAround(chosen) {
  const { kind, lines, region } = chosen;
  const around = new Set([...lines, ...callsOf(chosen)]);
  if (kind === "region") {
    data.program.forEach((line, number) => line.region === region && around.add(number));
  } else if (kind !== "operator") {
    for (const parent of new Set([...lines].map((line) => data.program[line].parent))) {
      if (parent === undefined || !opensCallee(parent)) continue;
      const block = [...blockOf(parent)];
      if (block.some((line) => (onLine.has(line) || calledOn.has(line)) && !around.has(line))) continue;
      for (const line of [parent, ...block]) around.add(line);
    }
  }
  return around;
}
