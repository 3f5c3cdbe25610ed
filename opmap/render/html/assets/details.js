// The details of a choice on a report's page.

/** A title, and the columns below it. */
function describe(chosen) {
  if (chosen.kind === "peak") return describePeak();
  return chosen.kind === "operator" ? describeOperator(operators[chosen.indices[0]]) : describeSeveral(chosen);
}

const operatorLinks = (indices, most) => indices.length > 0 && expandable(indices, most, (index) => build.link(index));
const layerLink = (layer) => layer?.path && linkTo({ layer: layer.path }, layer.path);

function describeOperator(operator) {
  const { index } = operator;
  const findings = data.findings.flatMap(({ code, operators: members, causes }, rank) => {
    const label = causes.includes(index) ? "Cause of" : members.includes(index) && "Finding";
    return label ? [[label, linkTo({ finding: rank + 1 }, code)]] : [];
  });
  const trail = (operator.trail ?? []).map((step) => [
    step.compiler_pass,
    el("code", step.became.join(", ") || "removed"),
  ]);
  return [
    code(operator.text, Infinity),
    [
      facts("Where", [
        ...build.placeFacts(operator, linkTo),
        ...build.originFacts(operator, linkTo),
      ]),
      facts("Why", [...build.reasonFacts(operator), ...findings]),
      facts("Cost and types", [
        ...kernelFacts(kernelsAmong([index])),
        ...build.costFacts(operator),
        ...build.typeFacts(operator),
      ]),
      facts("Trail through the passes", trail),
    ],
  ];
}

/** The cost of the kernels within some operators. That of a kernel which also holds others is given apart, whole. */
function kernelFacts({ within, shared }, layer) {
  const line = ({ name, words, members, number }) =>
    el(
      "div",
      [words, " ", linkTo({ kernel: number + 1 }, build.label(name))],
      members.length > 1 && el("span.dim", `, ${count(members.length, "operator")}`),
    );
  const lines = (some) =>
    expandable(
      some.toSorted((a, b) => b.amount - a.amount),
      4,
      line,
      "",
    );
  return [
    [COST, within.length > 0 && [el("b", costWords(within, layer)), el("span.dim", `, ${data.costs.basis}`)]],
    ["Costliest", within.length > 1 && lines(within)],
    [`${COST}, shared`, shared.length > 0 && [shared.length > 1 && el("b", costWords(shared)), lines(shared)]],
  ];
}

/** What a finding says to fix, and what that would change. */
function fixFacts({ causes, gain }) {
  const cause = (index) => [build.link(index), " ", operators[index].op];
  const { regions: fewer, bytes, macs, microseconds } = gain ?? {};
  return [
    [causes.length > 1 ? "Causes" : "Cause", causes.length > 0 && expandable(causes, 8, cause)],
    ["Regions", fewer && `${digits(regions.size)} \u2192 ${digits(regions.size - fewer)}`],
    ["Bytes", bytes && `${size(Math.abs(bytes))} ${bytes > 0 ? "no longer" : "more"} moved`],
    ["MACs", macs && `${quantity(macs)} would leave the host`],
    ["Time", microseconds && `${duration(microseconds)} would leave the host`],
  ];
}

function describeSeveral(chosen) {
  const members = chosen.indices.map((index) => operators[index]);
  const region = chosen.kind === "region" ? regions.get(chosen.region) : null;
  const kinds = [...Map.groupBy(members, (operator) => operator.op)].sort((a, b) => b[1].length - a[1].length);
  const ofKernels = chosen.kind === "kernels" && data.targets[chosen.kernels[0].target];
  const target = chosen.target ?? region?.target ?? ofKernels;
  const names = target ? [target] : [...new Set(members.map((operator) => data.targets[operator.target]))];
  const reasons = Map.groupBy(
    members.filter((operator) => operator.reason),
    (operator) => operator.reason.text,
  );
  const held = chosen.kernels ? { within: chosen.kernels, shared: [] } : kernelsAmong(chosen.indices);
  const why = (alike) => [
    operatorLinks(
      alike.map(({ index }) => index),
      3,
    ),
    [el("span.dim", `${REASONS[alike[0].reason.kind]}: `), alike[0].reason.text],
  ];
  return [
    titleOf(chosen),
    [
      chosen.finding && facts("The fix and its gain (estimate)", fixFacts(chosen.finding)),
      facts("Where", [
        ["Target", names.length > 0 && listed(names, 10, targetTag)],
        [
          "Region",
          chosen.kind === "group" && chosen.region && linkTo({ region: chosen.region }, build.label(chosen.region)),
        ],
        ["Full name", build.labels.has(region?.name) && region.name],
        ["Part of", layerLink(chosen.layer?.outer ?? chosen.owner ?? layerAround(members.map(({ layer }) => layer)))],
        [count(members.length, "operator"), operatorLinks(chosen.indices, 24)],
        ["Kinds", members.length > 0 && expandable(kinds, 8, ([op, alike]) => `${digits(alike.length)} ${op}`)],
        ["Source", members.length === 0 && withoutOperators(chosen)],
      ]),
      facts("Why", [...reasons.values()].slice(0, 50).map(why)),
      facts("Cost", [
        ...kernelFacts(held, chosen.layer),
        ...build.costFacts({ macs: total(members.map((operator) => operator.macs)) }),
        ["Cycles", COST !== "Cycles" && region?.cycles && estimate(digits(region.cycles), "the compiler's")],
        ["Calls", region?.calls > 1 && digits(region.calls)],
        ["Bytes in", region && estimate(size(region.bytes_in))],
        ["Bytes out", region && estimate(size(region.bytes_out))],
      ]),
    ],
  ];
}

function titleOf({ kind, region, composite, finding, line, layer, owner, kernels: some, indices }) {
  const titled = (noun, name) => el("span", noun, " ", el("b", name));
  if (kind === "line") return code(data.program[line].text.trim(), Infinity);
  if (kind === "finding") return el("span", el("b", finding.code), " ", finding.message);
  if (kind === "run") return el("b", `A run of ${count(indices.length, "operator")}`);
  if (kind === "layer") return titled("Layer", layer.path);
  if (kind === "own") return titled("Other operators of", owner.path || "the model");
  if (kind === "region") return titled("Region", build.label(region));
  if (kind === "group") return titled("Composite", composite ?? "fused");
  if (kind === "across") return el("b", "Kernels and regions across layers");
  if (some.length > 1) return titled(`${count(some.length, "kernel")}:`, some[0].pool.kind);
  const isKernel = COST === "Time" && data.targets[some[0].target] !== "unattributed";
  return titled(isKernel ? "Kernel" : "", build.label(some[0].name));
}

function withoutOperators({ line }) {
  return data.program[line]?.inserted
    ? "None: the compiler inserted this operator."
    : "No operator is matched to this.";
}
